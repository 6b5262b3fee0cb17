// Runs a graph in several slots, with bindings that change at random, against its interpreter.
#ifndef TESTS_SUPPORT_BOUND_RUN_H
#define TESTS_SUPPORT_BOUND_RUN_H

#include "tests/support/random_graph.h"

namespace test {

struct Model {
  std::string yaml;  // Its buffers hold u32, and it has a scalar `gain`.
  RandomGraph::Memory *memory;
  std::function<void()> replay;  // Empty where the devices run no kernels: nothing is compared.
};

// The seed chooses the slots and the buffers that are in place or shared. Buffers are bound to
// pinned, pageable and device memory, of which there is so little that replays which are in flight
// together often write what the next ones read.
void ExpectSameWhenBound(const Model &model, Config config, uint32_t seed);

}  // namespace test

#endif
