// A one-block launch whose only successor is another, which waits for nothing else, can hand over
// at a barrier instead of through the GPU's scheduler.
#include <string.h>

#include "engine/passes/rewrite/batching.h"

static bool is_link(const hd_vertex *v) {
  return v->launch && !v->legality->to_batching && !v->legality->to_chaining &&
         hd_launch_block_count(v->launch) == 1;
}

static bool may_follow(const hd_vertex *a, const hd_vertex *b, hd_rewrites rewrites) {
  if (!is_link(a) || !is_link(b) || a->step->record != HD_NONE || b->step->waits.count ||
      memcmp(a->launch->block, b->launch->block, sizeof a->launch->block) != 0)
    return false;
  return a->launch->kernel == b->launch->kernel ||
         (rewrites & HD_REWRITE_MIX && hd_is_tiny(a, rewrites) && hd_is_tiny(b, rewrites));
}

uint32_t *hd_find_chains(const hd_step_graph *graph, hd_rewrites rewrites, hd_arena *arena) {
  const hd_dag *dag = &graph->dag;
  uint32_t *next = hd_new_ids(arena, dag->vertex_count);
  bool *is_taken = HD_NEW_ARRAY(arena, bool, dag->vertex_count);
  for (uint32_t head = 0; rewrites & HD_REWRITE_CHAIN && head < dag->vertex_count; head++) {
    hd_kernel_set kernels = {0};
    if (is_taken[head] || !is_link(&graph->vertices[head])) continue;
    hd_kernel_set_add(&kernels, &graph->vertices[head]);
    for (uint32_t v = head; hd_dag_out_count(dag, v) == 1; v = next[v]) {
      uint32_t successor = dag->out[dag->out_starts[v]].to;
      if (hd_dag_in_count(dag, successor) != 1 ||
          !may_follow(&graph->vertices[v], &graph->vertices[successor], rewrites) ||
          !hd_kernel_set_add(&kernels, &graph->vertices[successor]))
        break;
      next[v] = successor;
      is_taken[successor] = true;
    }
  }
  return next;
}
