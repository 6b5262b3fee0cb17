// Peer access, and the ways round where there is none or it does not work.
#include <numeric>
#include <sstream>

#include "tests/support/exercise.h"

namespace test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSubsetOf;
using testing::Not;
using Path = std::pair<int, int>;

// Device 0 has a row for each target, which copies it to a row of `y`.
std::string Scatter(const std::vector<int> &targets, int row_length) {
  std::string type =
      "\"u32[" + std::to_string(targets.size()) + ", " + std::to_string(row_length) + "]\"";
  std::ostringstream yaml;
  yaml << "heddle: 1\ninputs: {x: {type: " << type << ", device: 0}}\noutputs: {y: " << type
       << "}\nnodes:\n";
  for (size_t i = 0; i < targets.size(); i++)
    yaml << "  - {copy: {from: \"x[" << i << "]\", to: \"y[" << i << "]\"}, device: " << targets[i]
         << "}\n";
  return yaml.str();
}

struct Delivery {
  std::string notice;
  std::set<Path> paths;  // Of the replays' copies.
};

class Peers : public testing::TestWithParam<heddle_capture> {
 protected:
  // Expects the data to arrive in each of two replays.
  Delivery Deliver(CudaDouble &cuda, const std::vector<int> &targets, int row_length = 1024) {
    Config config = OnGpus(GetParam());
    config.as_written = true;  // Small copies would be kernels, which the double does not run.
    config.topology = topology;
    Session session(Scatter(targets, row_length), config);
    Delivery delivery = {session.Notice(), {}};
    History &history = cuda.history();
    std::vector<uint32_t> data(targets.size() * row_length);
    for (uint32_t first : {1, 1000}) {
      std::iota(data.begin(), data.end(), first);
      session.Write("x", data);
      OpId start = history.size();
      session.Replay();
      for (OpId id : history.Select(Op::kCopy, start))
        delivery.paths.insert({history[id].from_gpu, history[id].to_gpu});
      EXPECT_TRUE(session.Read<uint32_t>("y") == data);
    }
    EXPECT_THAT(history.Races(), IsEmpty());
    EXPECT_EQ(cuda.table().cudaGetLastError(), cudaSuccess);
    return delivery;
  }

  std::string topology;
};

TEST_P(Peers, AccessIsEnabledOnlyForThePairsThatAreUsed) {
  CudaDouble cuda(Hardware::OneRoot(16));
  Delivery delivery = Deliver(cuda, {3, 9});
  EXPECT_EQ(delivery.notice, "");
  EXPECT_THAT(delivery.paths, Contains(Path(0, 3)));
  EXPECT_THAT(cuda.enabled_peers(), Contains(Path(0, 9)));
  EXPECT_THAT(cuda.enabled_peers(), IsSubsetOf<Path>({{0, 3}, {3, 0}, {0, 9}, {9, 0}}));
  ExpectClean(cuda);
}

TEST_P(Peers, AccessThatIsAlreadyEnabledIsUsed) {
  CudaDouble cuda(Hardware::OneRoot(2));
  ASSERT_EQ(cuda.table().cudaDeviceEnablePeerAccess(1, 0), cudaSuccess);
  Delivery delivery = Deliver(cuda, {1});
  EXPECT_EQ(delivery.notice, "");
  EXPECT_THAT(delivery.paths, Contains(Path(0, 1)));
  ExpectClean(cuda);
}

TEST_P(Peers, BeyondTheLimitOfEightDataGoesAnotherWay) {
  CudaDouble cuda(Hardware::OneRoot(16));
  std::vector<int> targets(15);
  std::iota(targets.begin(), targets.end(), 1);
  Delivery delivery = Deliver(cuda, targets);
  for (const auto &[from, to] : delivery.paths)
    EXPECT_TRUE(from == to || from == kHost || to == kHost ||
                cuda.enabled_peers().count({from, to}))
        << from << " to " << to;
  ExpectClean(cuda);
}

TEST_P(Peers, ThatTheCallerHasUsedUpAreReported) {
  CudaDouble cuda(Hardware::OneRoot(10));
  for (int peer = 2; peer < 10; peer++)
    ASSERT_EQ(cuda.table().cudaDeviceEnablePeerAccess(peer, 0), cudaSuccess);
  Delivery delivery = Deliver(cuda, {1});
  EXPECT_THAT(delivery.notice, HasSubstr("too many peers"));
  EXPECT_THAT(delivery.paths, Not(Contains(Path(0, 1))));
  ExpectClean(cuda);
}

TEST_P(Peers, ThatLoseDataAreAvoidedAndReported) {
  Hardware hardware = Hardware::OneRoot(3);
  hardware.pair(0, 2).loses_data = true;
  CudaDouble cuda(hardware);
  Delivery delivery = Deliver(cuda, {1, 2});
  EXPECT_THAT(delivery.notice, HasSubstr("0 and 2"));
  EXPECT_THAT(delivery.paths, Contains(Path(0, 1)));
  ExpectClean(cuda);
}

TEST_P(Peers, ThatFailTheirTrialHaveAccessTurnedOffAgain) {
  for (bool Pair::*fault : {&Pair::loses_data, &Pair::loses_stores}) {
    Hardware hardware = Hardware::OneRoot(3);
    hardware.pair(0, 2).*fault = true;
    CudaDouble cuda(hardware);
    Delivery delivery = Deliver(cuda, {1, 2});
    EXPECT_THAT(delivery.notice, HasSubstr("did not arrive"));
    EXPECT_THAT(delivery.paths, Not(Contains(Path(0, 2))));
    EXPECT_EQ(cuda.enabled_peers(), (std::set<Path>{{0, 1}, {1, 0}}));
    ExpectClean(cuda);
  }
}

TEST_P(Peers, ThatFailTheirTrialKeepTheAccessThatTheCallerGave) {
  Hardware hardware = Hardware::OneRoot(2);
  hardware.pair(0, 1).loses_data = true;
  CudaDouble cuda(hardware);
  ASSERT_EQ(cuda.table().cudaDeviceEnablePeerAccess(1, 0), cudaSuccess);
  Deliver(cuda, {1});
  EXPECT_EQ(cuda.enabled_peers(), (std::set<Path>{{0, 1}}));
}

TEST_P(Peers, WhoseAccessIsRefusedForAnyPassingCauseUseHostMemory) {
  for (cudaError_t code : {cudaErrorMapBufferObjectFailed, cudaErrorPeerAccessUnsupported,
                           cudaErrorMemoryAllocation, cudaErrorInvalidDevice}) {
    CudaDouble cuda(Hardware::OneRoot(2));
    cuda.FailNext("cudaDeviceEnablePeerAccess", code);
    Delivery delivery = Deliver(cuda, {1});
    EXPECT_THAT(delivery.notice, HasSubstr(cudaGetErrorString(code)));
    EXPECT_THAT(delivery.paths, Contains(Path(kHost, 1)));
    EXPECT_THAT(cuda.enabled_peers(), IsEmpty());
    ExpectClean(cuda);
  }
}

TEST_P(Peers, WhoseAccessMeetsAStickyErrorFail) {
  CudaDouble cuda(Hardware::OneRoot(2));
  cuda.FailNext("cudaDeviceEnablePeerAccess", cudaErrorIllegalAddress);
  EXPECT_EQ(FailureOf([&] { Deliver(cuda, {1}); }).status, HEDDLE_FAULT);
}

TEST_P(Peers, AcrossHostBridgesUseHostMemoryWhereThatIsFaster) {
  auto paths = [&](const std::string &link, int row_length) {
    CudaDouble cuda(Hardware::OneRoot(2));
    topology = WriteFile(
        "m.yaml", "heddle_machine: 1\ndevices: [{}, {}]\nlinks: [{between: [0, 1], " + link + "}]");
    return Deliver(cuda, {1}, row_length).paths;
  };
  EXPECT_THAT(paths("kind: SYS, bandwidth: 2GB/s", 1 << 20), Not(Contains(Path(0, 1))));
  EXPECT_THAT(paths("kind: SYS, bandwidth: 2GB/s", 1 << 10), Contains(Path(0, 1)));
  EXPECT_THAT(paths("kind: SYS, bandwidth: 24GB/s", 1 << 20), Contains(Path(0, 1)));
  EXPECT_THAT(paths("kind: PIX, bandwidth: 2GB/s", 1 << 20), Contains(Path(0, 1)));
}

TEST_P(Peers, WithoutAccessStageDataOnTheNumaNodeOfAGpuThatUsesIt) {
  Hardware hardware(4);
  hardware.gpus[2].numa = hardware.gpus[3].numa = 1;
  CudaDouble cuda(hardware);
  Config config = OnGpus(GetParam());
  config.as_written = true;
  Session(R"(heddle: 1
state: {a: "u32[100000]", b: "u32[200000]"}
outputs: {x: "u32[100000]", y: "u32[200000]"}
nodes:
  - {map: a = a + 1, device: 0}
  - {map: x = a, device: 1}
  - {map: b = b + 1, device: 2}
  - {map: y = b, device: 3}
)",
          config)
      .Replay();
  size_t bytes[2] = {};
  for (const auto &[numa, size] : cuda.pinned()) bytes[numa] += size;
  EXPECT_EQ(bytes[0] / 400000, 1);
  EXPECT_EQ(bytes[1] / 400000, 2);
  ExpectClean(cuda);
}

TEST_P(Peers, ThatAllLoseDataLeaveHostMemory) {
  Hardware hardware = Hardware::Switched(4);
  hardware.ForEachPair([](int, int, Pair &pair) { pair.loses_data = true; });
  CudaDouble cuda(hardware);
  Delivery delivery = Deliver(cuda, {1, 2, 3});
  EXPECT_THAT(delivery.notice, HasSubstr("host memory"));
  EXPECT_THAT(delivery.paths, Contains(Path(kHost, 3)));
  ExpectClean(cuda);
}

TEST_P(Peers, WithoutAccessLargeDataGoesThroughHostMemory) {
  CudaDouble cuda(Hardware(2));
  Delivery delivery = Deliver(cuda, {1}, 3 << 20);
  EXPECT_EQ(delivery.notice, "");
  EXPECT_THAT(delivery.paths, IsSubsetOf<Path>({{0, kHost}, {kHost, 1}, {1, 1}}));
  ExpectClean(cuda);
}

TEST_P(Peers, OnACubeMeshLargeDataIsRelayedOverNvlink) {
  Hardware hardware = Hardware::CubeMesh();
  CudaDouble cuda(hardware);
  for (const auto &[from, to] : Deliver(cuda, {5}, 1 << 20).paths)
    EXPECT_TRUE(from != kHost && to != kHost && (from == to || hardware.pair(from, to).nvlinks))
        << from << " to " << to;
  ExpectClean(cuda);
}

TEST_P(Peers, EachKindOfMemoryIsUsedWithinTheRules) {
  Hardware lossy = Hardware::OneRoot(3);
  lossy.pair(0, 1).loses_data = true;
  for (std::string memory : {"host", "mapped", "managed", "peer, device: 0"}) {
    SCOPED_TRACE(memory);
    std::string yaml =
        "heddle: 1\nstate: {s: {type: \"u32[64]\", init: 1, memory: " + memory + R"(}}
outputs: {y: "u32[3, 64]"}
nodes:
  - for: p in range(3)
    device: p
    nodes: [{map: "y[p] = s + 1"}, {map: "s = 2 * y[p]"}]
)";
    for (const Hardware &hardware : {Hardware::Switched(3), Hardware(3), lossy})
      ExpectCleanRun(hardware, yaml, OnGpus(GetParam()));
  }
}

INSTANTIATE_TEST_SUITE_P(Capture, Peers, testing::ValuesIn(kCaptures),
                         testing::PrintToStringParamName());

TEST(Planning, ForCpuDevicesNeverStartsTheDriver) {
  CudaDouble cuda(Hardware::OneRoot(16));
  Session(Scatter({1}, 8), "cpu:2").Render("text");
  EXPECT_THAT(cuda.calls(), IsEmpty());
}

TEST(Planning, ToCheckAGraphNeverStartsTheDriver) {
  CudaDouble cuda(Hardware::OneRoot(16));
  std::string yaml = Scatter({1, 15}, 8);
  heddle_graph *graph;
  ASSERT_EQ(heddle_graph_parse(yaml.data(), yaml.size(), nullptr, &graph, nullptr), HEDDLE_OK);
  for (const char *devices : {"auto", "split:16"})
    EXPECT_EQ(heddle_check(graph, devices, nullptr, nullptr, nullptr), HEDDLE_OK);
  heddle_graph_destroy(graph);
  EXPECT_THAT(cuda.calls(), IsEmpty());
}

TEST(Planning, ForGpusOnlyAsksAboutThem) {
  CudaDouble cuda(Hardware::OneRoot(16));
  Session(Scatter({1, 15}, 8), OnGpus()).Render("text");
  EXPECT_THAT(cuda.calls(), Each(testing::ContainsRegex("Get|CanAccessPeer")));
}

}  // namespace
}  // namespace test
