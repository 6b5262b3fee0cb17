// Edges, indexed by both of their ends.
#ifndef HD_PASSES_COMMON_DAG_H
#define HD_PASSES_COMMON_DAG_H

#include "engine/base/arena.h"

typedef struct {
  uint32_t from, to;
  uint64_t bytes;
} hd_edge;

typedef HD_VEC(hd_edge) hd_edges;

typedef struct {
  uint32_t vertex_count;
  const hd_edge *in, *out;  // Sorted by `to`; sorted by `from`.
  const uint32_t *in_starts, *out_starts;
} hd_dag;

// Edges between the same two vertices become one, with the sum of their bytes. O(edges).
hd_dag hd_dag_build(uint32_t vertex_count, const hd_edges *edges, hd_arena *arena);

// NOLINTBEGIN(bugprone-macro-parentheses): `edge` is declared.
#define HD_FOR_IN(edge, dag, vertex)                               \
  for (const hd_edge *edge = (dag)->in + (dag)->in_starts[vertex]; \
       (edge) < (dag)->in + (dag)->in_starts[(vertex) + 1]; (edge)++)
#define HD_FOR_OUT(edge, dag, vertex)                                \
  for (const hd_edge *edge = (dag)->out + (dag)->out_starts[vertex]; \
       (edge) < (dag)->out + (dag)->out_starts[(vertex) + 1]; (edge)++)

// NOLINTEND(bugprone-macro-parentheses)

static inline uint32_t hd_dag_in_count(const hd_dag *dag, uint32_t vertex) {
  return dag->in_starts[vertex + 1] - dag->in_starts[vertex];
}

static inline uint32_t hd_dag_out_count(const hd_dag *dag, uint32_t vertex) {
  return dag->out_starts[vertex + 1] - dag->out_starts[vertex];
}

#endif
