// Loops that span devices, as lines with flags: they give the result of one device in file order,
// the verifier objects to each kind of damage, and no wait lasts for ever.
#include <atomic>
#include <random>
#include <set>
#include <thread>

#include "tests/support/exercise.h"
#include "tests/support/random_graph.h"

extern "C" {
#include "engine/ir/lines.h"
}

namespace test {
namespace {

using testing::HasSubstr;

// Loops of stencils over the states a, b and c, whose parts have a `cost` that keeps them apart.
class RandomLoops {
 public:
  explicit RandomLoops(uint32_t seed) : random_(seed), type_(Draw(4) ? "u32" : "u8") {
    std::string field = "'" + type_ + "[n, n]'";
    yaml_ = "heddle: 1\nparams: {n: " + std::to_string(32 + 8 * Draw(5) + Draw(2)) +
            "}\nscalars: {k: u32}\nstate:\n  sum: u32\n  count: u32[4]\n";
    for (char name : {'a', 'b', 'c'})
      yaml_ += std::string("  ") + name + ": {type: " + field + ", init: '" + type_ +
               "(250 * rand(" + std::to_string(name) + "))'}\n";
    yaml_ += "kernels: {mix_" + type_ + ": {file: flags.cu}}\nnodes:\n";
    for (int left = 1 + Draw(2); left > 0; left--) {
      if (Draw(2)) AddWork("");
      AddLoop("", 0);
    }
    if (Draw(2)) AddWork("");
  }

  const std::string &yaml() const { return yaml_; }

 private:
  int Draw(int count) { return static_cast<int>(random_() % count); }
  void Add(const std::string &indent, const std::string &line) { yaml_ += indent + line + "\n"; }

  void AddWork(const std::string &indent) {
    int first = Draw(3), kind = Draw(8);
    std::string out(1, "abc"[first]), in(1, "abc"[(first + 1 + Draw(2)) % 3]);
    std::string split =
        ", cost: 400us, split: {parts: devices, axis: " + std::to_string(!Draw(6)) + "}}";
    if (kind < 4)
      Add(indent, "- {kernel: mix_" + type_ + ", args: [" + out + ", " + in +
                      ", n, k], grid: ['cdiv(n, 4)', 'cdiv(n, 4)'], block: [4, 4]" + split);
    else if (kind == 4)
      Add(indent, "- {map: '" + out + "[1:-1] = " + in + "[2:] + 3 * " + in + "[:-2]'" + split);
    else if (kind == 5)
      Add(indent, "- {map: '" + out + " = " + in + " + " + type_ + "(sum)'" + split);
    else if (kind == 6)
      Add(indent, "- {reduce: 'sum = sum(u32(" + in + "))', cost: 400us, split: devices}");
    else
      Add(indent, "- {map: '" + out + "[5] = " + in +
                      "[-5] + 1', device: " + std::to_string(Draw(4)) + " % devices}");
  }

  void AddBody(const std::string &indent, int depth) {
    for (int left = 1 + Draw(3); left > 0; left--) {
      int kind = depth < 2 ? Draw(8) : 2;
      if (kind == 0) AddLoop(indent, depth + 1);
      if (kind == 1) AddIf(indent, depth + 1);
      AddWork(indent);
    }
  }

  void AddIf(const std::string &indent, int depth) {
    Add(indent, "- if: (a[" + std::to_string(Draw(30)) + ", 3] + b[-2, 3]) % 2 == 0");
    for (const char *branch : {"  nodes:", "  else:"}) {
      Add(indent, branch);
      AddBody(indent + "  ", depth);
      if (Draw(2)) break;
    }
  }

  void AddLoop(const std::string &indent, int depth) {
    std::string count = "count[" + std::to_string(depth) + "]";
    bool is_while = Draw(3) == 0;
    if (is_while) Add(indent, "- map: " + count + " = 0");
    Add(indent, is_while ? "- while: " + count + " < sum % 4 + k % 2"
                         : "- repeat: " + std::to_string(2 + Draw(depth ? 3 : 9)));
    if (is_while) Add(indent, "  max: 3\n" + indent + "  on_max: continue");
    Add(indent, "  nodes:");
    AddBody(indent + "  ", depth);
    if (is_while) Add(indent, "  - map: " + count + " = " + count + " + 1");
  }

  std::mt19937 random_;
  std::string type_, yaml_;
};

Config On(const std::string &devices, bool as_written = false) {
  Config config;
  config.devices = devices;
  config.path = "tests/backend/flags.yaml";
  config.as_written = as_written;
  return config;
}

// After three replays that are queued at once, each with another scalar.
std::vector<uint8_t> Result(Session &session) {
  heddle_ticket last = 0;
  for (uint32_t k : {1, 6, 3}) {
    session.Set("k", k);
    last = session.Launch();
  }
  session.Wait(last);
  std::vector<uint8_t> all;
  for (const char *name : {"a", "b", "c"}) {
    std::vector<uint8_t> own = session.Read<uint8_t>(name);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

void NoteLines(const hd_executable &exe, std::set<std::string> &seen) {
  for (uint32_t b = 0; b < exe.block_count; b++)
    if (exe.blocks[b].lines) seen.insert("block " + std::to_string(exe.blocks[b].kind));
  for (uint32_t f = 0; f < exe.flags.count; f++)
    seen.insert(exe.flags.items[f].stride > 1   ? "stride"
                : exe.flags.items[f].is_carried ? "carried"
                                                : "plain");
  for (uint32_t g = 0; g < exe.graphs.count; g++)
    if (exe.graphs.items[g].records.count) seen.insert("record");
}

std::string Stencil(const std::string &rounds, const std::string &loop = "") {
  return R"(
heddle: 1
params: {n: 64}
scalars: {k: u32}
state: {a: &field {type: "u32[n, n]", init: 'u32(99 * rand(1))'}, b: *field, c: *field}
kernels: {mix_u32: {file: flags.cu}}
x-step: &step {kernel: mix_u32, grid: [n / 8, n / 8], block: [8, 8], split: devices, cost: 400us}
nodes:
  - )" + (loop.empty() ? "repeat: " + rounds : loop + "\n    max: " + rounds) +
         R"(
    nodes: [{<<: *step, args: [b, a, n, k]}, {<<: *step, args: [a, b, n, k]}]
)";
}

class Flags : public testing::TestWithParam<const char *> {
 protected:
  void SetUp() override { REQUIRE_DEVICES(Devices(2)); }
  static std::string Devices(uint32_t count) { return GetParam() + std::to_string(count); }

  static void ExpectFileOrder(const std::string &yaml, Session &session) {
    Session one(yaml, On("cpu:1", true));
    EXPECT_TRUE(Result(session) == Result(one));
    EXPECT_EQ(session.Notice(), "");
  }
};

TEST_P(Flags, GiveRandomLoopsTheResultOfFileOrder) {
  std::set<std::string> seen;
  uint32_t count = Scaled(60);
  for (uint32_t seed = 0; seed < count && !HasFailure(); seed++) {
    std::string yaml = RandomLoops(seed).yaml();
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
    Config config = On(Devices(2 + seed % 3));
    config.stress_seed = seed % 2 ? seed : 0;
    Session session(yaml, config);
    ExpectFileOrder(yaml, session);
    NoteLines(session.executable(), seen);
  }
  EXPECT_GE(seen.size(), count < 60 ? 1U : 9U) << testing::PrintToString(seen);
}

TEST_P(Flags, RunMoreRoundsThanAGraphHolds) {
  std::string yaml = Stencil("103");
  Session session(yaml, On(Devices(4)));
  ExpectFileOrder(yaml, session);
  EXPECT_LT(session.executable().blocks[1].lines[0].together, 50U);
}

TEST_P(Flags, LetAWhileFailAtItsMax) {
  Session session(Stencil("5", "while: a[3, 3] != 0 || k == 0"), On(Devices(3)));
  EXPECT_THAT(FailureOf([&] { session.Replay(); }).what(), HasSubstr("max"));
  EXPECT_TRUE(session.executable().blocks[1].lines);
}

TEST_P(Flags, HoldBackAnElseToo) {
  std::string yaml = R"(
heddle: 1
scalars: {k: u32}
state:
  a: {type: u32, init: 1, device: 0}
  b: {type: "u32[1 << 22]", init: index(), device: 1 % devices, memory: peer}
  c: {type: "u32[1 << 22]", device: 1 % devices}
nodes:
  - repeat: 4
    nodes:
      - {map: c = c * 3 + b, device: 1 % devices}
      - if: a == 0
        device: 0
        nodes: [{map: "b[-4:] = 1", device: 1 % devices}]
        else: [{map: "b[-4:] = a", device: 0}]
      - {map: a = a + k, device: 0}
)";
  Session session(yaml, On(Devices(2)));
  ExpectFileOrder(yaml, session);
  EXPECT_TRUE(session.executable().blocks[1].lines);
}

TEST_P(Flags, OfSeveralExecsDoNotHoldEachOtherUp) {
  std::string yaml = Stencil("4");
  std::vector<Session> sessions;
  for (const std::string &devices : {Devices(2), Devices(2), Devices(2), std::string("cpu:1")})
    sessions.emplace_back(yaml, On(devices)).exec();
  std::vector<std::thread> threads;
  threads.reserve(sessions.size());
  for (Session &session : sessions)
    threads.emplace_back([&] {
      for (int replay = 0; replay < 100; replay++) session.Launch();
    });
  for (std::thread &thread : threads) thread.join();
  std::vector<uint8_t> wanted = Result(sessions.back());
  for (size_t s = 0; s < 3; s++) EXPECT_TRUE(Result(sessions[s]) == wanted);
}

// Freeing memory waits for the device, which may be waiting for a graph that is still to be
// launched.
TEST_P(Flags, LetAnotherThreadFreeMemory) {
  Session session(Stencil("4"), On(Devices(4)));
  const_cast<hd_executable &>(session.executable()).patience_ns = 3'000'000'000;
  session.exec();
  std::atomic<bool> is_over = false;
  std::thread other([&] {
    while (!is_over) TakeMemory(Devices(2), HEDDLE_MEMORY_DEVICE, 4 << 20);
  });
  EXPECT_NO_THROW(for (int replay = 0; replay < 300; replay++) session.Replay());
  is_over = true;
  other.join();
}

INSTANTIATE_TEST_SUITE_P(On, Flags, testing::Values("cpu:", "split:"),
                         [](const auto &test) { return test.index ? "Gpu" : "Cpu"; });

TEST(FlagsOnGpu, ThatNeverComeAreAFault) {
  REQUIRE_DEVICES("split:3");
  Session session(Stencil("1000"), On("split:3"));
  auto &exe = const_cast<hd_executable &>(session.executable());
  exe.patience_ns = 200'000'000;
  exe.flags.items[0].stride = 2;
  Failure failure = FailureOf([&] { session.Replay(); });
  EXPECT_EQ(failure.status, HEDDLE_FAULT);
  EXPECT_THAT(failure.what(), HasSubstr("waited for another for 0.2 s"));
}

TEST(FlagsOnGpu, ThatNeverComeDoNotOutlastATimeOut) {
  REQUIRE_DEVICES("split:3");
  Session session(Stencil("1000"), On("split:3"));
  auto &exe = const_cast<hd_executable &>(session.executable());
  exe.patience_ns = 60'000'000'000;
  exe.flags.items[0].stride = 2;
  heddle_ticket ticket = session.Launch();
  EXPECT_EQ(heddle_wait(session.exec(), ticket, 50'000'000, nullptr), HEDDLE_TIMEOUT);
  session.DestroyExec();
}

// ---- The verifier

hd_device_line &LineOf(const Session &session, uint32_t block, uint32_t device) {
  return const_cast<hd_device_line &>(session.executable().blocks[block].lines[device]);
}

std::string Objection(const Session &session) {
  return test::Objection(session.plan(), session.executable());
}

TEST(DamagedLines, WithAnyItemLostAreRejected) {
  size_t tried = 0;
  for (uint32_t seed = 0; seed < Scaled(12); seed++) {
    Session session(RandomLoops(seed).yaml(), On("cpu:3"));
    for (uint32_t block = 0; block < session.executable().block_count; block++)
      for (uint32_t d = 0; session.executable().blocks[block].lines && d < 3; d++) {
        auto &items = LineOf(session, block, d).items;
        for (uint32_t i = 0; i < items.count; i++, tried++) {
          std::rotate(items.items + i, items.items + i + 1, items.items + items.count--);
          EXPECT_NE(Objection(session), "") << seed << " " << block << " " << d << " " << i;
          items.count++;
          std::rotate(items.items + i, items.items + items.count - 1, items.items + items.count);
        }
      }
  }
  EXPECT_GT(tried, 10U);
}

class DamagedStencil : public testing::Test {
 protected:
  // The first neighbours of those kinds in the line of device 0.
  hd_line_item *Find(hd_line_kind first, hd_line_kind second) {
    auto &items = LineOf(session, 1, 0).items;
    for (hd_line_item *item = items.items; item + 1 < items.items + items.count; item++)
      if (item[0].kind == first && item[1].kind == second) return item;
    throw std::logic_error("the line has no such items");
  }

  Session session{Stencil("9"), On("cpu:2")};
};

TEST_F(DamagedStencil, WithARaiseBeforeItsCopyIsRejected) {
  hd_line_item *pair = Find(HD_LINE_COPIES, HD_LINE_RAISE);
  std::swap(pair[0], pair[1]);
  EXPECT_THAT(Objection(session), HasSubstr("too soon"));
}

TEST_F(DamagedStencil, WithAWaitAfterItsCommandIsRejected) {
  hd_line_item *pair = Find(HD_LINE_WAIT, HD_LINE_COMMAND);
  std::swap(pair[0], pair[1]);
  EXPECT_THAT(Objection(session), HasSubstr("too soon"));
}

TEST_F(DamagedStencil, WithAFlagOfAnotherRoundIsRejected) {
  const auto &flags = session.executable().flags;
  ASSERT_GE(flags.count, 4U);
  for (hd_flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
    hd_flag whole = *flag;
    flag->stride = 2;
    EXPECT_THAT(Objection(session), HasSubstr("not raised as it is waited for"));
    *flag = whole;
    flag->is_carried = !whole.is_carried;
    EXPECT_THAT(Objection(session), HasSubstr(whole.is_carried ? "for ever" : "too soon"));
    *flag = whole;
  }
}

// ---- The CUDA backend

Hardware WithFlags(int gpu_count) {
  Hardware hardware = Hardware::Switched(gpu_count);
  hardware.has_flags = true;
  return hardware;
}

size_t CountCallsOfAReplay(const Hardware &hardware, const std::string &yaml, std::string *notice) {
  CudaDouble cuda(hardware);
  size_t count;
  {
    Session session(yaml, On("auto"));
    session.Replay();
    size_t before = cuda.call_count();
    session.Replay();
    count = cuda.call_count() - before;
    *notice = session.Notice();
  }
  ExpectClean(cuda);
  return count;
}

TEST(Lines, CostTheHostTheSameForAnyRounds) {
  std::string notice;
  for (const char *loop : {"", "while: k == 0"})
    EXPECT_EQ(CountCallsOfAReplay(WithFlags(4), Stencil("3", loop), &notice),
              CountCallsOfAReplay(WithFlags(4), Stencil("300", loop), &notice));
  EXPECT_EQ(notice, "");
}

TEST(Lines, GiveWayToEventsWhereTheTrialFails) {
  std::string notice;
  EXPECT_LT(CountCallsOfAReplay(Hardware::Switched(4), Stencil("3"), &notice),
            CountCallsOfAReplay(Hardware::Switched(4), Stencil("6"), &notice));
  EXPECT_THAT(notice, HasSubstr("did not reach another in time, so loops use events"));
}

TEST(Lines, GiveWayToEventsBesideADisplay) {
  Hardware hardware = WithFlags(2);
  hardware.gpus[1].has_display = true;
  std::string notice;
  CountCallsOfAReplay(hardware, Stencil("3"), &notice);
  EXPECT_THAT(notice, HasSubstr("drives a display"));
}

TEST(Lines, WaitNoLongerForAGreaterMax) {
  auto patience_ns = [](const char *max) {
    return Session(Stencil(max, "while: k == 0"), On("cpu:2")).executable().patience_ns;
  };
  EXPECT_EQ(patience_ns("1000000000"), patience_ns("9"));
  EXPECT_GT(patience_ns("9"), 0U);
}

TEST(Lines, NeedPeerAccess) {
  CudaDouble cuda{Hardware(2)};
  Session session(Stencil("3"), On("auto"));
  EXPECT_GT(session.executable().event_devices.count, 0U);
  EXPECT_EQ(session.executable().flags.count, 0U);
}

TEST(Lines, OfRandomLoopsMakeValidGraphs) {
  for (uint32_t seed = 0; seed < Scaled(8); seed++) {
    std::string notice;
    CountCallsOfAReplay(WithFlags(3), RandomLoops(seed).yaml(), &notice);
    EXPECT_EQ(notice, "") << seed;
  }
}

}  // namespace
}  // namespace test
