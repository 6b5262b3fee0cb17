// Runs the same DAGs through Heddle, plain streams and a hand-built CUDA graph, checks that all
// give the same bits, and prints a table of their times.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>

#include "tools/bench/contenders.h"

namespace {

using Contenders = std::vector<std::unique_ptr<Contender>>;

enum { kHeddle, kGraph, kOneStream, kManyStreams };

void CheckAgreement(const Workload &workload, const Contenders &contenders) {
  std::mt19937 random(2);
  std::vector<float> start(static_cast<size_t>(workload.rows()) * workload.floats), first;
  for (float &value : start) value = static_cast<float>(random() % 1000);
  for (const auto &contender : contenders) {
    contender->Write(start);
    contender->Replay();
    contender->Replay();
    std::vector<float> result = contender->Read();
    if (first.empty()) first = result;
    if (result == start || memcmp(result.data(), first.data(), result.size() * sizeof(float)) != 0)
      throw std::runtime_error("the results of " + workload.name + " disagree");
  }
}

// The contenders take turns, so that a drifting clock treats them alike. Each turn starts with
// replays that are not timed, which bring the contender's memory back into the cache.
std::vector<double> MedianMicroseconds(const Contenders &contenders) {
  constexpr int kTurns = 7, kWarming = 2, kTimed = 9;
  std::vector<std::vector<double>> times(contenders.size());
  for (int turn = 0; turn < kTurns; turn++) {
    for (size_t c = 0; c < contenders.size(); c++) {
      for (int i = -kWarming; i < kTimed; i++) {
        auto start = std::chrono::steady_clock::now();
        contenders[c]->Replay();
        std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
        if (i >= 0) times[c].push_back(took.count());
      }
    }
  }
  std::vector<double> medians;
  for (std::vector<double> &own : times) {
    std::sort(own.begin(), own.end());
    medians.push_back(own[own.size() / 2]);
  }
  return medians;
}

void Compare(const Workload &workload) {
  Contenders contenders;
  contenders.push_back(WithHeddle(workload));
  contenders.push_back(WithHandBuiltGraph(workload));
  contenders.push_back(WithStreams(workload, 1));
  contenders.push_back(WithStreams(workload, workload.width));
  CheckAgreement(workload, contenders);
  std::vector<double> us = MedianMicroseconds(contenders);
  printf("| %s | %zu | %d | %d | %.0f | %.0f | %.0f | %.0f | %.2f | %.2f |\n",
         workload.name.c_str(), workload.tasks.size(), workload.width, workload.floats / 256,
         us[kOneStream], us[kManyStreams], us[kGraph], us[kHeddle], us[kHeddle] / us[kGraph],
         us[kOneStream] / us[kHeddle]);
  fflush(stdout);
}

}  // namespace

int main() {
  try {
    printf("%s; median microseconds a replay\n\n", GpuName().c_str());
    puts(
        "| DAG | Nodes | Width | KiB a node | One stream | A stream a lane | Hand-built graph | "
        "Heddle | "
        "Heddle / graph | One stream / Heddle |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (int floats : {1 << 10, 1 << 15, 1 << 20}) {
      Compare(MakeWorkload("chain", "blend", 1, floats, 1024));
      for (const char *pattern : {"stencil", "random"})
        for (int width : {4, 16, 64}) Compare(MakeWorkload(pattern, "blend", width, floats, 1024));
    }
    Compare(MakeWorkload("lanes", "churn", 5, 1024, 5));
  } catch (const std::exception &failure) {
    fprintf(stderr, "replay: %s\n", failure.what());
    return 1;
  }
}
