// Launches that fill a device are bound by its memory, so what counts is how much of their data is
// still in the second-level cache.
#include "engine/passes/rewrite/batching.h"

enum { FEWEST_LINES = 3 };

// Less than the card's figure: data may be held in both halves of a large cache.
uint64_t hd_cache_bytes(const hd_device *device) {
  return (uint64_t)device->sm_count * (device->arch >= 80 ? 256 << 10 : 64 << 10);
}

uint32_t hd_line_next(const hd_step_graph *graph, uint32_t vertex) {
  const hd_dag *dag = &graph->dag;
  if (!graph->vertices[vertex].is_heavy || hd_dag_out_count(dag, vertex) != 1) return HD_NONE;
  uint32_t next = dag->out[dag->out_starts[vertex]].to;
  const hd_vertex *v = &graph->vertices[next];
  return v->is_heavy && hd_dag_in_count(dag, next) == 1 && !v->step->waits.count ? next : HD_NONE;
}

static uint64_t footprint_bytes(const hd_step_graph *graph, const hd_command *step) {
  uint64_t bytes = 0;
  for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
    const hd_use *same = step->uses;
    while (same->address.allocation != use->address.allocation ||
           same->address.offset != use->address.offset)
      same++;
    if (same == use) bytes += hd_view_bytes(graph->program, &use->view);
  }
  return bytes;
}

uint32_t hd_lines_at_once(const hd_step_graph *graph, uint32_t head) {
  uint64_t most_bytes = 1;
  for (uint32_t v = head; v != HD_NONE; v = hd_line_next(graph, v))
    most_bytes = HD_MAX(most_bytes, footprint_bytes(graph, graph->vertices[v].step));
  return (uint32_t)HD_MIN(HD_MAX(hd_cache_bytes(graph->device) / most_bytes, FEWEST_LINES),
                          UINT32_MAX);
}
