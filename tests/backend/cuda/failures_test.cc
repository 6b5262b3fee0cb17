// Fails the CUDA calls and the allocations of an exec's life, one at a time.
#include <execinfo.h>

#include <future>
#include <optional>

#include "tests/support/exercise.h"
#include "tests/support/heap.h"
#include "tests/support/random_graph.h"

namespace test {
namespace {

using testing::HasSubstr;

// It has a fill, a kernel, maps, a scalar, a loop, conditionals, and copies of rows and of columns.
const char kGraph[] = R"(
heddle: 1
params: {chooses: 0}
scalars: {gain: u32}
inputs: {x: {type: "u32[4, 8]", device: 0}}
state: {total: {type: "u32[4, 8]", init: 1}}
temps: {t: "u32[4, 8]"}
kernels:
  bump: {args: [inout u32 p], code: "__global__ void bump(unsigned *p) { ++*p; }"}
nodes:
  - {map: t = x * gain, device: 0}
  - repeat: 2
    nodes:
      - {kernel: bump, args: [t], threads: 1, device: 1}
      - {map: "total[:, 2:4] = total[:, 2:4] + t[:, 2:4]", device: 2}
  - if: chooses
    nodes:
      - {while: gain, max: 2, device: 0, nodes: [map: "t[0] = 1"]}
      - {if: gain, device: 0, nodes: [{map: "t[0] = 2", device: 1}]}
)";

// With `a` in place, it has a library call and a copy that are in no graph.
const char kBoundGraph[] = R"(
heddle: 1
scalars: {gain: f32}
inputs: {a: "f32[8, 8]", x: "f32[8, 8]", h: {type: f32, memory: host}}
outputs: {y: "f32[8, 8]", z: {type: f32, memory: host}}
nodes:
  - {map: "y = a * gain + x + h", device: 0}
  - {gemm: {a: a, b: x, c: y, beta: 1}, device: 0}
  - {map: "z = y[0, 0] + a[0, 0]", device: 2}
)";

// GPU 2 is no one's peer.
Hardware ThreeGpus() {
  Hardware hardware(3);
  hardware.has_sysfs = false;  // Its files would be written for every life.
  hardware.pair(0, 1).are_peers = true;
  return hardware;
}

void UsePlainly(Session &session) {
  WriteInputs(session);
  session.Launch();
  session.Set<uint32_t>("gain", 3);
  session.Replay();
  ReadResults(session);
}

// The callback's thread makes its calls while this one waits, so their order is fixed.
void AwaitCallback(Session &session, heddle_ticket ticket) {
  static std::promise<heddle_status> told;
  told = {};
  std::future<heddle_status> outcome = told.get_future();
  heddle_error *err;
  Check(heddle_on_finish(
            session.exec(), ticket,
            [](heddle_ticket, heddle_status status, void *) { told.set_value(status); }, nullptr,
            &err),
        &err);
  if (heddle_status status = outcome.get()) throw Failure(status, nullptr);
}

void UseBound(Session &session, const heddle_machine *machine,
              std::vector<Handle<heddle_memory>> &taken) {
  static float pageable[2][65];
  heddle_error *err = nullptr;
  auto take = [&](heddle_memory_kind kind) {
    heddle_memory *memory;
    Check(heddle_memory_create(machine, 0, kind, 256, &memory, &err), &err);
    return heddle_memory_data(taken.emplace_back(memory, heddle_memory_destroy).get());
  };
  session.Bind("a", take(HEDDLE_MEMORY_DEVICE));
  WriteInputs(session);
  AwaitCallback(session, session.Launch());
  session.Bind("a", take(HEDDLE_MEMORY_DEVICE), 1);
  session.Bind("x", pageable[0], 1);
  session.Bind("h", pageable[0] + 64, 1);
  session.Bind("y", take(HEDDLE_MEMORY_PINNED), 1);
  session.Bind("z", pageable[1], 1);
  session.Launch(1, cudaStreamLegacy);
  session.Bind("y", pageable[1] + 1, 1);
  heddle_ticket ticket = session.Launch(1);
  session.Pending();
  Check(heddle_wait(session.exec(), ticket, 0, &err), &err);
}

// Each failure costs a whole life, and loops make most of a life's calls. So of the calls that come
// through one chain of callers, only the first and the last are chosen, unless HEDDLE_SEEDS is
// above 1.
class CallChooser {
 public:
  void Note(size_t index) {
    void *frames[64];
    size_t depth = backtrace(frames, 64);
    std::string chain(reinterpret_cast<char *>(frames), depth * sizeof(void *));
    chains_.try_emplace(chain, index, index).first->second.second = index;
    if (Scaled(1) > 1) chosen_.insert(index);
  }

  std::set<size_t> Choose() {
    for (const auto &[chain, ends] : chains_) chosen_.insert({ends.first, ends.second});
    return chosen_;
  }

 private:
  std::map<std::string, std::pair<size_t, size_t>> chains_;
  std::set<size_t> chosen_;
};

struct Life {
  std::optional<Failure> failure;
  bool has_fallen_back = false;      // From conditional nodes or a link, to the host.
  size_t teardown_start = SIZE_MAX;  // The index of a call.
};

class Failures : public testing::TestWithParam<heddle_capture> {
 protected:
  // A machine and a plan hold nothing of CUDA's, so one of each serves for every life.
  void Rehearse(const std::string &devices, bool binds = false) {
    config.devices = devices;
    is_bound = binds;
    if (binds) {
      config.slot_count = 2;
      config.buffer_flags = {{"a", HEDDLE_BUFFER_IN_PLACE}};
    } else {
      // Each call costs a whole run, and conditionals make the same calls on a split GPU.
      config.settings["chooses"] = devices == "split:3" || config.trace ? "0" : "1";
    }
    {
      CudaDouble cuda(ThreeGpus());
      machine = OpenMachine(devices);
      session.emplace(binds ? kBoundGraph : kGraph, config);
    }
    CudaDouble cuda(ThreeGpus());
    CallChooser chooser;
    cuda.BeforeEachCall([&](std::string_view) { chooser.Note(cuda.call_count()); });
    rehearsal = Live(cuda);
    calls = cuda.calls();
    chosen = chooser.Choose();
    if (rehearsal.failure) throw Failure(*rehearsal.failure);
  }

  Life Live(const CudaDouble &cuda) {
    Life life;
    std::vector<Handle<heddle_memory>> taken;
    try {
      is_bound ? UseBound(*session, machine.get(), taken) : UsePlainly(*session);
      if (config.trace) session->Trace();
      life.has_fallen_back =
          testing::Value(session->Notice(), testing::ContainsRegex("CUDA refused|host memory"));
      life.teardown_start = cuda.call_count();
    } catch (const Failure &failure) {
      life.failure = failure;
    }
    session->DestroyExec();
    return life;
  }

  // A split tries other sizes, and nothing can be done where putting the caller's context back or
  // releasing something fails.
  bool MayGoUnreported(size_t index) const {
    static const auto kMayPass =
        testing::ContainsRegex("SetCurrent|Destroy|Free|Unload|SplitByCount");
    return index >= rehearsal.teardown_start || testing::Value(calls[index], kMayPass);
  }

  void FailEachCall() {
    for (size_t index : chosen) {
      if (HasFailure()) return;
      SCOPED_TRACE("call " + std::to_string(index) + ", " + calls[index]);
      CudaDouble cuda(ThreeGpus());
      cuda.FailCall(index, cudaErrorUnknown);
      Life life = Live(cuda);
      ExpectClean(cuda);
      if (!life.failure) {
        EXPECT_TRUE(life.has_fallen_back || MayGoUnreported(index));
      } else if (calls[index] != "cudaDriverGetVersion") {
        EXPECT_EQ(life.failure->status, HEDDLE_DEVICE);
        // A callback is given only the status.
        EXPECT_THAT(
            life.failure->what(),
            testing::AnyOf(HasSubstr(cudaGetErrorString(cudaErrorUnknown)), testing::StrEq("")));
        EXPECT_EQ(cuda.table().cudaGetLastError(), cudaSuccess);
      }
    }
  }

  void PoisonFromEachCall(size_t stride) {
    size_t turn = 0;
    for (size_t index : chosen) {
      if (turn++ % stride || index + 8 >= rehearsal.teardown_start) continue;
      SCOPED_TRACE("from call " + std::to_string(index) + ", " + calls[index]);
      CudaDouble cuda(ThreeGpus());
      cuda.BeforeEachCall([&](std::string_view) {
        if (cuda.call_count() == index) cuda.Poison(cudaErrorIllegalAddress);
      });
      Life life = Live(cuda);
      ASSERT_EQ(life.failure ? life.failure->status : HEDDLE_OK, HEDDLE_FAULT);
      ExpectClean(cuda);
    }
  }

  Config config = OnGpus(GetParam());
  Handle<heddle_machine> machine{nullptr, heddle_machine_destroy};
  std::optional<Session> session;
  bool is_bound = false;
  Life rehearsal;
  std::vector<std::string> calls;
  std::set<size_t> chosen;  // Of those, to fail.
};

TEST_P(Failures, OfEachCallAreReportedAndLeakNothing) {
  Rehearse("0,1,2");
  FailEachCall();
}

TEST_P(Failures, OfEachCallOnASplitGpuAreReportedAndLeakNothing) {
  Rehearse("split:3");
  FailEachCall();
}

TEST_P(Failures, OfEachCallWithBindingsAreReportedAndLeakNothing) {
  Rehearse("0,1,2", true);
  FailEachCall();
}

// Tracing makes the most calls where the capture is whole.
using FailuresWhileTracing = Failures;
INSTANTIATE_TEST_SUITE_P(Capture, FailuresWhileTracing, testing::Values(HEDDLE_CAPTURE_WHOLE));

TEST_P(FailuresWhileTracing, OfEachCallAreReportedAndLeakNothing) {
  config.trace = {sizeof(heddle_trace_options), 1, 100};
  Rehearse("0,1,2");
  FailEachCall();
}

TEST_P(Failures, ThatPoisonTheContextAreFatalAndLeakNothing) {
  Rehearse("0,1,2");
  PoisonFromEachCall(3);
  config.settings.clear();
  Rehearse("0,1,2", true);
  PoisonFromEachCall(5);
}

// Under AddressSanitizer, every request to an arena is an allocation.
TEST_P(Failures, OfEachAllocationAreReportedAndLeakNothing) {
  Rehearse("0,1,2", true);
  uint64_t failures = 0;
  for (uint64_t countdown = 1, made = 1; made >= countdown - 1 && !HasFailure(); countdown++) {
    SCOPED_TRACE("allocation " + std::to_string(countdown));
    CudaDouble cuda(ThreeGpus());
    uint64_t before = AllocationCount();
    FailAllocation(countdown);
    Life life = Live(cuda);
    FailAllocation(0);
    made = AllocationCount() - before;
    failures += life.failure.has_value();
    EXPECT_EQ(life.failure ? life.failure->status : HEDDLE_NO_MEMORY, HEDDLE_NO_MEMORY);
    ExpectClean(cuda);
  }
  EXPECT_GT(failures, 10U);
}

TEST(Discovering, SurvivesTheFailureOfEachCall) {
  for (const char *devices : {"0,1,2", "split:3"}) {
    for (size_t index = 0, made = 1; index < made; index++) {
      CudaDouble cuda(ThreeGpus());
      cuda.FailCall(index, cudaErrorUnknown);
      heddle_machine *machine;
      heddle_status status = heddle_machine_open(devices, nullptr, &machine, nullptr);
      heddle_machine_destroy(machine);
      made = std::max(made, cuda.call_count() + (status != HEDDLE_OK));
      bool has_no_driver =
          index < cuda.call_count() && cuda.calls()[index] == "cudaDriverGetVersion";
      EXPECT_THAT(status,
                  testing::AnyOf(HEDDLE_OK, has_no_driver ? HEDDLE_UNAVAILABLE : HEDDLE_DEVICE));
      ExpectClean(cuda);
    }
  }
}

TEST_P(Failures, ToAllocateNameTheDevice) {
  CudaDouble cuda(ThreeGpus());
  session.emplace(R"(
heddle: 1
outputs: {y: "u32[1048576]"}
nodes: [{map: y = 1, device: 1}]
)",
                  config);
  void *hog = nullptr;
  ASSERT_EQ(cuda.table().cudaSetDevice(1), cudaSuccess);
  ASSERT_EQ(cuda.table().cudaMalloc(&hog, Gpu().memory_bytes - (1 << 20)), cudaSuccess);
  Failure failure = FailureOf([&] { session->exec(); });
  EXPECT_EQ(failure.status, HEDDLE_NO_MEMORY);
  EXPECT_THAT(failure.what(), HasSubstr("device 1"));
  EXPECT_EQ(cuda.table().cudaFree(hog), cudaSuccess);
  ExpectClean(cuda);
}

INSTANTIATE_TEST_SUITE_P(Capture, Failures, testing::ValuesIn(kCaptures),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
