// Seeded random graphs, each with a plain interpreter that runs its nodes in file order. The
// interpreter shares nothing with the engine: it works on the generator's own model, not the YAML.
#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include <functional>

#include "tests/support/session.h"

namespace test {

using Values = std::vector<uint32_t>;

// How many seeds to try. HEDDLE_SEEDS=N makes it N times `count`; N may be a fraction.
uint32_t Scaled(uint32_t count);

struct RandomGraph {
  struct Buffer {
    std::string name;
    heddle_role role;
    std::vector<int> shape;
    Values initial, values;
    uint32_t home = HD_NONE;  // The place that its declaration names, if any.
  };
  struct Memory {
    std::vector<Buffer> buffers;
    uint32_t scalar = 0;    // Named `gain`.
    uint32_t position = 0;  // Named `pos`.
  };
  using Action = std::function<void(Memory &)>;

  RandomGraph() = default;
  RandomGraph(uint32_t seed, int device_count);
  void Replay();

  // With the kernels' host functions, for cpu devices.
  static Config On(const std::string &devices);

  // Takes the kernels' code away, so that their host functions run beside GPUs too.
  void MakeKernelsExternal();

  std::string yaml;
  Memory memory;
  Action body;
  uint32_t position_count = 0;  // The range of `pos`, or 0 if there is no such scalar.
};

// How many replays come before each comparison.
constexpr int kReplayCounts[] = {0, 1, 3, 2};

// Runs several replays on both sides, changing the scalars, the inputs and the state between them,
// and expects the same outputs and state.
void ExpectSameResults(RandomGraph &graph, Session &session, uint32_t seed);

// The same, where `compare` judges each output and state buffer, and returns whether to go on.
void ReplayAndCompare(RandomGraph &graph, Session &session, uint32_t seed,
                      const std::function<bool(const RandomGraph::Buffer &)> &compare);

}  // namespace test

#endif
