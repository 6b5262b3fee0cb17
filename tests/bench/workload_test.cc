// The benchmark is fair only if its baselines are given the very order that Heddle must keep.
#include "tools/bench/workload.h"

#include <bitset>

#include "tests/support/session.h"

extern "C" const char bench_kernels_text[];

namespace {

// For each task, all that come before it.
using Order = std::vector<std::bitset<1100>>;

Order OrderOf(const Edges &edges) {
  Order order(edges.size());
  for (size_t t = 0; t < edges.size(); t++)
    for (int source : edges[t]) (order[t] |= order[source]).set(source);
  return order;
}

Order OrderOf(const hd_plan &plan) {
  Order by_step(plan.steps.count), order(plan.program->tasks.count);
  for (uint32_t s = 0; s < plan.steps.count; s++) {
    const hd_step &step = plan.steps.items[s];
    for (uint32_t i = 0; i < step.preds.count; i++) by_step[s] |= by_step[step.preds.items[i]];
    if (step.kind != HD_STEP_KERNEL) continue;
    order[step.tasks.items[0]] = by_step[s];
    by_step[s].set(step.tasks.items[0]);
  }
  return order;
}

Order OrderAsWritten(const std::string &yaml) {
  test::WriteFile("kernels.cu", bench_kernels_text);
  heddle_options options = {};
  options.size = sizeof options;
  options.as_written = 1;
  heddle_error *err;
  heddle_graph *graph;
  heddle_machine *machine;
  heddle_plan *plan;
  test::Check(heddle_graph_load(test::WriteFile("g.yaml", yaml).c_str(), &graph, &err), &err);
  test::Check(heddle_machine_open("cpu:1", nullptr, &machine, &err), &err);
  test::Check(heddle_compile(graph, machine, &options, &plan, &err), &err);
  Order order = OrderOf(*plan->compilation.plan);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
  heddle_graph_destroy(graph);
  return order;
}

TEST(Workload, TrueEdgesGiveTheOrderThatHeddleDerivesAndNoneIsImplied) {
  for (const char *pattern :
       {"lanes", "stencil", "butterfly", "forkjoin", "wavefront", "random", "mixed"}) {
    for (int width : {4, 16, 64}) {
      SCOPED_TRACE(std::string(pattern) + " " + std::to_string(width));
      Workload workload = MakeWorkload(pattern, width, 4096);
      Edges edges = TrueEdges(workload);
      Order order = OrderOf(edges);
      EXPECT_TRUE(order == OrderAsWritten(ToYaml(workload)));
      for (const std::vector<int> &sources : edges)
        for (int a : sources)
          for (int b : sources) ASSERT_FALSE(order[a][b]);
    }
  }
}

}  // namespace
