#include "engine/passes/common/dag.h"

// A stable counting sort by one end. Returns where each vertex's edges start.
static uint32_t *sort_edges(const hd_edge *edges, uint32_t count, uint32_t vertex_count,
                            bool by_target, hd_edge *sorted, hd_arena *arena) {
  uint32_t *starts = HD_NEW_ARRAY(arena, uint32_t, (size_t)vertex_count + 2);
  for (uint32_t i = 0; i < count; i++) starts[(by_target ? edges[i].to : edges[i].from) + 2]++;
  for (uint32_t v = 2; v < vertex_count + 2; v++) starts[v] += starts[v - 1];
  for (uint32_t i = 0; i < count; i++)
    sorted[starts[(by_target ? edges[i].to : edges[i].from) + 1]++] = edges[i];
  return starts;
}

hd_dag hd_dag_build(uint32_t vertex_count, const hd_edges *edges, hd_arena *arena) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_edge *by_source = HD_NEW_ARRAY(scratch, hd_edge, edges->count);
  hd_edge *by_both = HD_NEW_ARRAY(scratch, hd_edge, edges->count);
  sort_edges(edges->items, edges->count, vertex_count, false, by_source, scratch);
  sort_edges(by_source, edges->count, vertex_count, true, by_both, scratch);
  uint32_t count = 0;
  for (uint32_t i = 0; i < edges->count; i++) {
    if (count && by_both[count - 1].from == by_both[i].from &&
        by_both[count - 1].to == by_both[i].to)
      by_both[count - 1].bytes += by_both[i].bytes;
    else
      by_both[count++] = by_both[i];
  }
  hd_edge *in = HD_NEW_ARRAY(arena, hd_edge, count), *out = HD_NEW_ARRAY(arena, hd_edge, count);
  hd_dag dag = {.vertex_count = vertex_count, .in = in, .out = out};
  dag.in_starts = sort_edges(by_both, count, vertex_count, true, in, arena);
  dag.out_starts = sort_edges(by_both, count, vertex_count, false, out, arena);
  hd_arena_clear(scratch);
  return dag;
}
