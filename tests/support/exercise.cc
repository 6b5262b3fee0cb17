#include "tests/support/exercise.h"

#include <deque>

namespace test {
namespace {

using testing::IsEmpty;

// The view as runs of bytes, given the address of its first element.
void AddTouches(const hd_buffer &buffer, const hd_use &use, uintptr_t address, Op &op) {
  const hd_box &box = use.view.box;
  if (hd_box_is_empty(&box)) return;
  std::vector<uintptr_t> starts = {address};
  uint64_t stride = hd_type_size(buffer.type), run = stride;
  for (uint32_t axis = box.rank; axis-- > 0; stride *= buffer.whole.hi[axis]) {
    uint64_t extent = box.hi[axis] - box.lo[axis];
    if (run == stride) {
      run *= extent;
      continue;
    }
    for (size_t i = 0, count = starts.size(); i < count * (extent - 1); i++)
      starts.push_back(starts[i] + stride);
  }
  for (uintptr_t start : starts) op.touches.push_back({start, start + run, use.mode != HD_READ});
}

uintptr_t WordAt(uintptr_t address) {
  return *reinterpret_cast<uintptr_t *>(address);  // NOLINT(performance-no-int-to-ptr)
}

// It costs nothing until it is used, however large.
std::unique_ptr<char[]> Untouched(size_t bytes) { return std::unique_ptr<char[]>(new char[bytes]); }

class Matcher {
 public:
  Matcher(History &history, const hd_executable &exe) : history_(history), exe_(exe) {
    for (OpId id : history.Select(Op::kKernel))
      if (history[id].symbol != "heddle_patch" && history[id].symbol.rfind("heddle_count_", 0) != 0)
        unmatched_[history[id].gpu].push_back(id);
    for (const hd_argument_block &table : exe.tables)
      for (uint32_t i = 0; i < table.relocations.count; i++) {
        const hd_relocation &r = table.relocations.items[i];
        if (!r.formula)
          offsets_[{&table - exe.tables, r.address.allocation, r.address.offset}] = r.offset;
      }
  }

  std::vector<KernelRun> Match(int replays) {
    for (uint32_t s = 0; s < exe_.setup.count; s++) MatchCommand(exe_.setup.items[s]);
    for (int r = 0; r < replays; r++) MatchBlock(0);
    for (const auto &[gpu, ops] : unmatched_)
      if (!ops.empty()) throw std::logic_error("a kernel ran that is not in the executable");
    return runs_;
  }

 private:
  // Takes the way that the conditions which ran have found.
  void MatchBlock(uint32_t id) {
    const hd_control_node &block = exe_.blocks[id];
    for (uint64_t round = 0; round < block.rounds; round++) {
      for (uint32_t i = 0; i < block.items.count; i++) {
        const hd_item &item = block.items.items[i];
        if (!item.is_block)
          MatchBuffer(exe_.buffers.items[item.id]);
        else if (block.kind != HD_BLOCK_CONDITIONAL ||
                 Holds(id) != (exe_.blocks[item.id].kind == HD_BLOCK_ELSE))
          MatchBlock(item.id);
      }
      if (block.kind == HD_BLOCK_WHILE && !Holds(id)) return;
    }
  }

  bool Holds(uint32_t block) {
    return predicates_.at(&exe_.commands.items[exe_.blocks[block].condition]);
  }

  void MatchBuffer(const hd_command_buffer &buffer) {
    for (uint32_t id = buffer.first; id < buffer.end; id++) MatchCommand(exe_.commands.items[id]);
  }

  void MatchCommand(const hd_command &command) {
    const hd_launch *launch = command.launch;
    if (!launch || command.kind == HD_COMMAND_HOST_CALL) return;
    std::deque<OpId> &ops = unmatched_[exe_.machine.devices[command.device].ordinal];
    std::string symbol = exe_.functions.items[launch->kernel].symbol;
    if (ops.empty() || history_[ops.front()].symbol != symbol)
      throw std::logic_error(symbol + " did not run in its turn on its GPU");
    Op &op = history_[ops.front()];
    for (uint32_t i = 0; i < launch->arg_count; i++) {
      if (launch->args[i].kind != HD_ARG_ADDRESS) continue;
      const hd_use &use = command.uses[launch->args[i].access];
      AddTouches(exe_.program->buffers.items[use.view.buffer], use, op.arguments.at(i), op);
    }
    if (command.kind == HD_COMMAND_BATCH)
      AddRows(command, op.arguments.at(0) - launch->args[0].value.u64, op);
    if (command.kind == HD_COMMAND_CONDITION) predicates_[&command] = op.holds;
    runs_.push_back({ops.front(), &command});
    ops.pop_front();
  }

  // A batch has its addresses in a table in the GPU's memory.
  void AddRows(const hd_command &batch, uintptr_t table, Op &op) {
    for (uint32_t m = 0; m < batch.members.count; m++) {
      const hd_command &member = exe_.steps.items[batch.members.items[m].step];
      for (const hd_use *use = member.uses; use < member.uses + member.use_count; use++) {
        auto found = offsets_.find({batch.device, use->address.allocation, use->address.offset});
        if (found != offsets_.end())
          AddTouches(exe_.program->buffers.items[use->view.buffer], *use,
                     WordAt(table + found->second), op);
      }
    }
  }

  History &history_;
  const hd_executable &exe_;
  // By device and address: a place in that device's table that holds it.
  std::map<std::tuple<size_t, uint32_t, uint64_t>, uint64_t> offsets_;
  std::map<int, std::deque<OpId>> unmatched_;  // By GPU.
  std::vector<KernelRun> runs_;
  std::map<const hd_command *, bool> predicates_;  // The latest of each condition.
};

}  // namespace

Config OnGpus(heddle_capture capture) {
  Config config;
  config.devices = "auto";
  config.capture = capture;
  return config;
}

void ExpectClean(const CudaDouble &cuda) {
  EXPECT_THAT(cuda.violations(), IsEmpty());
  EXPECT_THAT(cuda.Leaks(), IsEmpty());
}

void WriteInputs(Session &session) {
  const hd_program &program = *session.plan().program;
  heddle_error *err;
  for (uint32_t b = 0; b < program.listed_buffer_count; b++) {
    const hd_buffer &buffer = program.buffers.items[b];
    if (hd_plan_needs_value(session.handle(), b))
      Check(heddle_write(session.exec(), 0, b, Untouched(buffer.bytes).get(), buffer.bytes, &err),
            &err);
  }
}

void ReadResults(Session &session) {
  const hd_program &program = *session.plan().program;
  heddle_error *err;
  for (uint32_t b = 0; b < program.listed_buffer_count; b++) {
    const hd_buffer &buffer = program.buffers.items[b];
    if (buffer.role == HEDDLE_OUTPUT || buffer.role == HEDDLE_STATE)
      Check(heddle_read(session.exec(), 0, b, Untouched(buffer.bytes).get(), buffer.bytes, &err),
            &err);
  }
}

std::vector<KernelRun> MatchKernels(History &history, const Session &session, int replays) {
  return Matcher(history, session.executable()).Match(replays);
}

void ExpectCleanRun(const Hardware &hardware, const std::string &yaml, const Config &config) {
  SCOPED_TRACE("capture mode " + std::to_string(config.capture));
  CudaDouble cuda(hardware);
  cuda.LimitCopies(256 << 10);  // Only the tables of batches are ever looked at.
  try {
    Session session(yaml, config);
    ASSERT_STREQ(session.plan().machine.backend.name, "cuda");
    WriteInputs(session);
    session.Launch();
    session.Launch();
    ReadResults(session);
    MatchKernels(cuda.history(), session, 2);
    EXPECT_THAT(cuda.history().Races(), IsEmpty());
  } catch (const std::exception &failure) {
    ADD_FAILURE() << failure.what();
  }
  ExpectClean(cuda);
}

}  // namespace test
