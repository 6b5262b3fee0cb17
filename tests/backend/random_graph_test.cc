#include "tests/support/random_graph.h"

#include <random>
#include <set>

#include "tests/support/bound_run.h"

namespace test {
namespace {

constexpr heddle_capture kCaptures[] = {HEDDLE_CAPTURE_DEVICE, HEDDLE_CAPTURE_WHOLE,
                                        HEDDLE_CAPTURE_DEVICE, HEDDLE_CAPTURE_NONE};

void Compare(uint32_t seed, int device_count, const Config &config) {
  RandomGraph graph(seed, device_count);
  SCOPED_TRACE("seed " + std::to_string(seed) + " on " + config.devices);
  try {
    Session session(graph.yaml, config);
    ExpectSameResults(graph, session, seed);
    // On a whole GPU, CUDA has no cause to refuse a conditional node.
    if (config.devices == "0") {
      EXPECT_EQ(session.Notice(), "") << graph.yaml;
    }
  } catch (const Failure &failure) {
    FAIL() << failure.what() << graph.yaml;
  }
}

// Returns the path of a machine file.
std::string RandomMachine(uint32_t seed, int device_count) {
  std::mt19937 random(seed);
  std::string devices, links;
  for (int a = 0; a < device_count; a++) {
    devices += "{speed: " + std::to_string(1 + random() % 2) + "}, ";
    for (int b = 0; b < a; b++)
      if (random() % 10 < seed % 4 * 3UL)
        links += "{between: [" + std::to_string(a) + ", " + std::to_string(b) +
                 "], bandwidth: " + (random() % 3 ? "50GB/s" : "1MB/s") + "}, ";
  }
  return WriteFile("machine.yaml",
                   "heddle_machine: 1\ndevices: [" + devices + "]\nlinks: [" + links + "]\n");
}

class RandomGraphs : public testing::TestWithParam<int> {};

TEST_P(RandomGraphs, EqualTheInterpreterOnCpuDevicesWithRandomDelays) {
  Config config = RandomGraph::On("cpu:" + std::to_string(GetParam()));
  for (uint32_t i = 0; i < Scaled(24) && !HasFailure(); i++) {
    config.stress_seed = i % 4 ? i : 0;
    Compare(i * 8 + GetParam(), GetParam(), config);
  }
}

TEST_P(RandomGraphs, EqualTheInterpreterOnCpuDevicesWithTheirOwnKernels) {
  if (!HasCompiler()) GTEST_SKIP() << "no NVRTC";
  Config config;
  config.devices = "cpu:" + std::to_string(GetParam());
  for (uint32_t i = 0; i < Scaled(12) && !HasFailure(); i++) {
    config.capture = kCaptures[i % 4];
    config.stress_seed = i % 2;
    Compare(i * 8 + GetParam(), GetParam(), config);
  }
}

// Memory shrinks until the graph is refused.
TEST(RandomGraphsInLittleMemory, EqualTheInterpreter) {
  uint32_t ordered_count = 0, count = Scaled(100);
  for (uint32_t seed = 0; seed < count && !HasFailure(); seed++) {
    int device_count = 1 + static_cast<int>(seed % 4);
    Config config = RandomGraph::On("cpu:" + std::to_string(device_count));
    config.stress_seed = seed + 1;
    for (int turn = 0; turn < 6; turn++) {
      RandomGraph graph(seed, device_count);
      try {
        Session session(graph.yaml, config);
        const hd_plan &plan = session.plan();
        config.memory_bytes = *std::max_element(plan.pool_bytes, plan.pool_bytes + HD_HOST) - 1;
        if (!plan.first_uses) continue;
        ordered_count++;
        ExpectSameResults(graph, session, seed);
      } catch (const Failure &failure) {
        ASSERT_THAT(failure.what(), testing::HasSubstr("does not fit")) << graph.yaml;
        break;
      }
    }
  }
  EXPECT_TRUE(ordered_count || count < 100);
}

TEST_P(RandomGraphs, EqualTheInterpreterOnTheGpu) {
  Config config;
  config.devices = GetParam() == 1 ? "0" : "split:" + std::to_string(GetParam());
  REQUIRE_DEVICES(config.devices);
  for (uint32_t i = 0; i < Scaled(12) && !HasFailure(); i++) {
    config.capture = kCaptures[i % 4];
    Compare(i * 8 + GetParam(), GetParam(), config);
  }
}

// Links of every kind, and none, at random: so data goes through relays and host memory too.
TEST_P(RandomGraphs, EqualTheInterpreterOnCpuDevicesWithAnyLinks) {
  Config config = RandomGraph::On("cpu");
  for (uint32_t i = 0; i < Scaled(8) && !HasFailure(); i++) {
    config.topology = RandomMachine(i, 2 * GetParam());
    config.stress_seed = i;
    Compare(1000 + i * 8 + GetParam(), 2 * GetParam(), config);
  }
}

TEST_P(RandomGraphs, EqualTheInterpreterOnTheGpuWithAnyLinks) {
  Config config;
  config.devices = "split:" + std::to_string(GetParam());
  REQUIRE_DEVICES(config.devices);
  for (uint32_t i = 0; i < Scaled(4) && !HasFailure(); i++) {
    config.topology = RandomMachine(i, GetParam());
    config.capture = i % 2 ? HEDDLE_CAPTURE_WHOLE : HEDDLE_CAPTURE_DEVICE;
    Compare(1000 + i * 8 + GetParam(), GetParam(), config);
  }
}

TEST_P(RandomGraphs, EqualTheInterpreterOnTheGpuWithHostFunctions) {
  Config config = RandomGraph::On("split:" + std::to_string(GetParam()));
  REQUIRE_DEVICES(config.devices);
  for (uint32_t i = 0; i < Scaled(3) && !HasFailure(); i++) {
    RandomGraph graph(2000 + i * 8 + GetParam(), GetParam());
    graph.MakeKernelsExternal();
    config.capture = static_cast<heddle_capture>(i % 3);
    SCOPED_TRACE("capture mode " + std::to_string(config.capture) + " of\n" + graph.yaml);
    Session session(graph.yaml, config);
    ExpectSameResults(graph, session, i);
  }
}

void CompareBound(uint32_t seed, int device_count, const Config &config) {
  RandomGraph graph(seed, device_count);
  ExpectSameWhenBound({graph.yaml, &graph.memory, [&] { graph.Replay(); }}, config, seed);
}

TEST_P(RandomGraphs, EqualTheInterpreterOnCpuDevicesInSlotsWithBindings) {
  Config config = RandomGraph::On("cpu:" + std::to_string(GetParam()));
  for (uint32_t i = 0; i < Scaled(4) && !HasFailure(); i++) {
    config.stress_seed = i;
    CompareBound(2000 + i * 8 + GetParam(), GetParam(), config);
  }
}

TEST_P(RandomGraphs, EqualTheInterpreterOnTheGpuInSlotsWithBindings) {
  Config config;
  config.devices = GetParam() == 1 ? "0" : "split:" + std::to_string(GetParam());
  REQUIRE_DEVICES(config.devices);
  for (uint32_t i = 0; i < Scaled(GetParam() == 1 ? 16 : 4) && !HasFailure(); i++) {
    config.capture = kCaptures[i % 4];
    CompareBound(2000 + i * 8 + GetParam(), GetParam(), config);
  }
}

TEST(TheGenerator, GivesLoopsAndBranchesOnOneDeviceAndAcrossSeveral) {
  std::set<std::pair<hd_block_kind, bool>> seen;
  for (uint32_t i = 0; i < 24 && seen.size() < 4; i++) {
    Session session(RandomGraph(i * 8 + 3, 3).yaml, RandomGraph::On("cpu:3"));
    const hd_plan &plan = session.plan();
    for (uint32_t b = 0; b < plan.block_count; b++)
      if (plan.program->blocks.items[b].kind == HD_BLOCK_CONDITIONAL)
        seen.insert(
            {plan.program->blocks.items[b + 1].kind, hd_block_only_device(&plan, b) != HD_NONE});
  }
  EXPECT_EQ(seen.size(), 4U);
}

INSTANTIATE_TEST_SUITE_P(Devices, RandomGraphs, testing::Range(1, 9),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
