// What every backend must do, in every way of capturing.
#include <array>
#include <future>
#include <optional>
#include <thread>

#include "tests/support/heap.h"
#include "tests/support/session.h"

namespace test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

struct Target {
  const char *name, *devices;
  heddle_capture capture;
};

// Stores x * 3 + salt, slowly.
int SlowOnHost(const heddle_host_call *call) {
  uint64_t value = *Arg<uint64_t *>(call, 0) * 3 + Arg<uint64_t>(call, 2);
  std::this_thread::sleep_for(std::chrono::nanoseconds(Arg<int>(call, 3)));
  *Arg<uint64_t *>(call, 1) = value;
  return 0;
}

constexpr char kSlowKernel[] = R"(
kernels:
  slow:
    args: [in u64 x, out u64 y, u64 salt, i32 ns]
    code: |
      __global__ void slow(const unsigned long long *x, unsigned long long *y, unsigned long long salt, int ns) {
        unsigned long long value = *x * 3 + salt;
        for (long long start = clock64(); clock64() - start < 2LL * ns;) {}
        *y = value;
      }
)";

class Contract : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override { REQUIRE_DEVICES(GetParam().devices); }

  template <typename T>
  T *Take(heddle_memory_kind kind, size_t count) {
    taken_.push_back(TakeMemory(GetParam().devices, kind, count * sizeof(T)));
    return static_cast<T *>(heddle_memory_data(taken_.back().get()));
  }

  static Session Open(const std::string &yaml, Config config = {}) {
    config.devices = GetParam().devices;
    config.capture = GetParam().capture;
    bool is_slow = yaml.find("kernel: slow") != std::string::npos;
    if (is_slow) config.host_functions = {{"slow", SlowOnHost}};
    return Session("heddle: 1\n" + yaml + (is_slow ? kSlowKernel : ""), config);
  }

 private:
  std::vector<Handle<heddle_memory>> taken_;
};

// The second device also feeds itself, so it can run ahead of the first or fall behind.
constexpr char kThereAndBack[] = R"(
scalars: {salt: u64}
state: {x: u64, tally: u64}
temps: {there: u64, back: u64}
nodes:
  - {kernel: slow, args: [x, there, salt, 20000], threads: 1, block: 1, device: 0}
  - {map: back = there * 5 + salt, device: 1 % devices}
  - {map: tally = tally * 7 + there, device: 1 % devices}
  - {map: x = back ^ back >> 7, device: 0}
)";

TEST_P(Contract, StateSurvivesTenThousandQueuedTripsBetweenDevices) {
  Session session = Open(kThereAndBack);
  uint64_t x = 0, tally = 0;
  for (uint64_t salt = 1; salt <= 10000; salt++) {
    session.Set("salt", salt);
    session.Launch();
    uint64_t there = x * 3 + salt, back = there * 5 + salt;
    tally = tally * 7 + there;
    x = back ^ back >> 7;
  }
  EXPECT_THAT(session.Read<uint64_t>("x"), ElementsAre(x));
  EXPECT_THAT(session.Read<uint64_t>("tally"), ElementsAre(tally));
}

TEST_P(Contract, AFastProducerDoesNotOverwriteWhatASlowReaderStillNeeds) {
  Session session = Open(R"(
scalars: {salt: u64}
state: {total: u64}
temps: {sent: u64, seen: u64}
nodes:
  - {map: sent = salt, device: 0}
  - {kernel: slow, args: [sent, seen, 0, 50000], threads: 1, block: 1, device: 1 % devices}
  - {map: total = total * 3 + seen + sent, device: 1 % devices}
)");
  uint64_t sum = 0;
  for (uint64_t salt = 1; salt <= 500; salt++) {
    session.Set("salt", salt);
    session.Launch();
    sum = sum * 3 + 4 * salt;
  }
  EXPECT_THAT(session.Read<uint64_t>("total"), ElementsAre(sum));
}

TEST_P(Contract, AReplayAllocatesNothing) {
  Session session = Open(kThereAndBack);
  session.Replay();
  heddle_exec *exec = session.exec();
  uint32_t salt = session.Scalar("salt");
  uint64_t before = AllocationCount();
  ASSERT_GT(before, 0U) << "the count is not live";
  bool all_ok = true;
  for (uint64_t i = 1; i <= 100; i++) {
    heddle_ticket ticket;
    all_ok &= heddle_set(exec, salt, &i, sizeof i, nullptr) == HEDDLE_OK;
    all_ok &= heddle_launch(exec, 0, nullptr, &ticket, nullptr) == HEDDLE_OK;
    if (i % 4 == 0) all_ok &= heddle_wait(exec, ticket, HEDDLE_FOREVER, nullptr) == HEDDLE_OK;
  }
  EXPECT_EQ(AllocationCount(), before);
  EXPECT_TRUE(all_ok);
}

TEST_P(Contract, ProductsLatchTheirScalarsAndLibraryCallsAllocateNothing) {
  Session session = Open(R"(
scalars: {gain: f32}
inputs: {ones: {type: "f32[37, 37]", init: 1}}
state: {total: "f32[37, 37]"}
outputs: {spectra: "c64[37, 19]"}
nodes:
  - {gemm: {a: ones, b: ones, c: total, alpha: gain, beta: 2}, split: devices}
  - {fft: {from: total, to: spectra}, split: devices}
)");
  session.Replay();
  heddle_exec *exec = session.exec();
  uint32_t scalar = session.Scalar("gain");
  uint64_t before = AllocationCount();
  heddle_ticket ticket;
  bool all_ok = true;
  for (float gain : {1.0F, 0.0F, 3.0F}) {
    all_ok &= heddle_set(exec, scalar, &gain, sizeof gain, nullptr) == HEDDLE_OK;
    all_ok &= heddle_launch(exec, 0, nullptr, &ticket, nullptr) == HEDDLE_OK;
  }
  all_ok &= heddle_wait(exec, ticket, HEDDLE_FOREVER, nullptr) == HEDDLE_OK;
  EXPECT_EQ(AllocationCount(), before);
  EXPECT_TRUE(all_ok);
  EXPECT_THAT(session.Read<float>("total"), Each(7 * 37));
  EXPECT_NEAR(session.Read<float>("spectra")[0], 7 * 37 * 37, 0.1);
}

TEST_P(Contract, OutputsStartAfreshAndStateIsKept) {
  Session session = Open(R"(
inputs: {step: {type: "i32[4]", init: index()}}
outputs: {fresh: {type: "i32[4]", init: 10}}
state: {kept: {type: "i32[4]", init: 10}}
nodes:
  - {map: ["fresh[1:] = fresh[1:] + step[1:]", "kept[1:] = kept[1:] + step[1:]"], device: devices - 1}
)");
  EXPECT_THAT(session.Read<int>("fresh"), Each(10));
  session.Replay();
  session.Replay();
  EXPECT_THAT(session.Read<int>("fresh"), ElementsAre(10, 11, 12, 13));
  EXPECT_THAT(session.Read<int>("kept"), ElementsAre(10, 12, 14, 16));
  session.Write<int>("step", {1, 1, 1, 1});
  session.Write<int>("kept", {5, 6, 7, 8});
  session.Replay();
  EXPECT_THAT(session.Read<int>("fresh"), ElementsAre(10, 11, 11, 11));
  EXPECT_THAT(session.Read<int>("kept"), ElementsAre(5, 7, 8, 9));
}

TEST_P(Contract, AWaitTimesOutWhileAReplayRunsAndOldTicketsStayValid) {
  Session session = Open(R"(
scalars: {ns: i32}
state: {x: u64, y: u64}
nodes:
  - {kernel: slow, args: [x, y, 1, ns], threads: 1, block: 1}
)");
  heddle_ticket first = session.Launch();
  for (int i = 0; i < 300; i++) session.Launch();
  session.Set("ns", 500000000);
  heddle_ticket last = session.Launch();
  EXPECT_EQ(heddle_wait(session.exec(), first, HEDDLE_FOREVER, nullptr), HEDDLE_OK);
  EXPECT_EQ(heddle_wait(session.exec(), last - 1, HEDDLE_FOREVER, nullptr), HEDDLE_OK);
  EXPECT_EQ(heddle_wait(session.exec(), last, 0, nullptr), HEDDLE_TIMEOUT);
  EXPECT_EQ(heddle_wait(session.exec(), last, 1000, nullptr), HEDDLE_TIMEOUT);
  EXPECT_EQ(heddle_wait(session.exec(), last, 60000000000, nullptr), HEDDLE_OK);
  EXPECT_EQ(heddle_wait(session.exec(), first, 0, nullptr), HEDDLE_OK);
}

TEST_P(Contract, StridedBoxesOfAnyRankCrossBetweenDevices) {
  Session session = Open(R"(
temps: {source: "u16[5, 6, 7, 8]"}
outputs: {target: "u16[4, 5, 6, 7]"}
nodes:
  - {map: source = index(), device: 0}
  - {copy: {from: "source[2:, 2:, 2:, 2:]", to: "target[1:, 1:, 1:, 1:]"}, device: devices - 1}
  - {copy: {from: "source[1:, 1:, 3, 2]", to: "target[:, :, 0, 0]"}, device: devices - 1}
)");
  session.Replay();
  std::vector<uint16_t> expected;
  for (int i = 0; i < 4 * 5 * 6 * 7; i++) {
    int a = i / 210, b = i / 42 % 5, c = i / 7 % 6, d = i % 7;
    int shifted = (((a + 1) * 6 + b + 1) * 7 + c + 1) * 8 + d + 1;
    expected.push_back(a && b && c && d ? shifted : !c && !d ? shifted + 2 * 8 + 1 : 0);
  }
  EXPECT_EQ(session.Read<uint16_t>("target"), expected);
}

TEST_P(Contract, ManyWaitForManyThroughAJoin) {
  Session session = Open(R"(
temps: {pieces: "i32[40]"}
outputs: {copies: "i32[40, 40]"}
nodes:
  - {for: i in range(40), nodes: [{name: piece, map: "pieces[i] = i * i", device: 0}]}
  - {for: i in range(40), nodes: [{map: "copies[i] = pieces + i", after: piece, device: i % 2 % devices}]}
)");
  session.Replay();
  std::vector<int> copies = session.Read<int>("copies");
  for (int i = 0; i < 1600; i++) ASSERT_EQ(copies[i], (i % 40) * (i % 40) + i / 40);
}

TEST_P(Contract, AGraphWithNoWorkRuns) {
  Session session = Open(R"(
outputs: {none: "f32[0, 3]", some: {type: "i8[2]", init: -3}}
nodes:
  - {map: none = 1}
  - {repeat: 1000000000000, nodes: [{map: "some[1:1] = 1"}]}
)");
  session.Replay();
  EXPECT_THAT(session.Read<float>("none"), testing::IsEmpty());
  EXPECT_THAT(session.Read<int8_t>("some"), ElementsAre(-3, -3));
}

Config InSlots(uint32_t count, std::map<std::string, uint32_t> buffer_flags = {}) {
  Config config;
  config.slot_count = count;
  config.buffer_flags = std::move(buffer_flags);
  return config;
}

constexpr char kFilter[] = R"(
scalars: {ns: i32}
inputs: {x: u64}
outputs: {y: u64}
state: {total: u64}
temps: {t: u64}
nodes:
  - {name: head, map: t = x + total, device: 0}
  - {name: middle, kernel: slow, args: [t, total, 1, ns], threads: 1, block: 1, device: devices - 1}
  - {name: tail, map: y = total ^ 5, device: 0}
)";

// What that gives for the inputs from 0 to count - 1.
std::vector<uint64_t> Filtered(size_t count) {
  std::vector<uint64_t> y;
  for (uint64_t x = 0, total = 0; x < count; x++) y.push_back((total = (x + total) * 3 + 1) ^ 5);
  return y;
}

TEST_P(Contract, FramesInFlightShareTheirStateInOrderAndAllocateNothing) {
  constexpr size_t kFrames = 300;
  auto *pinned = Take<uint64_t>(HEDDLE_MEMORY_PINNED, 2 * kFrames);
  std::vector<uint64_t> pageable(2 * kFrames);
  for (uint64_t *x : {pinned, pageable.data()}) {
    uint64_t *y = x + kFrames, before = 0;
    Session session = Open(kFilter, InSlots(3));
    heddle_ticket ticket = 0;
    for (size_t i = 0; i < kFrames; i++) {
      if (i == 3) before = AllocationCount();
      x[i] = i;
      session.Bind("x", &x[i], i % 3);
      session.Bind("y", &y[i], i % 3);
      ticket = session.Launch(i % 3);
    }
    session.Wait(ticket);
    EXPECT_EQ(AllocationCount(), before);
    EXPECT_EQ(std::vector<uint64_t>(y, y + kFrames), Filtered(kFrames));
    heddle_counters counters = session.Counters();
    EXPECT_EQ(counters.finished, kFrames);
    EXPECT_EQ(counters.bytes_in, 8 * kFrames);
    EXPECT_EQ(counters.bytes_out, 8 * kFrames);
    bool is_staged = x != pinned && session.plan().machine.backend.has_own_memory;
    EXPECT_EQ(counters.bytes_staged, is_staged ? 16 * kFrames : 0);
  }
}

TEST_P(Contract, ACheckpointOfTheStateCarriesOnInAnotherExec) {
  Session session = Open(kFilter, InSlots(2));
  for (uint64_t x = 0; x < 6; x++) {
    std::vector<uint64_t> checkpoint = session.Read<uint64_t>("total");
    session.DestroyExec();
    session.Write("total", checkpoint, 1);
    session.Write<uint64_t>("x", {x}, x % 2);
    session.Launch(x % 2);
  }
  EXPECT_THAT(session.Read<uint64_t>("y", 1), ElementsAre(Filtered(6).back()));
  EXPECT_THAT(session.Read<uint64_t>("y", 0), ElementsAre(0));
}

TEST_P(Contract, LibrariesCopiesAndLoopsFollowMemoryThatIsUsedInPlace) {
  // On a GPU, the work has to last long enough for replays to overlap.
  const size_t rows = GetParam().devices[0] == 'c' ? 256 : 4096, count = rows * 64;
  Config config = InSlots(2, {{"x", HEDDLE_BUFFER_IN_PLACE}, {"y", HEDDLE_BUFFER_IN_PLACE}});
  config.settings["rows"] = std::to_string(rows);
  auto *memory = Take<float>(HEDDLE_MEMORY_DEVICE, 3 * count);
  Session session = Open(R"(
params: {rows: 1}
inputs: {x: "f32[rows, 64]", twice: {type: "f32[64, 64]", init: 2 * (index(0) == index(1))}}
outputs: {y: "f32[rows, 64]", spectrum: "c64[33]", rounds: i32}
temps: {t: "f32[rows, 64]"}
nodes:
  - {gemm: {a: x, b: twice, c: t}, device: 0}
  - {copy: {from: t, to: y}, device: devices - 1}
  - {while: "rounds < 3", max: 3, device: 0, nodes: [map: [y = y + x, rounds = rounds + 1]]}
  - {if: rounds, device: 0, nodes: [fft: {from: "y[rows - 1]", to: spectrum}]}
)",
                         config);
  session.Bind("x", memory);
  session.Write("x", std::vector<float>(count, 1));
  for (size_t i = 0; i < 5; i++) {
    session.Bind("x", memory + i % 3 * count, i % 2);
    session.Bind("y", memory + (i + 1) % 3 * count, i % 2);
    session.Launch(i % 2);
  }
  EXPECT_TRUE(session.Read<float>("y") == std::vector<float>(count, 3125));
  EXPECT_EQ(session.Read<float>("spectrum")[0], 3125 * 64);
  EXPECT_EQ(session.Read<float>("spectrum", 1)[0], 625 * 64);
  EXPECT_EQ(session.Counters().bytes_in + session.Counters().bytes_out, 0U);
}

TEST_P(Contract, PointersInStructsAndSymbolsFollowSlotsAndMemoryInPlace) {
  Config config = InSlots(2, {{"x", HEDDLE_BUFFER_IN_PLACE}});
  config.host_functions["add"] = [](const heddle_host_call *call) {
    auto pair = Arg<std::array<uint32_t *, 2>>(call, 0);
    *pair[1] = *pair[0] + *static_cast<uint32_t *>(call->symbols[0]);
    return 0;
  };
  Session session = Open(R"(
inputs: {x: u32, c: u32}
outputs: {y: u32}
structs: {Pair: [in u32 from, out u32 to]}
kernels:
  add:
    args: [Pair pair]
    symbols: [in u32 offset]
    code: |
      struct Pair { const unsigned *from; unsigned *to; };
      __constant__ unsigned offset;
      __global__ void add(Pair pair) { *pair.to = *pair.from + offset; }
nodes: [{kernel: add, args: [{from: x, to: y}, c], threads: 1, block: 1, device: 0}]
)",
                         config);
  auto *memory = Take<char>(HEDDLE_MEMORY_DEVICE, size_t{4} * HEDDLE_ALIGNMENT);
  for (uint32_t i = 0; i < 4; i++) {
    session.Bind("x", memory + size_t{i} * HEDDLE_ALIGNMENT, i % 2);
    session.Write<uint32_t>("x", {i}, i % 2);
    session.Write<uint32_t>("c", {10 * i}, i % 2);
    session.Launch(i % 2);
    EXPECT_THAT(session.Read<uint32_t>("y", i % 2), ElementsAre(11 * i));
  }
}

TEST_P(Contract, ALaunchDoesNotWaitAndATimeOutSaysWhatIsLeft) {
  std::vector<uint64_t> x = {0, 1}, y(2);
  Config config = InSlots(2);
  config.stress_seed = GetParam().devices == std::string("cpu:4");  // Which shuffles the steps.
  Session session = Open(kFilter, config);
  for (uint32_t slot = 0; slot < 2; slot++) {
    session.Bind("x", &x[slot], slot);
    session.Bind("y", &y[slot], slot);
  }
  session.Set("ns", 500000000);
  session.Launch(0);
  session.Set("ns", 0);
  session.Launch(1);
  EXPECT_EQ(heddle_wait(session.exec(), 1, 0, nullptr), HEDDLE_TIMEOUT);
  EXPECT_EQ(heddle_wait(session.exec(), 2, 1000, nullptr), HEDDLE_TIMEOUT);
  bool is_exact =
      session.plan().machine.backend.is_simulated || GetParam().capture == HEDDLE_CAPTURE_NONE;
  std::string text = session.Pending();
  while (is_exact && !text.empty() && text.find("middle (running") == std::string::npos)
    text = session.Pending();
  EXPECT_THAT(text,
              testing::AllOf(HasSubstr("replay 1 of 2"), HasSubstr("middle"), HasSubstr("tail")));
  // Of a shuffled segment, only the latest step is known.
  EXPECT_FALSE(is_exact && !config.stress_seed && text.find("head") != std::string::npos) << text;
  session.Wait(2);
  EXPECT_EQ(y, Filtered(2));
  EXPECT_EQ(session.Pending(), "");
  heddle_counters counters = session.Counters();
  EXPECT_EQ(counters.timeouts, 1U);
  EXPECT_EQ(counters.latency_count, 1U);
  EXPECT_EQ(counters.latency_median_ns, counters.latency_total_ns);
}

TEST_P(Contract, CallbacksComeInOrderOnceTheOutputIsThere) {
  struct Log {
    uint64_t *y;
    std::vector<uint64_t> seen;
  } log = {Take<uint64_t>(HEDDLE_MEMORY_PINNED, 40), {}};
  auto note = [](heddle_ticket ticket, heddle_status status, void *user) {
    auto *own = static_cast<Log *>(user);
    own->seen.push_back(status == HEDDLE_OK ? own->y[ticket - 1] : 0);
  };
  Session session = Open(kFilter, InSlots(3));
  session.Set("ns", 100000);
  for (uint64_t i = 0; i < 20; i++) {
    session.Bind("x", &(log.y[20 + i] = i), i % 3);
    session.Bind("y", &log.y[i], i % 3);
    ASSERT_EQ(heddle_on_finish(session.exec(), session.Launch(i % 3), note, &log, nullptr),
              HEDDLE_OK);
  }
  session.DestroyExec();
  EXPECT_EQ(log.seen, Filtered(20));
}

TEST_P(Contract, ACallbackMayLaunchTheNextReplay) {
  struct Relay {
    heddle_exec *exec;
    std::mutex mutex;
    std::promise<heddle_ticket> last;

    static void Next(heddle_ticket ticket, heddle_status status, void *user) {
      auto *own = static_cast<Relay *>(user);
      std::lock_guard<std::mutex> lock(own->mutex);
      if (status != HEDDLE_OK || ticket == 10 ||
          heddle_launch(own->exec, 0, nullptr, &ticket, nullptr) != HEDDLE_OK ||
          heddle_on_finish(own->exec, ticket, Next, user, nullptr) != HEDDLE_OK)
        own->last.set_value(ticket);
    }
  } relay;
  Session session = Open("state: {n: i32}\nnodes: [{map: n = n + 1, device: devices - 1}]");
  relay.exec = session.exec();
  Relay::Next(0, HEDDLE_OK, &relay);
  EXPECT_EQ(relay.last.get_future().get(), 10U);
  EXPECT_THAT(session.Read<int>("n"), ElementsAre(10));
}

// Half of the threads also load and compile for themselves, and the others share a plan.
TEST_P(Contract, EightThreadsEachUseAnExecOfTheirOwn) {
  constexpr uint64_t kFrames = 30;
  Session shared = Open(kFilter, InSlots(2));
  auto work = [&](bool compiles) {
    std::optional<Session> own;
    if (compiles) own.emplace(Open(kFilter, InSlots(2)));
    heddle_exec *exec = nullptr;
    std::vector<uint64_t> x(kFrames), y(kFrames);
    heddle_error *err;
    Check(heddle_exec_create((own ? *own : shared).handle(), &exec, &err), &err);
    Handle<heddle_exec> owner(exec, heddle_exec_destroy);
    for (uint64_t i = 0; i < kFrames; i++) {
      heddle_ticket ticket;
      Check(heddle_bind(exec, i % 2, 0, &(x[i] = i), 8, &err), &err);
      Check(heddle_bind(exec, i % 2, 1, &y[i], 8, &err), &err);
      Check(heddle_launch(exec, i % 2, nullptr, &ticket, &err), &err);
      Check(heddle_on_finish(
                exec, ticket, [](heddle_ticket, heddle_status, void *) {}, nullptr, &err),
            &err);
      if (i % 7 == 0) Check(heddle_wait(exec, ticket, HEDDLE_FOREVER, &err), &err);
    }
    owner.reset();
    return y;
  };
  ASSERT_EQ(shared.Buffer("x"), 0U);
  ASSERT_EQ(shared.Buffer("y"), 1U);
  std::future<std::vector<uint64_t>> results[8];
  for (int t = 0; t < 8; t++) results[t] = std::async(std::launch::async, work, t % 2);
  for (auto &result : results) EXPECT_EQ(result.get(), Filtered(kFrames));
}

INSTANTIATE_TEST_SUITE_P(Backends, Contract,
                         testing::Values(Target{"Cpu1", "cpu:1", HEDDLE_CAPTURE_DEVICE},
                                         Target{"Cpu4", "cpu:4", HEDDLE_CAPTURE_DEVICE},
                                         Target{"Gpu", "0", HEDDLE_CAPTURE_DEVICE},
                                         Target{"GpuSplit2", "split:2", HEDDLE_CAPTURE_DEVICE},
                                         Target{"GpuSplit4", "split:4", HEDDLE_CAPTURE_DEVICE},
                                         Target{"GpuSplit4Whole", "split:4", HEDDLE_CAPTURE_WHOLE},
                                         Target{"GpuSplit4Streams", "split:4",
                                                HEDDLE_CAPTURE_NONE}),
                         [](const auto &target) { return target.param.name; });

}  // namespace
}  // namespace test
