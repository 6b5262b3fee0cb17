// What may share one launch, or one copy.
#include "engine/passes/rewrite/batching.h"

static const double TINY_NS = 3000;
enum { MOST_MIXED_STATEMENTS = 6000 };

bool hd_is_tiny(const hd_vertex *vertex, hd_rewrites rewrites) {
  return vertex->duration_ns <= (rewrites & HD_REWRITE_LARGE ? HD_SMALL_NS : TINY_NS);
}

bool hd_kernel_set_add(hd_kernel_set *kernels, const hd_vertex *vertex) {
  hd_kernel_set with = *kernels;
  uint32_t i = 0;
  while (i < with.count && with.functions[i] != vertex->launch->kernel) i++;
  if (i == with.count) {
    with.statement_count += vertex->legality->statement_count;
    with.local_bytes += vertex->legality->local_bytes;
    with.most_local_bytes = HD_MAX(with.most_local_bytes, vertex->legality->local_bytes);
    if (with.local_bytes > HD_MAX(with.most_local_bytes, HD_PLAIN_LOCAL_BYTES)) return false;
    if (i == HD_MOST_BODIES || (i && with.statement_count > MOST_MIXED_STATEMENTS)) return false;
    with.functions[with.count++] = vertex->launch->kernel;
    with.static_shared_bytes += vertex->legality->shared_bytes;
  }
  with.dynamic_shared_bytes = HD_MAX(with.dynamic_shared_bytes, vertex->launch->shared_bytes);
  if ((uint64_t)with.static_shared_bytes + with.dynamic_shared_bytes > HD_PLAIN_SHARED_BYTES)
    return false;
  *kernels = with;
  return true;
}

bool hd_copy_continues(const hd_step_graph *graph, const hd_vertex *a, const hd_vertex *b) {
  const hd_program *program = graph->program;
  for (uint32_t side = 0; side < 2; side++) {
    const hd_use *first = &a->step->uses[side], *second = &b->step->uses[side];
    if (first->address.allocation != second->address.allocation ||
        first->address.offset + hd_view_bytes(program, &first->view) != second->address.offset ||
        !hd_view_is_contiguous(program, &first->view) ||
        !hd_view_is_contiguous(program, &second->view))
      return false;
  }
  return true;
}
