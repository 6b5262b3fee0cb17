// External kernels on the CUDA backend. Each case runs on the double and on a GPU. The callbacks
// only copy, so that the double has real results too.

#include <optional>

#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Row = std::vector<uint32_t>;

constexpr size_t kCount = 8, kBytes = kCount * sizeof(uint32_t);

const std::string kHead = R"(heddle: 1
scalars: {by: {type: u32, init: 1}}
inputs: {x: "u32[8]"}
outputs: {y: "u32[8]"}
temps: {a: "u32[8]", b: "u32[8]"}
kernels:
  rotate: {args: [in u32 from, out u32 to, u32 by]}
  mix: {args: [in u32 from, out u32 to, u32 salt]}
nodes:
)";
constexpr uint32_t kFirstNodeLine = 10;

const hd_cuda_table *table;
const hd_cuda_table &Cuda() { return *table; }

Row Rotated(Row row, uint32_t by) {
  std::rotate(row.begin(), row.begin() + by, row.end());
  return row;
}

Row Mixed(Row row, uint32_t salt) {
  for (uint32_t i = 0; i < row.size(); i++) row[i] = row[i] * 3 + salt * i;
  return row;
}

// What the functions have seen, and how they are to go wrong.
struct Log {
  int calls = 0, setups = 0, teardowns = 0;
  std::function<int(const heddle_host_call *)> mischief;
};

int RotateOnStream(const heddle_host_call *call) {
  Log &log = *static_cast<Log *>(call->user);
  log.calls++;
  EXPECT_EQ(*static_cast<std::string *>(call->state), call->node);
  if (int result = log.mischief ? log.mischief(call) : 0) return std::max(result, 0);
  auto *from = Arg<uint32_t *>(call, 0), *to = Arg<uint32_t *>(call, 1);
  size_t by = Arg<uint32_t>(call, 2), rest = call->views[0].count - by;
  auto *stream = static_cast<cudaStream_t>(call->stream);
  return Cuda().cudaMemcpyAsync(to, from + by, rest * sizeof *to, cudaMemcpyDefault, stream) ||
         Cuda().cudaMemcpyAsync(to + rest, from, by * sizeof *to, cudaMemcpyDefault, stream);
}

int MixOnHost(const heddle_host_call *call) {
  auto *from = Arg<uint32_t *>(call, 0);
  Row mixed = Mixed({from, from + call->views[0].count}, Arg<uint32_t>(call, 2));
  std::copy(mixed.begin(), mixed.end(), Arg<uint32_t *>(call, 1));
  return Arg<uint32_t>(call, 2) == 13 ? -5 : 0;
}

int Synchronise(const heddle_host_call *call) {
  return Cuda().cudaStreamSynchronize(static_cast<cudaStream_t>(call->stream));
}

int Allocate(const heddle_host_call *) {
  void *memory;
  return Cuda().cudaMalloc(&memory, 256) || Cuda().cudaFree(memory);
}

// The parameter says whether it is the real CUDA.
class Externals : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) fake.emplace(Hardware::Switched(2)).Decide([] { return true; });
    if (GetParam() && !HasGpu()) GTEST_SKIP() << "no GPU";
    ASSERT_EQ(hd_cuda_open(&table, nullptr), HEDDLE_OK);
    config.devices = GetParam() ? "split:2" : "0,1";
    config.as_written = !GetParam();  // Small copies would be kernels, which the double skips.
    config.externals = {{sizeof(heddle_external_kernel), "rotate", nullptr, &log},
                        {sizeof(heddle_external_kernel), "mix", MixOnHost}};
    rotate().enqueue = RotateOnStream;
    rotate().setup = [](const heddle_host_call *call, void **state) {
      static_cast<Log *>(call->user)->setups++;
      if (Allocate(call)) return 1;
      *state = new std::string(call->node);
      return 0;
    };
    rotate().teardown = [](void *state, void *user) {
      static_cast<Log *>(user)->teardowns++;
      delete static_cast<std::string *>(state);
    };
  }

  void TearDown() override {
    EXPECT_EQ(log.teardowns, log.setups);
    if (!fake) return;
    EXPECT_THAT(fake->history().Races(), testing::IsEmpty());
    EXPECT_THAT(fake->Leaks(), testing::IsEmpty());
    if (breaks_rules) return;
    EXPECT_THAT(fake->violations(), testing::IsEmpty());
  }

  heddle_external_kernel &rotate() { return config.externals[0]; }

  Row Run(Session &session) {
    session.Write("x", x);
    session.Replay();
    return session.Read<uint32_t>("y");
  }

  static Handle<heddle_memory> Pinned(size_t rows) {
    return TakeMemory("0", HEDDLE_MEMORY_PINNED, rows * HEDDLE_ALIGNMENT);
  }

  static uint32_t *RowOf(const Handle<heddle_memory> &memory, size_t row) {
    return static_cast<uint32_t *>(heddle_memory_data(memory.get())) + row * HEDDLE_ALIGNMENT / 4;
  }

  void ExpectEachReplayToKeepItsOwn(const std::string &yaml) {
    constexpr uint32_t kReplays = 7;
    Handle<heddle_memory> in = Pinned(kReplays), out = Pinned(kReplays);
    Session session(yaml, config);
    heddle_ticket ticket = 0;
    for (uint32_t r = 0; r < kReplays; r++) {
      std::copy_n(Mixed(x, r).begin(), kCount, RowOf(in, r));
      session.Bind("x", RowOf(in, r), r % 2);
      session.Bind("y", RowOf(out, r), r % 2);
      session.Set<uint32_t>("by", 1 + r);
      ticket = session.Launch(r % 2);
    }
    session.Wait(ticket);
    for (uint32_t r = 0; r < kReplays; r++)
      EXPECT_EQ(Row(RowOf(out, r), RowOf(out, r) + kCount),
                Rotated(Mixed(Rotated(Rotated(Mixed(Mixed(x, r), 2), 1 + r), 3), 1 + r), 2))
          << "replay " << r;
  }

  std::optional<CudaDouble> fake;
  bool breaks_rules = false;
  Config config;
  Log log;
  const Row x = {3, 1, 4, 1, 5, 9, 2, 6};
};

TEST_P(Externals, FollowSlotsScalarsAndBindings) {
  std::string yaml = kHead + R"(
  - {kernel: mix, args: [x, a, 2], device: 0}
  - {kernel: rotate, args: [a, b, by], device: 1}
  - {kernel: rotate, args: [b, a, 3], device: 0}
  - {kernel: mix, args: [a, b, by], device: 1}
  - {kernel: rotate, args: [b, y, 2], device: 0}
)";
  config.slot_count = 2;
  for (heddle_capture capture : kCaptures) {
    SCOPED_TRACE(capture);
    config.capture = capture;
    config.buffer_flags.clear();
    ExpectEachReplayToKeepItsOwn(yaml);
    config.buffer_flags = {{"x", HEDDLE_BUFFER_IN_PLACE}, {"y", HEDDLE_BUFFER_IN_PLACE}};
    std::string mapped = yaml;
    for (const char *name : {"x: ", "y: "})
      mapped.replace(mapped.find(name + std::string("\"u32")) + 3, 8,
                     "{type: \"u32[8]\", memory: mapped}");
    ExpectEachReplayToKeepItsOwn(mapped);
  }
}

TEST_P(Externals, ACapturedCallbackIsSetUpOnceAndNotCalledByLaunches) {
  config.slot_count = 3;
  Session session(kHead + R"(
  - {kernel: rotate, args: [x, y, 1]}
  - {repeat: 3, nodes: [{kernel: rotate, args: [y, a, 1]}, {kernel: rotate, args: [a, y, 1]}]}
)",
                  config);
  session.exec();
  int calls = log.calls;
  EXPECT_EQ(Run(session), Rotated(x, 7));
  EXPECT_EQ(log.calls, calls);
  EXPECT_EQ(log.setups, 3);
  EXPECT_EQ(log.teardowns, 0);
}

TEST_P(Externals, RunInLoopsAndBranches) {
  struct Case {
    const char *node;
    Row (*expected)(Row, uint32_t);
    uint32_t by;
    bool fits_conditional_nodes;
  };
  for (const Case &c : {Case{"{kernel: rotate, args: [y, a, 2]}", Rotated, 2, true},
                        Case{"{kernel: rotate, args: [y, a, by]}", Rotated, 1, false},
                        Case{"{kernel: mix, args: [y, a, by]}", Mixed, 1, false}}) {
    std::string body =
        ", device: 0, nodes: [" + (c.node + std::string(", copy: {from: a, to: y}]}\n"));
    std::string yaml = kHead + "  - copy: {from: x, to: y}\n";
    yaml.append("  - {if: by")
        .append(body)
        .append("  - {while: by, max: 2, on_max: continue")
        .append(body);
    Row expected = x;
    for (int round = 0; round < 3; round++) expected = c.expected(expected, c.by);
    for (heddle_capture capture : kCaptures) {
      SCOPED_TRACE(c.node + (", capture " + std::to_string(capture)));
      config.capture = capture;
      Session session(yaml, config);
      EXPECT_EQ(Run(session), expected);
      EXPECT_EQ(session.handle()->compilation.executable->blocks[1].graph != HD_NONE,
                c.fits_conditional_nodes && capture != HEDDLE_CAPTURE_NONE);
      if (capture != HEDDLE_CAPTURE_DEVICE) continue;
      EXPECT_EQ(session.Notice(), "");
    }
  }
}

TEST_P(Externals, TheHostDecidesForACallbackThatNoBodyCanHold) {
  log.mischief = [](const heddle_host_call *call) {
    return Cuda().cudaLaunchHostFunc(
        static_cast<cudaStream_t>(call->stream), [](void *) {}, nullptr);
  };
  config.slot_count = 2;  // Each finds that out, but it is said once.
  Session session(kHead +
                      "  - {name: maybe, if: by, device: 0, nodes: [{name: turn, kernel: rotate, "
                      "args: [x, y, 2]}]}",
                  config);
  EXPECT_EQ(Run(session), Rotated(x, 2));
  EXPECT_EQ(session.Notice(),
            "the callback of 'turn' enqueues more than kernels, copies and memsets, so the host "
            "reads the condition of 'maybe'");
}

TEST_P(Externals, AMistakeInACaptureNamesItsNodeAndLeavesNothingBehind) {
  breaks_rules = true;
  cudaStream_t side = nullptr;
  cudaEvent_t fork = nullptr;
  auto stray = [&](const heddle_host_call *call) {
    auto *stream = static_cast<cudaStream_t>(call->stream);
    return Cuda().cudaEventRecordWithFlags(fork, stream, 0) ||
           Cuda().cudaStreamWaitEvent(side, fork, 0) ||
           Cuda().cudaMemcpyAsync(Arg<void *>(call, 1), Arg<void *>(call, 0), kBytes,
                                  cudaMemcpyDefault, side);
  };
  const std::pair<decltype(log.mischief), const char *> mistakes[] = {
      {Synchronise, "is_uncaptured"},
      {Allocate, "is_uncaptured"},
      {[](auto) { return 3; }, "returned 3"},
      {[](auto) { return -1; }, "nothing would write 'y'"},
      {stray, "another stream"}};
  config.devices = "0";
  ASSERT_FALSE(Cuda().cudaSetDevice(0) ||
               Cuda().cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking) ||
               Cuda().cudaEventCreateWithFlags(&fork, cudaEventDisableTiming));
  for (const auto &[mischief, cause] : mistakes) {
    Session session(kHead + "  - {if: by, nodes: [{name: turn, kernel: rotate, args: [x, y, 2]}]}",
                    config);
    log.mischief = mischief;
    Failure failure = FailureOf([&] { session.exec(); });
    EXPECT_EQ(failure.status, HEDDLE_INVALID);
    EXPECT_EQ(failure.line, kFirstNodeLine);
    EXPECT_THAT(failure.what(), AllOf(HasSubstr("cannot run 'turn'"), HasSubstr(cause)));
    log.mischief = nullptr;
    EXPECT_EQ(Run(session), Rotated(x, 2)) << "after: " << cause;
  }
  Cuda().cudaEventDestroy(fork);
  Cuda().cudaStreamDestroy(side);
}

TEST_P(Externals, ACallbackWithNothingToDoKeepsItsPlaceInTheOrder) {
  std::string yaml = kHead + R"(
  - {kernel: mix, args: [x, a, 1]}
  - {name: idle, kernel: rotate, args: [x, a, 0]}
  - {kernel: mix, args: [a, y, 2]}
)";
  yaml.replace(yaml.find("out u32 to"), 3, "inout");
  log.mischief = [](auto) { return -1; };
  Session session(yaml, config);
  EXPECT_EQ(Run(session), Mixed(Mixed(x, 1), 2));
  EXPECT_THAT(session.Notice(), HasSubstr("'idle' put nothing"));
}

TEST_P(Externals, ANoticeKeepsEveryRemarkUpToALimit) {
  std::string yaml = kHead + R"(
  - {name: eager, kernel: rotate, args: [x, y, by]}
  - {for: i in range(40), nodes: [{name: idle, kernel: rotate, args: [x, y, 0]}]}
)";
  yaml.replace(yaml.find("out u32 to"), 3, "inout");
  log.mischief = [](auto) { return -1; };
  config.capture = HEDDLE_CAPTURE_WHOLE;
  std::string notice = Session(yaml, config).Notice();
  EXPECT_THAT(notice, AllOf(HasSubstr("'eager' has a callback"), HasSubstr("'idle[0]' put nothing"),
                            HasSubstr("'idle[1]' put nothing"),
                            testing::EndsWith("nothing; and more of the kind")));
}

TEST_P(Externals, AnUncapturedCallbackMayWaitAllocateAndSetAnotherDevice) {
  rotate().is_uncaptured = 1;
  log.mischief = [](const heddle_host_call *call) { return Synchronise(call) || Allocate(call); };
  rotate().enqueue = [](const heddle_host_call *call) {
    return RotateOnStream(call) || Cuda().cudaSetDevice(0) ? 4 : 0;
  };
  Session session(kHead + R"(  - {name: turn, kernel: rotate, args: [x, a, 1], device: 1}
  - {kernel: mix, args: [a, y, 2], device: 1}
)",
                  config);
  EXPECT_EQ(Run(session), Mixed(Rotated(x, 1), 2));
  EXPECT_EQ(log.calls, 1);
  log.mischief = [](auto) { return 1; };
  Failure failure = FailureOf([&] { session.Launch(); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_EQ(failure.line, kFirstNodeLine);
  EXPECT_THAT(failure.what(), HasSubstr("node 'turn' failed: its callback returned 4"));
}

TEST_P(Externals, AHostFunctionThatFailsIsAFault) {
  for (heddle_capture capture : kCaptures) {
    config.capture = capture;
    Session session(kHead + "  - {name: blend, kernel: mix, args: [x, y, by]}", config);
    EXPECT_EQ(Run(session), Mixed(x, 1));
    session.Set<uint32_t>("by", 13);
    Failure failure = FailureOf([&] { session.Replay(); });
    EXPECT_EQ(failure.status, HEDDLE_FAULT);
    EXPECT_EQ(failure.line, kFirstNodeLine);
    EXPECT_THAT(failure.what(), HasSubstr("node 'blend' failed: its host function returned -5"));
  }
}

// ---- __global__ functions. tests/cli/test_external.py has some of another runtime's.

constexpr char kPtx[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry put(.param .u64 from, .param .u64 to, .param .u32 value) {
  .reg .b32 v, i; .reg .b64 at;
  ld.param.u64 at, [to]; ld.param.u32 v, [value]; mov.u32 i, %tid.x;
  mad.wide.u32 at, i, 4, at; st.u32 [at], v; ret;
})";

class Globals : public Externals {
 protected:
  void SetUp() override {
    Externals::SetUp();
    if (IsSkipped()) return;
    ASSERT_FALSE(Cuda().cudaLibraryLoadData(&library, kPtx, 0, 0, 0, 0, 0, 0) ||
                 Cuda().cudaLibraryGetKernel(&put, library, "put"));
    config.externals = {{sizeof(heddle_external_kernel), "rotate"}};
    rotate().global = HEDDLE_KERNEL_HANDLE(put);
  }

  void TearDown() override {
    if (library) Cuda().cudaLibraryUnload(library);
    Externals::TearDown();
  }

  std::string Refusal(const std::string &yaml) {
    return FailureOf([&] { Session(yaml, config).exec(); }).what();
  }

  cudaLibrary_t library = nullptr;
  cudaKernel_t put = nullptr;
};

TEST_P(Globals, RunOnEveryDeviceWithTheLatestScalars) {
  Session session(kHead + R"(
  - {kernel: rotate, args: [x, "y[:4]", by], threads: 4, block: 4, device: 0}
  - {if: by, device: 1, nodes: [{kernel: rotate, args: [x, "y[4:]", 2 * by], grid: 1, block: 4}]}
)",
                  config);
  Run(session);
  session.Set<uint32_t>("by", 21);
  Row y = Run(session);
  if (!fake) {
    EXPECT_EQ(y, Row({21, 21, 21, 21, 42, 42, 42, 42}));
    return;
  }
  std::vector<std::pair<int, uint64_t>> seen;
  for (OpId id : fake->history().Select(Op::kKernel))
    if (const Op &op = fake->history()[id]; op.symbol == "put")
      seen.emplace_back(op.gpu, op.arguments.at(2));
  EXPECT_EQ(seen, (decltype(seen){{0, 1}, {1, 2}, {0, 21}, {1, 42}}));
}

TEST_P(Globals, AreHeldAgainstTheirDeclarations) {
  auto declared = [](const std::string &args, const std::string &node) {
    return "heddle: 1\nkernels: {rotate: {args: [" + args + "]}}\nnodes: [{kernel: rotate, " +
           node + "}]";
  };
  EXPECT_THAT(Refusal(declared("u64 a, u64 b, f64 c", "args: [0, 0, 0], threads: 1")),
              HasSubstr("'c' of kernel 'rotate' is declared as f64, but its code takes a 4-byte"));
  EXPECT_THAT(Refusal(declared("u64 a, u64 b", "args: [0, 0], threads: 1")),
              HasSubstr("declared with 2 arguments, but its code takes 3"));
  EXPECT_THAT(Refusal(declared("u64 a, u64 b, u32 c", "args: [0, 0, 0]")),
              HasSubstr("needs 'threads', or 'grid' and 'block'"));
}

TEST_P(Globals, AreRefusedWhereNoRuntimeKnowsThem) {
  std::string yaml = kHead + "  - {kernel: rotate, args: [x, y, 1], threads: 1}";
  rotate().global = HEDDLE_KERNEL_HANDLE(Allocate);
  EXPECT_THAT(Refusal(yaml), HasSubstr("write HEDDLE_GLOBAL(function)"));
  rotate().global = HEDDLE_GLOBAL(Allocate);
  EXPECT_THAT(Refusal(yaml), HasSubstr("CUDA does not find the function of kernel 'rotate'"));
  config.externals.clear();
  EXPECT_THAT(Refusal(yaml), HasSubstr("nothing is registered for it"));
}

using ExternalsOnTheDouble = Externals;

TEST_P(ExternalsOnTheDouble, SurviveTheFailureOfEachCall) {
  config.devices = "0";
  rotate().setup = nullptr;
  rotate().teardown = nullptr;
  rotate().enqueue = [](const heddle_host_call *call) -> int {
    return Cuda().cudaMemcpyAsync(Arg<void *>(call, 1), Arg<void *>(call, 0), kBytes,
                                  cudaMemcpyDefault, static_cast<cudaStream_t>(call->stream));
  };
  Session session(kHead + R"(
  - {kernel: rotate, args: [x, a, 1]}
  - {kernel: mix, args: [a, y, by]}
)",
                  config);
  auto live = [&] {
    session.Set<uint32_t>("by", 2);
    EXPECT_EQ(Run(session), Mixed(x, 2));
  };
  live();
  session.DestroyExec();
  for (size_t index = 0, count = fake->call_count(); index < count && !HasFailure(); index++) {
    fake.emplace(Hardware::Switched(2)).FailCall(index, cudaErrorUnknown);
    SCOPED_TRACE(index);
    try {
      live();
    } catch (const Failure &failure) {
      EXPECT_NE(failure.status, HEDDLE_INTERNAL) << failure.what();
    }
    session.DestroyExec();
    ExpectClean(*fake);
  }
}

std::string NameOf(const testing::TestParamInfo<bool> &info) {
  return info.param ? "Gpu" : "Double";
}

INSTANTIATE_TEST_SUITE_P(On, Externals, testing::Bool(), NameOf);
INSTANTIATE_TEST_SUITE_P(On, Globals, testing::Bool(), NameOf);
INSTANTIATE_TEST_SUITE_P(On, ExternalsOnTheDouble, testing::Values(false), NameOf);

}  // namespace
}  // namespace test
