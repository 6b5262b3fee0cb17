// The programs of programs/ as their authors would launch them: the same kernels, compiled by nvcc,
// in CUDA graphs. A failure throws.
#ifndef TOOLS_BENCH_PROGRAMS_BY_HAND_H
#define TOOLS_BENCH_PROGRAMS_BY_HAND_H

#include <array>
#include <cstdint>
#include <map>

#include "tools/bench/gpu.h"
#include "tools/bench/timing.h"

// With programmatic dependent launch, a kernel waits for its predecessors before it does anything.
// This is when it lets its successors start. kNever is the plain kernel, with plain dependencies.
enum Trigger { kNever, kAtOnce, kAfterWait, kAtExit, kTriggerCount };

struct Launch {
  std::array<void *, kTriggerCount> functions;
  dim3 grid, block;
  std::vector<uint64_t> arguments;  // Each in the first bytes of its word.
};

// Launches that are independent of each other, and depend on all those of the stage before.
using Stage = std::vector<Launch>;
using Params = std::map<std::string, int>;
using Arrays = std::map<std::string, void *>;  // By the names of the graph's buffers.

struct Program {
  std::string name;  // Also that of its files.
  Params small, large;
  std::vector<Stage> (*stages)(const Params &, const Arrays &);
  bool is_in_mean = true;
};

const std::vector<Program> &Programs();

// With `is_line`, each launch depends on the one before it, even within a stage.
Replay GraphOf(const std::vector<Stage> &stages, Trigger trigger, bool is_line);

#endif
