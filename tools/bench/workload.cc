#include "tools/bench/workload.h"

#include <algorithm>
#include <random>
#include <sstream>

extern "C" const char bench_kernels_text[];

Workload MakeWorkload(const std::string &pattern, const std::string &kernel, int width, int floats,
                      int task_count) {
  Workload workload = {pattern, kernel, width, floats, {}};
  std::mt19937 random(1);
  for (int t = 0; t < task_count; t++) {
    int step = t / width, lane = t % width;
    Task task = {
        (step + 1) % 2 * width + lane, {lane, lane, lane}, static_cast<float>(random() % 100)};
    if (pattern == "stencil") task.sources = {(lane + width - 1) % width, lane, (lane + 1) % width};
    for (int &source : task.sources)
      source =
          step % 2 * width + (pattern == "random" ? static_cast<int>(random() % width) : source);
    workload.tasks.push_back(task);
  }
  return workload;
}

static bool Conflict(const Task &a, const Task &b) {
  return a.target == b.target || std::count(a.sources.begin(), a.sources.end(), b.target) ||
         std::count(b.sources.begin(), b.sources.end(), a.target);
}

std::vector<std::vector<int>> TrueEdges(const Workload &workload) {
  int count = static_cast<int>(workload.tasks.size());
  std::vector<std::vector<int>> edges(count);
  std::vector<std::vector<bool>> follows(count, std::vector<bool>(count));
  for (int t = 0; t < count; t++) {
    for (int earlier = t - 1; earlier >= 0; earlier--) {
      if (follows[t][earlier] || !Conflict(workload.tasks[t], workload.tasks[earlier])) continue;
      edges[t].push_back(earlier);
      follows[t][earlier] = true;
      for (int i = 0; i < earlier; i++) follows[t][i] = follows[t][i] || follows[earlier][i];
    }
    std::reverse(edges[t].begin(), edges[t].end());
  }
  return edges;
}

std::string ToYaml(const Workload &workload) {
  std::ostringstream yaml;
  yaml << "heddle: 1\nstate:\n  rows: f32[" << workload.rows() << ", " << workload.floats << "]\n"
       << "kernels:\n  " << workload.kernel << ":\n"
       << "    args: [out f32 out, in f32 a, in f32 b, in f32 c, f32 bias]\n    code: |\n";
  std::istringstream code(bench_kernels_text);
  for (std::string line; std::getline(code, line);) yaml << "      " << line << "\n";
  yaml << "nodes:\n";
  for (const Task &task : workload.tasks) {
    yaml << "  - {kernel: " << workload.kernel << ", args: ['rows[" << task.target << "]', ";
    for (int source : task.sources) yaml << "'rows[" << source << "]', ";
    yaml << task.bias << "], grid: " << workload.blocks() << ", block: 256}\n";
  }
  return yaml.str();
}
