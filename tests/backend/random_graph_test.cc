#include "tests/support/random_graph.h"

namespace test {
namespace {

// HEDDLE_SEEDS=N runs N times as many graphs.
uint32_t Scaled(uint32_t count) {
  const char *factor = getenv("HEDDLE_SEEDS");
  return count * (factor ? std::stoi(factor) : 1);
}

void Compare(uint32_t seed, int device_count, const Config &config) {
  RandomGraph graph(seed, device_count);
  SCOPED_TRACE("seed " + std::to_string(seed) + " on " + config.devices);
  try {
    Session session(graph.yaml, config);
    ExpectSameResults(graph, session, seed);
  } catch (const Failure &failure) {
    FAIL() << failure.what() << graph.yaml;
  }
}

class RandomGraphs : public testing::TestWithParam<int> {};

TEST_P(RandomGraphs, EqualTheInterpreterOnCpuDevicesWithRandomDelays) {
  Config config = RandomGraph::On("cpu:" + std::to_string(GetParam()));
  for (uint32_t i = 0; i < Scaled(60) && !HasFailure(); i++) {
    config.stress_seed = i % 4 ? i : 0;
    Compare(i * 8 + GetParam(), GetParam(), config);
  }
}

TEST_P(RandomGraphs, EqualTheInterpreterOnTheGpu) {
  Config config;
  config.devices = GetParam() == 1 ? "0" : "split:" + std::to_string(GetParam());
  REQUIRE_DEVICES(config.devices);
  for (uint32_t i = 0; i < Scaled(12) && !HasFailure(); i++) {
    config.capture = i % 4 == 3 ? HEDDLE_CAPTURE_NONE : HEDDLE_CAPTURE_DEVICE;
    Compare(i * 8 + GetParam(), GetParam(), config);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, RandomGraphs, testing::Range(1, 9),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
