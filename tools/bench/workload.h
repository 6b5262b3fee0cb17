// A DAG of launches of one kernel, over the rows of one array.
#ifndef TOOLS_BENCH_WORKLOAD_H
#define TOOLS_BENCH_WORKLOAD_H

#include <array>
#include <string>
#include <vector>

struct Task {
  int target;
  std::array<int, 3> sources;
  float bias;
};

struct Workload {
  std::string name, kernel;
  int width;   // Tasks side by side.
  int floats;  // In a row.
  std::vector<Task> tasks;

  // Two layers, which the steps write in turn, as a real solver's do.
  int rows() const { return 2 * width; }
  int blocks() const { return floats / 1024; }
};

// `pattern` is chain, lanes, stencil or random.
Workload MakeWorkload(const std::string &pattern, const std::string &kernel, int width, int floats,
                      int task_count);

// For each task, the tasks that it must wait for, without any edge that others imply.
std::vector<std::vector<int>> TrueEdges(const Workload &workload);

std::string ToYaml(const Workload &workload);

#endif
