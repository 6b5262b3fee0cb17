// The operands of one instance of a `gemm` node, evaluated and checked.
#ifndef HD_PASSES_EXPAND_MATRICES_H
#define HD_PASSES_EXPAND_MATRICES_H

#include "engine/passes/expand/expander.h"

// An operand, with the axes of its view that are its rows and columns. A vector lacks one of them,
// and so does its product: that is HD_NONE.
typedef struct {
  hd_tensor tensor;
  uint32_t batch_rank;  // The axes before those.
  uint32_t row_axis, column_axis;
} hd_matrix;

// Fills `out` by HD_GEMM_C, HD_GEMM_A and HD_GEMM_B. Refuses types and shapes that do not multiply.
hd_status hd_read_matrices(hd_expander *x, const hd_node *node, hd_matrix *out);

// The view's last axes are its rows and its columns, where it has them.
hd_matrix hd_as_matrix(const hd_tensor *t, bool has_rows, bool has_columns, bool is_transposed);

// 1 for HD_NONE.
static inline int64_t hd_matrix_extent(const hd_matrix *m, uint32_t axis) {
  return axis == HD_NONE ? 1 : m->tensor.size.shape.extents[axis];
}

static inline int64_t hd_matrix_rows(const hd_matrix *m) {
  return hd_matrix_extent(m, m->row_axis);
}

static inline int64_t hd_matrix_columns(const hd_matrix *m) {
  return hd_matrix_extent(m, m->column_axis);
}

#endif
