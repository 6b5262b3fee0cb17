// Faults in events, ordering and capture that other multi-GPU projects have met.
#include <sstream>

#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kHead = R"(
heddle: 1
kernels:
  put: {args: [out u32 p], code: "__global__ void put(unsigned *p) { *p = 1; }"}
  pass:
    args: [in u32 from, out u32 to]
    code: "__global__ void pass(const unsigned *from, unsigned *to) { *to = *from; }"
temps: {t: "u32[1]"}
outputs: {y: "u32[8, 1]"}
nodes:
)";

const std::string kThereAndBack = kHead + R"(
  - {name: first, kernel: put, args: [t], threads: 1, device: 0}
  - {name: second, kernel: pass, args: [t, "y[0]"], threads: 1, device: 1}
  - {name: third, kernel: pass, args: ["y[0]", "y[1]"], threads: 1, device: 0}
)";

class Ordering : public testing::TestWithParam<heddle_capture> {
 protected:
  void TearDown() override {
    session.reset();
    ExpectClean(cuda);
  }

  void Compile(const std::string &yaml) {
    auto config = OnGpus(GetParam());
    config.as_written = true;  // These tests tell the nodes apart by their launches.
    session = std::make_unique<Session>(yaml, config);
  }

  void RunTwice(const std::string &yaml) {
    Compile(yaml);
    session->Launch();
    session->Replay();
    runs = MatchKernels(history, *session, 2);
    EXPECT_THAT(history.Races(), IsEmpty());
  }

  OpId KernelOf(const std::string &node, int replay = 0) const {
    const hd_task *tasks = session->plan().program->tasks.items;
    for (const KernelRun &run : runs)
      if (run.command->task != HD_NONE && tasks[run.command->task].name == node && !replay--)
        return run.op;
    throw std::logic_error(node + " did not run");
  }

  bool Precedes(const std::string &a, const std::string &b) {
    return history.HappensBefore(KernelOf(a), KernelOf(b));
  }

  CUcontext Current() {
    CUcontext context = nullptr;
    EXPECT_EQ(table.cuCtxGetCurrent(&context), CUDA_SUCCESS);
    return context;
  }

  CudaDouble cuda{Hardware::Switched(4)};
  History &history = cuda.history();
  const hd_cuda_table &table = cuda.table();
  std::unique_ptr<Session> session;
  std::vector<KernelRun> runs;
};

TEST_P(Ordering, WorkThatGoesThereAndBackWaitsAtEachHop) {
  RunTwice(kThereAndBack);
  EXPECT_TRUE(Precedes("first", "second"));
  EXPECT_TRUE(Precedes("second", "third"));
}

const std::string kTapHead = R"(
heddle: 1
scalars: {s: u32}
inputs: {x: {type: "u32[4]", init: 1}}
outputs: {y: "u32[4]"}
kernels:
  tap:
    args: [u32 s]
    symbols: [in u32 c, out u32 d]
    code: "__constant__ unsigned c; __device__ unsigned d; __global__ void tap(unsigned s) { d = c + s; }"
nodes:
)";

TEST_P(Ordering, LaunchesThatShareAVariableTakeTurnsOnEachGpuOnly) {
  Compile(kTapHead + R"(
  - for: i in range(4)
    nodes: [{name: t, kernel: tap, args: [s, "x[i]", "y[i]"], threads: 1, device: i % 2}]
)");
  session->Launch();
  session->Set<uint32_t>("s", 9);
  session->Replay();
  runs = MatchKernels(history, *session, 2);
  EXPECT_THAT(history.Races(), IsEmpty());
  EXPECT_TRUE(Precedes("t[0]", "t[2]") || Precedes("t[2]", "t[0]"));
  EXPECT_TRUE(history.HappensBefore(KernelOf("t[2]"), KernelOf("t[0]", 1)));
  for (const char *other : {"t[1]", "t[3]"})
    EXPECT_FALSE(Precedes("t[0]", other) || Precedes(other, "t[0]"));
  EXPECT_EQ(history[KernelOf("t[3]", 1)].arguments.at(0), 9U);
}

TEST_P(Ordering, LimitsAreRaisedOrRefusedBeforeAnythingRuns) {
  auto node = [](const std::string &size) {
    return "  - {kernel: tap, args: [s, null, null], device: 0, " + size + "}\n";
  };
  RunTwice(kTapHead + node("threads: 1, shared: 90000") + node("threads: 1, shared: 60000") +
           node("grid: 32, block: 1, cluster: 16") + node("grid: 4, block: 1, cooperative: true"));
  Compile(kTapHead + node("grid: 5000, block: 1024, cooperative: true"));
  size_t launched = history.Select(Op::kKernel).size();
  Failure failure = FailureOf([&] { session->exec(); });
  EXPECT_EQ(failure.status, HEDDLE_INVALID);
  EXPECT_EQ(failure.line, 12U);
  EXPECT_THAT(failure.what(), HasSubstr("5000 blocks must all run at once"));
  EXPECT_EQ(history.Select(Op::kKernel).size(), launched);
}

TEST(Limits, OfADeviceAreNamedWithTheirLine) {
  Hardware hardware(2);
  hardware.gpus[0].most_threads = 512;
  hardware.gpus[0].sm_count = 1;
  hardware.gpus[1].arch = 80;
  CudaDouble cuda(hardware);
  Config config = OnGpus();
  config.as_written = true;
  WriteFile("idle.ptx", ".version 8.0\n.target sm_75\n.address_size 64\n.entry idle() { ret; }");
  auto refusal = [&](const std::string &node, uint32_t line = 8) {
    Session session(R"(heddle: 1
inputs: {x: "u32[2]"}
kernels:
  idle: {file: idle.ptx}
  peek:
    symbols: [in u32 c]
    code: "__constant__ unsigned c[__CUDA_ARCH__ / 100 - 7]; __global__ void peek() {}"
nodes: [{)" + node + "}]",
                    config);
    Failure failure = FailureOf([&] { session.exec(); });
    EXPECT_EQ(failure.status, HEDDLE_INVALID) << node;
    EXPECT_EQ(failure.line, line) << node;
    return std::string(failure.what());
  };
  const std::pair<const char *, const char *> kCases[] = {
      {"kernel: idle, device: 0, grid: 1, block: 1024",
       "1024 threads a block, but kernel 'idle' allows 512"},
      {"kernel: idle, device: 0, grid: 8, block: 512, cluster: 8",
       "which device 0 (1 SMs) cannot run"},
      {"kernel: idle, device: 1, threads: 1, shared: 200000", "device 1 has 101376 left"},
      {"kernel: peek, device: 1, threads: 1, args: [x]",
       "has 4 bytes on device 1, but is given 8"}};
  for (const auto &[node, words] : kCases) EXPECT_THAT(refusal(node), HasSubstr(words));
  cuda.FailNext("cudaFuncGetAttributes", cudaErrorNoKernelImageForDevice);
  EXPECT_THAT(refusal("kernel: idle, device: 1, threads: 1", 4),
              HasSubstr("cannot run on device 1 (sm_80)"));
  ExpectClean(cuda);
}

TEST_P(Ordering, AnyDeviceMayBeCurrentAndStaysSo) {
  for (int gpu = 0; gpu < 4; gpu++) {
    ASSERT_EQ(table.cudaSetDevice(gpu), cudaSuccess);
    CUcontext callers = Current();
    const std::function<void()> kStages[] = {
        [&] { Compile(kThereAndBack); }, [&] { session->exec(); },       [&] { session->Launch(); },
        [&] { session->Replay(); },      [&] { ReadResults(*session); }, [&] { session.reset(); }};
    for (const auto &stage : kStages) {
      stage();
      EXPECT_EQ(Current(), callers);
    }
  }
}

TEST_P(Ordering, ACopyWaitsForItsProducerAndForTheLastReaderOfItsTarget) {
  RunTwice(kHead + R"(
  - {name: early, kernel: put, args: [t], threads: 1, device: 0}
  - {name: reader, kernel: pass, args: [t, "y[0]"], threads: 1, device: 1}
  - {name: producer, kernel: put, args: [t], threads: 1, device: 0}
  - {name: consumer, kernel: pass, args: [t, "y[1]"], threads: 1, device: 1}
)");
  std::vector<OpId> deliveries;
  for (OpId id : history.Select(Op::kCopy, KernelOf("early")))
    if (history[id].to_gpu == 1) deliveries.push_back(id);
  ASSERT_EQ(deliveries.size(), 4);
  EXPECT_TRUE(history.HappensBefore(KernelOf("producer"), deliveries[1]));
  EXPECT_TRUE(history.HappensBefore(deliveries[1], KernelOf("consumer")));
  // The second delivery may have memory of its own, but the next replay's first cannot.
  EXPECT_TRUE(history.HappensBefore(KernelOf("reader"), deliveries[2]));
  EXPECT_TRUE(history.HappensBefore(KernelOf("consumer"), deliveries[3]));
}

TEST_P(Ordering, EdgesThatCarryNoDataAreKept) {
  RunTwice(kHead + R"(
  - {name: writer, kernel: put, args: ["y[0]"], threads: 1, device: 0}
  - {name: reader, kernel: pass, args: ["y[0]", "y[1]"], threads: 1, device: 0}
  - {name: overwriter, kernel: put, args: ["y[0]"], threads: 1, device: 0}
  - {name: last_writer, kernel: put, args: ["y[0]"], threads: 1, device: 0}
  - {name: follower, kernel: put, args: ["y[2]"], threads: 1, device: 1, after: last_writer}
  - {name: loner, kernel: put, args: ["y[3]"], threads: 1, device: 2}
)");
  EXPECT_TRUE(Precedes("reader", "overwriter"));
  EXPECT_TRUE(Precedes("overwriter", "last_writer"));
  EXPECT_TRUE(Precedes("last_writer", "follower"));
  EXPECT_FALSE(Precedes("writer", "loner") || Precedes("loner", "writer"));
}

TEST_P(Ordering, ManyRootsAndSinksAndUnconnectedPartsAllRunAndAreAwaited) {
  RunTwice(kHead + R"(
  - for: i in range(8)
    nodes: [{name: part, kernel: put, args: ["y[i]"], threads: 1, device: i / 2}]
)");
  EXPECT_GE(runs.size(), 16);
  for (const KernelRun &run : runs) EXPECT_TRUE(history.IsFinished(run.op));
  EXPECT_EQ(Precedes("part[2]", "part[3]"), GetParam() == HEDDLE_CAPTURE_NONE);
}

TEST_P(Ordering, AReplayLiesBetweenTheEarlierAndLaterWorkOfTheCallersStream) {
  Compile(kThereAndBack);
  cudaStream_t stream = nullptr;
  char *memory = nullptr;
  session->exec();
  ASSERT_EQ(table.cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(table.cudaMalloc(reinterpret_cast<void **>(&memory), 2), cudaSuccess);
  auto mark = [&] {
    EXPECT_EQ(table.cudaMemcpyAsync(memory, memory + 1, 1, cudaMemcpyDefault, stream), cudaSuccess);
    return history.size() - 1;
  };
  OpId earlier = mark();
  ASSERT_EQ(heddle_launch(session->exec(), 0, stream, nullptr, nullptr), HEDDLE_OK);
  OpId later = mark();
  EXPECT_EQ(history.Select(Op::kKernel, earlier).size(), 3);
  for (OpId kernel : history.Select(Op::kKernel, earlier))
    EXPECT_TRUE(history.HappensBefore(earlier, kernel) && history.HappensBefore(kernel, later));
  EXPECT_EQ(table.cudaFree(memory), cudaSuccess);
  EXPECT_EQ(table.cudaStreamDestroy(stream), cudaSuccess);
}

TEST_P(Ordering, EachReplayKeepsTheScalarsOfItsLaunch) {
  Compile(R"(
heddle: 1
scalars: {gain: u32}
outputs: {y: "u32[1]"}
kernels:
  set: {args: [out u32 p, u32 v], code: "__global__ void set(unsigned *p, unsigned v) { *p = v; }"}
nodes: [{name: set, kernel: set, args: [y, gain], threads: 1, device: 3}]
)");
  for (uint32_t gain : {5, 6}) {
    session->Set("gain", gain);
    session->Launch();
  }
  runs = MatchKernels(history, *session, 2);
  EXPECT_EQ(history[KernelOf("set", 0)].arguments[1], 5);
  EXPECT_EQ(history[KernelOf("set", 1)].arguments[1], 6);
}

TEST_P(Ordering, NothingIsLoadedOrAllocatedAfterTheFirstLaunch) {
  Compile(kThereAndBack);
  session->exec();
  size_t first = cuda.call_count();
  session->Replay();
  EXPECT_THAT(cuda.calls(first),
              Not(Contains(testing::ContainsRegex("Library|Func|lloc|Create|Instantiate"))));
}

// ---- Traces. The double's stamps run in an order that CUDA allows, on clocks that are far apart.

struct Slice {
  std::string name;
  int replay;
  double start_us, end_us;
};

std::vector<Slice> SlicesOf(const std::string &trace) {
  std::vector<Slice> slices;
  std::istringstream lines(trace);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind(R"({"ph": "X")", 0) != 0) continue;
    auto after = [&](const std::string &key) { return line.substr(line.find(key) + key.size()); };
    std::string name = after(R"("name": ")");
    double start_us = std::stod(after(R"("ts": )"));
    slices.push_back({name.substr(0, name.find('"')), std::stoi(after(R"("replay": )")), start_us,
                      start_us + std::stod(after(R"("dur": )"))});
  }
  return slices;
}

const std::string kTraced = kHead + R"(
  - {name: first, kernel: put, args: [t], threads: 1, device: 0}
  - for: i in range(3)
    device: 1
    nodes: [{name: lane, kernel: pass, args: [t, "y[i]"], threads: 1}]
  - repeat: 5
    device: 0
    nodes:
      - {name: there, kernel: pass, args: ["y[0]", "y[3]"], threads: 1}
      - {name: back, kernel: pass, args: ["y[3]", "y[0]"], threads: 1}
  - {name: loop, while: "y[0, 0]", max: 2, on_max: continue, device: 1, nodes: [{name: body, map: "y[4] = 1"}]}
)";

Config Traced(heddle_capture capture, const char *devices) {
  Config config = OnGpus(capture);
  config.devices = devices;
  config.slot_count = 2;
  config.trace = {sizeof(heddle_trace_options), 2};
  return config;
}

std::vector<Slice> TraceThreeReplays(CudaDouble &cuda, const Config &config) {
  Session traced(kTraced, config);
  for (int replay = 1; replay <= 3; replay++) {
    cuda.Decide([=] { return replay != 3; });  // The third takes the first one's page.
    traced.Launch(replay % 2);
  }
  return SlicesOf(traced.Trace());
}

TEST_P(Ordering, ATraceHasEachRunOfEachNodeOnOneClock) {
  for (const char *devices : {"0,1", "split:2"}) {
    std::map<int, std::map<std::string, int>> counts;
    for (const Slice &slice : TraceThreeReplays(cuda, Traced(GetParam(), devices))) {
      if (slice.name.rfind("copy", 0) != 0 && slice.name.rfind("fill", 0) != 0)
        counts[slice.replay][slice.name]++;
      EXPECT_LT(slice.end_us, 100e6);
    }
    std::map<std::string, int> third = {{"first", 1},       {"lane[0]", 1}, {"lane[1]", 1},
                                        {"lane[2]", 1},     {"there", 5},   {"back", 5},
                                        {"test of loop", 1}};
    std::map<std::string, int> second = {{"body", 2}, {"test of loop", 3}};
    second.insert(third.begin(), third.end());
    EXPECT_EQ(counts, (decltype(counts){{2, second}, {3, third}})) << devices;
  }
  EXPECT_THAT(history.Races(), IsEmpty());
}

TEST_P(Ordering, ATraceShowsAChainInItsOrder) {
  Config config = Traced(GetParam(), "split:2");
  config.as_written = GetParam() == HEDDLE_CAPTURE_WHOLE;  // Then launches share their stamps.
  std::vector<Slice> slices = TraceThreeReplays(cuda, config);
  std::vector<std::string> chain = {"first", "lane[0]"};
  for (int round = 0; round < 5; round++) chain.insert(chain.end(), {"there", "back"});
  double end_us = 0;
  auto next = slices.begin();
  for (const std::string &name : chain) {
    next = std::find_if(next, slices.end(), [&](const Slice &slice) {
      return slice.replay == 3 && slice.name == name;
    });
    ASSERT_NE(next, slices.end()) << name;
    EXPECT_GE(next->start_us, end_us - 1e-4) << name;
    end_us = next->end_us;
  }
}

TEST_P(Ordering, AnExecThatIsNotTracedHasNoStamps) {
  RunTwice(kThereAndBack);
  EXPECT_THAT(cuda.calls(), testing::Not(Contains("cudaDeviceGetStreamPriorityRange")));
  EXPECT_THAT(FailureOf([&] { session->Trace(); }).what(), HasSubstr("heddle_exec_create_traced"));
}

INSTANTIATE_TEST_SUITE_P(Capture, Ordering, testing::ValuesIn(kCaptures),
                         testing::PrintToStringParamName());

// With `far` 0 it is all on one device.
std::string Looping(int far, const std::string &on_max = "fail") {
  return R"(
heddle: 1
scalars: {goal: {type: u32, init: 77}}
state: {x: u32, y: "u32[2, 1000]", a: "f32[4, 4]", c: "f32[4, 4]"}
nodes:
  - name: loop
    while: x < goal
    max: 3
    on_max: )" +
         on_max + R"(
    device: 1
    nodes:
      - if: x % 2
        nodes:
          - repeat: 5
            nodes: [{name: odd, map: "y[0] = y[1] + x"}, {map: "y[1] = y[0, 0] + 1"}]
        else:
          - gemm: {a: a, b: a, c: c}
          - copy: {from: c, to: a}
      - {name: step, map: "x = x + y[1, 0]", device: )" +
         std::to_string(1 + far) + R"(}
  - {name: last, map: x = x + 1, device: 0}
)";
}

class Choosing : public Ordering {
 protected:
  // 'y' for a test that holds. All must be used.
  void Script(const std::string &predicates) {
    script = predicates;
    cuda.Decide([this] {
      bool holds = !script.empty() && script[0] == 'y';
      script = script.empty() ? "too many tests" : script.substr(1);
      return holds;
    });
  }

  void RunOnce(const std::string &predicates) {
    Script(predicates);
    session->Replay();
    EXPECT_EQ(script, "");
    runs = MatchKernels(history, *session, 1);
    EXPECT_THAT(history.Races(), IsEmpty());
  }

  ptrdiff_t CountRuns(const std::string &node) const {
    const hd_task *tasks = session->plan().program->tasks.items;
    return std::count_if(runs.begin(), runs.end(), [&](const KernelRun &run) {
      return run.command->task != HD_NONE && tasks[run.command->task].name == node;
    });
  }

  bool HostHasDecided() {
    std::vector<OpId> ops = history.Select(Op::kKernel);
    return std::any_of(ops.begin(), ops.end(), [&](OpId op) {
      return history[op].symbol.rfind("heddle_condition", 0) == 0;
    });
  }

  const bool captures = GetParam() != HEDDLE_CAPTURE_NONE;
  std::string script;
};

TEST_P(Choosing, OnOneDeviceNeedsNoTripToTheHost) {
  Compile(Looping(0));
  RunOnce("yyynyyn");
  EXPECT_EQ(CountRuns("odd"), 10);
  EXPECT_EQ(CountRuns("step"), 3);
  EXPECT_TRUE(history.HappensBefore(KernelOf("step", 2), KernelOf("last")));
  EXPECT_EQ(HostHasDecided(), !captures);
  EXPECT_EQ(session->Notice(), "");
}

TEST_P(Choosing, AcrossDevicesIsLeftToTheHost) {
  Compile(Looping(1));
  RunOnce("ynyyn");
  EXPECT_EQ(CountRuns("odd"), 5);
  EXPECT_EQ(CountRuns("step"), 2);
  EXPECT_TRUE(HostHasDecided());
}

TEST_P(Choosing, ABodyThatCopiesManagedMemoryIsLeftToTheHost) {
  Compile(R"(
heddle: 1
state: {x: u32, m: {type: u32, memory: managed}}
nodes: [{if: x, device: 0, nodes: [copy: {from: m, to: x}]}]
)");
  RunOnce("y");
  EXPECT_TRUE(HostHasDecided());
  EXPECT_EQ(session->Notice(), "");
}

TEST_P(Choosing, EachReplaysTestsHaveItsOwnScalars) {
  Compile(Looping(0));
  Script("ynnynn");
  session->Launch();
  session->Set<uint32_t>("goal", 88);
  session->Replay();
  runs = MatchKernels(history, *session, 2);
  for (int test = 0; test < 4; test++)
    EXPECT_THAT(history[KernelOf("loop", test)].arguments, Contains(test < 2 ? 77 : 88));
}

TEST_P(Choosing, ALoopThatPassesItsMaxFails) {
  for (int far : {0, 1}) {
    Compile(Looping(far));
    Script("ynynyny");
    Failure failure = FailureOf([&] { session->Replay(); });
    EXPECT_EQ(script, "");
    EXPECT_EQ(failure.status, HEDDLE_FAULT);
    EXPECT_THAT(failure.what(), HasSubstr("node 'loop' failed"));
  }
}

TEST_P(Choosing, ALoopMayContinueAtItsMax) {
  Compile(Looping(0, "continue"));
  RunOnce("ynynyny");
  EXPECT_EQ(CountRuns("step"), 3);
}

TEST_P(Choosing, WhatCudaRefusesIsLeftToTheHostWithANotice) {
  Compile(Looping(0));
  cuda.FailNext("cudaGraphAddNode", cudaErrorNotSupported);
  RunOnce("yyn");
  EXPECT_EQ(CountRuns("odd"), 5);
  EXPECT_TRUE(HostHasDecided());
  EXPECT_EQ(session->Notice().find("refused conditional nodes for 'loop'") != std::string::npos,
            captures);
}

TEST_P(Choosing, EarlyLaunchesThatCudaRefusesCostNoTripToTheHost) {
  session = std::make_unique<Session>(Looping(0), OnGpus(GetParam()));
  cuda.RefuseEarlyLaunchesInBodies();
  RunOnce("yyn");
  EXPECT_EQ(HostHasDecided(), !captures);
  EXPECT_EQ(session->Notice().find("refused early launches") != std::string::npos, captures);
}

TEST_P(Choosing, ANoticeOfEarlyLaunchesIsWithdrawnWhereTheHostDecidesAfterAll) {
  session = std::make_unique<Session>(Looping(0), OnGpus(GetParam()));
  cuda.BeforeEachCall([this](std::string_view call) {
    if (call == "cudaGraphAddNode") cuda.FailNext("cudaGraphAddNode", cudaErrorNotSupported);
  });
  RunOnce("yyn");
  EXPECT_EQ(testing::Value(session->Notice(), HasSubstr("for 'loop'")), captures);
  EXPECT_THAT(session->Notice(), Not(HasSubstr("early")));
}

// The double does no arithmetic, but NVRTC has to accept the code for it.
TEST_P(Choosing, TestsOfAnyTypeCompileWithTheMapsThatAreFusedIntoThem) {
  session = std::make_unique<Session>(R"(
heddle: 1
scalars: {s: c64}
state: {h: f16, z: "c128[2]", done: bool}
temps: {t: "f32[8]"}
nodes:
  - while: h
    max: 2
    nodes:
      - {if: "z[1] * s", nodes: [], else: [map: h = 0]}
      - {if: done, nodes: [map: h = 1]}
      - while: 1
        max: 0
        on_max: continue
        nodes: []
  - map: t = 0
  - while: t[5] < 1
    max: 2
    nodes: [map: t = rand(done) + index()]
)",
                                      OnGpus(GetParam()));
  EXPECT_EQ(testing::Value(session->Render("text"), testing::ContainsRegex("test of .*\\+")),
            captures);
  RunOnce("yynnnyn");
}

INSTANTIATE_TEST_SUITE_P(Capture, Choosing, testing::ValuesIn(kCaptures),
                         testing::PrintToStringParamName());

class Capturing : public Ordering {
 protected:
  // Calls `action` just before the second kernel is captured.
  void Interrupt(const std::function<void()> &action) {
    cuda.BeforeEachCall([action, kernels = -1](std::string_view call) mutable {
      if (call == "cudaStreamBeginCapture") kernels = std::max(kernels, 0);
      if (call == "cudaLaunchKernelExC" && kernels >= 0 && ++kernels == 2) action();
    });
  }

  void ExpectFailureAndThenSuccess(const std::string &words) {
    Failure failure = FailureOf([&] { session->exec(); });
    EXPECT_EQ(failure.status, HEDDLE_DEVICE);
    EXPECT_THAT(failure.what(), HasSubstr(words));
    EXPECT_THAT(cuda.Leaks(), IsEmpty());
    session->Replay();
  }
};

TEST_P(Capturing, ACallThatIsRefusedIsReportedWithItsNode) {
  Compile(kThereAndBack);
  Interrupt([&] { cuda.FailNext("cudaLaunchKernelExC", cudaErrorInvalidValue); });
  ExpectFailureAndThenSuccess("'second'");
}

TEST_P(Capturing, ACallThatIsSilentlyDroppedIsNoticed) {
  // Three kernels and two copies.
  for (size_t skipped = 0; skipped < 5; skipped++) {
    Compile(kThereAndBack);
    cuda.DropCapturedCall(skipped);
    ExpectFailureAndThenSuccess("capture");
  }
}

TEST_P(Capturing, ThatAnotherThreadBreaksNamesTheNodeAndWorksOnTheNextTry) {
  Compile(kThereAndBack);
  Interrupt([&] { cuda.InvalidateCaptures(); });
  ExpectFailureAndThenSuccess("'second'");
}

TEST_P(Capturing, OfABodyThatAnotherThreadBreaksNeverTouchesItsGraphAgain) {
  Compile(kHead + "  - {if: 'y[0]', device: 0, nodes: [map: 'y[1] = 1']}");
  cuda.BeforeEachCall([this, parts = std::make_shared<int>()](std::string_view call) {
    *parts += call == "cudaStreamBeginCaptureToGraph";
    if (call == "cudaStreamEndCapture" && *parts == 2 && ++*parts) cuda.InvalidateCaptures();
  });
  session->Replay();
  EXPECT_THAT(session->Notice(), HasSubstr("the host reads its condition"));
}

INSTANTIATE_TEST_SUITE_P(Capture, Capturing,
                         testing::Values(HEDDLE_CAPTURE_DEVICE, HEDDLE_CAPTURE_WHOLE),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
