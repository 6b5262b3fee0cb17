// An island is the vertices that data joins, found by union-find. They are then dealt out by the
// longest-processing-time rule.
#include "engine/base/heap.h"
#include "engine/passes/place/improve.h"

static uint32_t island_of(uint32_t *parents, uint32_t vertex) {
  while (parents[vertex] != vertex) vertex = parents[vertex] = parents[parents[vertex]];
  return vertex;
}

static uint32_t *find_islands(const hd_problem *problem, hd_arena *arena) {
  uint32_t *parents = HD_NEW_ARRAY(arena, uint32_t, problem->vertex_count);
  for (uint32_t v = 0; v < problem->vertex_count; v++) parents[v] = v;
  const hd_dag *dags[] = {&problem->dependences->dag, &problem->dependences->carried};
  for (size_t i = 0; i < HD_COUNT(dags); i++) {
    for (uint32_t v = 0; v < problem->vertex_count; v++) {
      HD_FOR_IN(edge, dags[i], v) {
        uint32_t other = island_of(parents, edge->from);
        if (edge->bytes) parents[island_of(parents, v)] = other;
      }
    }
  }
  return parents;
}

uint32_t *hd_deal_islands(const hd_problem *problem, hd_arena *arena) {
  size_t device_count = problem->program->device_count;
  uint32_t *parents = find_islands(problem, arena),
           *devices = hd_new_ids(arena, problem->vertex_count);
  double *work_ns = HD_NEW_ARRAY(arena, double, (device_count * problem->vertex_count));
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    for (uint32_t d = 0; d < device_count; d++)
      work_ns[island_of(parents, v) * device_count + d] +=
          problem->rounds[v] * hd_problem_cost(problem, v, d).busy_ns;
  hd_heap longest = {0};
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    if (work_ns[v * device_count] > 0) hd_heap_push(&longest, -work_ns[v * device_count], v, arena);
  if (longest.count < 2) return NULL;
  double ends_ns[HD_MAX_DEVICES] = {0};
  while (longest.count) {
    uint32_t island = hd_heap_pop(&longest), best = 0;
    const double *own_ns = work_ns + island * device_count;
    for (uint32_t d = 1; d < device_count; d++)
      if (ends_ns[d] + own_ns[d] < ends_ns[best] + own_ns[best]) best = d;
    ends_ns[best] += own_ns[best];
    devices[island] = best;
  }
  uint32_t *dealt = HD_NEW_ARRAY(arena, uint32_t, problem->vertex_count);
  for (uint32_t v = 0; v < problem->vertex_count; v++)
    dealt[v] = hd_problem_pin(problem, v) == HD_NONE ? devices[island_of(parents, v)]
                                                     : hd_problem_pin(problem, v);
  return dealt;
}
