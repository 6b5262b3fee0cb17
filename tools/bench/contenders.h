// The ways to run a workload. A failure throws.
#ifndef TOOLS_BENCH_CONTENDERS_H
#define TOOLS_BENCH_CONTENDERS_H

#include <memory>

#include "tools/bench/workload.h"

class Contender {
 public:
  virtual ~Contender() = default;
  virtual void Write(const std::vector<float> &rows) = 0;
  virtual std::vector<float> Read() = 0;
  // Launches every task, and waits until all have ended.
  virtual void Replay() = 0;
};

std::unique_ptr<Contender> WithHeddle(const Workload &workload);
// Task t goes on stream t % stream_count, with events for the edges between streams.
std::unique_ptr<Contender> WithStreams(const Workload &workload, int stream_count);
std::unique_ptr<Contender> WithHandBuiltGraph(const Workload &workload);

std::string GpuName();

#endif
