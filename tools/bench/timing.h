// Times contenders against each other, fairly.
#ifndef TOOLS_BENCH_TIMING_H
#define TOOLS_BENCH_TIMING_H

#include <functional>
#include <vector>

// Launches its work, and waits until all of it has ended.
using Replay = std::function<void()>;

double NowMicroseconds();
double Median(std::vector<double> values);

// The time of each on the host's clock. They take turns, so that a drifting GPU clock treats them
// alike. A turn is one replay that is not timed, which brings the contender's memory back into the
// cache, and then at least three that are, for at least 2 ms.
std::vector<double> MedianMicroseconds(const std::vector<Replay> &contenders, int turns);

// The index of the fastest in a single turn.
size_t Fastest(const std::vector<Replay> &contenders);

#endif
