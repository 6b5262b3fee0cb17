// Machines whose GPUs are busy, unlike, faulty or short of a feature.
#include <future>

#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr uint64_t kGib = uint64_t{1} << 30;

std::vector<uint32_t> DevicesOfLaunches(const Session &session) {
  std::vector<uint32_t> devices;
  const hd_plan &plan = session.plan();
  for (uint32_t s = 0; s < plan.steps.count; s++)
    if (plan.steps.items[s].launch || plan.steps.items[s].map)
      devices.push_back(plan.steps.items[s].device);
  EXPECT_FALSE(devices.empty());
  return devices;
}

const char kTenGib[] = "heddle: 1\noutputs: {y: 'u8[10 << 30]'}\nnodes: [map: y = 1]";

TEST(FreeMemory, DecidesWhereWorkGoes) {
  for (auto [has_nvml, is_mig] : {std::pair{true, false}, {false, false}, {true, true}}) {
    Hardware hardware = Hardware::Switched(2);
    hardware.has_nvml = has_nvml;
    hardware.gpus[0].is_mig = is_mig;
    hardware.gpus[0].taken_bytes = 75 * kGib;
    CudaDouble cuda(hardware);
    EXPECT_THAT(DevicesOfLaunches(Session(kTenGib, OnGpus())), Each(1));
    ExpectClean(cuda);
  }
}

TEST(FreeMemory, IsPlannedForLessAReserve) {
  Hardware hardware(1);
  hardware.gpus[0].taken_bytes = 70 * kGib - kGib / 2;
  CudaDouble cuda(hardware);
  EXPECT_THAT(FailureOf([] { Session(kTenGib, OnGpus()); }).what(),
              testing::ContainsRegex("needs 10.* GiB and has 9.5.* GiB free"));
}

TEST(FreeMemory, NeedNotHoldWhatTheCallerBindsInPlace) {
  Hardware hardware(1);
  hardware.gpus[0].taken_bytes = 75 * kGib;
  CudaDouble cuda(hardware);
  Config config = OnGpus();
  config.buffer_flags = {{"y", HEDDLE_BUFFER_IN_PLACE}};
  EXPECT_THAT(DevicesOfLaunches(Session(kTenGib, config)), Each(0));
}

// Eight long launches, which would be spread over all the GPUs that can run them.
std::string Launches(const std::string &code, const std::string &more = "") {
  return "heddle: 1\noutputs: {y: 'f32[8, 64]'}\nkernels:\n  k: {args: [out f32 y], " + code +
         "}\nnodes:\n  - for: i in range(8)\n    nodes: [{kernel: k, args: ['y[i]'], grid: 2, "
         "block: 32, "
         "cost: 1ms" +
         more + "}]\n";
}

const char kAny[] = "code: '__global__ void k(float *y) { y[32 * blockIdx.x + threadIdx.x] = 1; }'";
const char kNewOnly[] =
    "code: '__global__ void k(float *y) { static_assert(__CUDA_ARCH__ >= 900, \"too old\");"
    " y[32 * blockIdx.x + threadIdx.x] = 1; }'";

class MixedGpus : public testing::Test {
 protected:
  void SetUp() override {
    if (!HasCompiler()) GTEST_SKIP() << "no NVRTC";
    hardware.gpus[0].arch = hardware.gpus[2].arch = 80;
  }

  std::set<uint32_t> Used(const std::string &yaml) {
    ExpectCleanRun(hardware, yaml, OnGpus());
    CudaDouble cuda(hardware);
    std::vector<uint32_t> devices = DevicesOfLaunches(Session(yaml, OnGpus()));
    return {devices.begin(), devices.end()};
  }

  Hardware hardware = Hardware::Switched(4);
};

TEST_F(MixedGpus, AllRunAKernelThatCompilesForAll) { EXPECT_EQ(Used(Launches(kAny)).size(), 4); }

TEST_F(MixedGpus, RunAKernelOnlyWhereItCompiles) {
  EXPECT_EQ(Used(Launches(kNewOnly)), (std::set<uint32_t>{1, 3}));
}

TEST_F(MixedGpus, RunClustersOnlyWhereThereAreAny) {
  EXPECT_EQ(Used(Launches(kAny, ", cluster: 2")), (std::set<uint32_t>{1, 3}));
}

TEST_F(MixedGpus, RefuseClustersWhereNoneHasAny) {
  hardware.gpus[1].arch = hardware.gpus[3].arch = 89;
  CudaDouble cuda(hardware);
  EXPECT_THAT(FailureOf([] { Session(Launches(kAny, ", cluster: 2"), OnGpus()).exec(); }).what(),
              HasSubstr("need sm_90"));
}

TEST_F(MixedGpus, RefuseAPinToOneThatCannotRunTheKernel) {
  CudaDouble cuda(hardware);
  EXPECT_THAT(
      FailureOf([] { Session(Launches(kNewOnly, ", device: 2"), OnGpus()); }).what(),
      testing::AllOf(HasSubstr("pinned to device 2, which is sm_80"), HasSubstr("too old")));
}

// Device 0 waits for device 1, whose kernel faults.
class FarFault : public testing::TestWithParam<heddle_capture> {
 protected:
  void Start(const std::string &last_node = "{map: y = t, device: 0}") {
    Config config = OnGpus(GetParam());
    config.as_written = true;
    session = std::make_unique<Session>(
        "heddle: 1\noutputs: {y: i32}\ntemps: {t: i32}\nnodes: [{map: t = 1, device: 1}, " +
            last_node + "]",
        config);
    session->exec();
    first = cuda.history().size();
  }

  void Fault() {
    cuda.FaultAt(cuda.history().Select(Op::kKernel, first).at(0), cudaErrorIllegalAddress);
  }

  void TearDown() override {
    session.reset();
    EXPECT_THAT(cuda.violations(), testing::IsEmpty());
  }

  CudaDouble cuda{Hardware::Switched(2)};
  std::unique_ptr<Session> session;
  OpId first = 0;
};

TEST_P(FarFault, EndsAWait) {
  Start();
  heddle_ticket ticket = session->Launch();
  Fault();
  EXPECT_EQ(FailureOf([&] { session->Wait(ticket); }).status, HEDDLE_FAULT);
}

TEST_P(FarFault, IsToldToACallback) {
  Start();
  heddle_ticket ticket = session->Launch();
  Fault();
  std::promise<heddle_status> told;
  auto tell = [](heddle_ticket, heddle_status status, void *user) {
    static_cast<std::promise<heddle_status> *>(user)->set_value(status);
  };
  ASSERT_EQ(heddle_on_finish(session->exec(), ticket, tell, &told, nullptr), HEDDLE_OK);
  EXPECT_EQ(told.get_future().get(), HEDDLE_FAULT);
  session.reset();
}

TEST_P(FarFault, EndsTheWaitForACondition) {
  Start("{map: y = 0, device: 0}, {if: t, device: 0, nodes: [{map: y = 1, device: 1}]}");
  bool has_faulted = false;
  cuda.BeforeEachCall([&](std::string_view call) {
    if (call == "cudaStreamQuery" && !std::exchange(has_faulted, true)) Fault();
  });
  EXPECT_EQ(FailureOf([&] { session->Replay(); }).status, HEDDLE_FAULT);
  cuda.BeforeEachCall(nullptr);
}

INSTANTIATE_TEST_SUITE_P(Capture, FarFault, testing::ValuesIn(kCaptures),
                         testing::PrintToStringParamName());

TEST(StreamWrites, ThatTheDriverLacksAreMadeAnotherWay) {
  for (auto support : {Hardware::kNotSupported, Hardware::kMissing}) {
    Hardware hardware(1);
    hardware.stream_writes = support;
    CudaDouble cuda(hardware);
    static std::vector<int64_t> seen;
    seen.clear();
    Config config = OnGpus();
    config.trace.emplace().size = sizeof(heddle_trace_options);
    config.host_functions["note"] = [](const heddle_host_call *call) {
      seen.push_back(Arg<int64_t>(call, 0));
      return 0;
    };
    {
      Session session(R"(heddle: 1
scalars: {n: i64}
outputs: {y: i32}
kernels: {note: {args: [i64 n, out i32 y]}}
nodes: [{kernel: note, args: [n, y]}]
)",
                      config);
      for (int64_t n : {int64_t{5} << 40, int64_t{-7}}) {
        session.Set("n", n);
        session.Launch();
      }
      session.Read<int32_t>("y");
    }
    EXPECT_THAT(seen, testing::ElementsAre(int64_t{5} << 40, -7));
    ExpectClean(cuda);
  }
}

}  // namespace
}  // namespace test
