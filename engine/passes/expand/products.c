// The domain has c's axes and the one that is summed over. That goes last where the larger factor
// is contiguous along it, and otherwise before c's columns.
#include "engine/passes/expand/products.h"

#include "engine/passes/expand/lines.h"

bool hd_is_generated_product(const hd_matrix *operands) {
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    if (hd_extents_vary(&operands[i].tensor.size)) return true;
  return !hd_matrix_columns(&operands[HD_GEMM_A]);
}

// Its batch axes, and then one for each of `axes`, which is a new one for HD_NONE.
static const hd_expr *arrange(hd_expander *x, const hd_matrix *m, const uint32_t *axes,
                              uint32_t count, hd_pos pos) {
  hd_tensor t = m->tensor;
  uint32_t order[HEDDLE_MAX_RANK];
  for (uint32_t axis = 0; axis < m->batch_rank; axis++) order[axis] = axis;
  for (uint32_t i = 0; i < count; i++) {
    order[m->batch_rank + i] = axes[i] == HD_NONE ? t.size.shape.rank : axes[i];
    if (axes[i] == HD_NONE) hd_tensor_add_axis(&t, t.size.shape.rank);
  }
  hd_tensor_transpose(&t, order);
  return hd_tensor_expr(x, &t, pos);
}

// `axis` of the domain is the one that the line is split along.
static hd_line line_along(hd_expander *x, const hd_node *node, uint32_t axis) {
  hd_node *own = HD_COPY_ARRAY(x->brief, hd_node, node, 1);
  if (node->split) own->split_axis = hd_make_integer(axis, node->split->pos, x->brief);
  return (hd_line){own, {node->name, node->pos}, true};
}

static hd_status make_sum(hd_expander *x, const hd_node *node, const hd_matrix *operands,
                          hd_reduce_line *out) {
  const hd_matrix *a = &operands[HD_GEMM_A], *b = &operands[HD_GEMM_B];
  bool has_rows = a->row_axis != HD_NONE, has_columns = b->column_axis != HD_NONE;
  bool is_last = !has_columns || b->tensor.strides[b->row_axis] == 1;
  uint32_t count = 1U + has_rows + has_columns, summed = count - 1 - !is_last;
  uint32_t of_a[3] = {a->row_axis, HD_NONE, HD_NONE}, of_b[3] = {HD_NONE, HD_NONE, HD_NONE};
  if (operands[HD_GEMM_C].batch_rank + count > HEDDLE_MAX_RANK)
    return HD_INVALID(x->err, node->pos,
                      "this product has too many leading axes for lengths that vary");
  if (has_columns) of_b[count - 1 - is_last] = b->column_axis;
  of_a[summed] = a->column_axis;
  of_b[summed] = b->row_axis;
  *out = (hd_reduce_line){
      HD_OP_ADD,
      .value = hd_make_op(HD_OP_MUL, arrange(x, a, of_a, count, node->gemm->a->pos),
                          arrange(x, b, of_b, count, node->gemm->b->pos), NULL, x->brief)};
  HD_TRY(hd_evaluate_extents(&x->env, out->value, &out->size, x->err));
  out->first_axis = out->size.shape.rank - count + summed;
  out->end_axis = out->first_axis + 1;
  return HEDDLE_OK;
}

hd_status hd_add_product(hd_expander *x, const hd_node *node, const hd_matrix *operands,
                         const hd_expr *alpha, const hd_expr *beta) {
  const hd_tensor *c = &operands[HD_GEMM_C].tensor;
  hd_pos pos = node->gemm->c->pos;
  hd_reduce_line sum;
  hd_tensor total;
  HD_TRY(make_sum(x, node, operands, &sum));
  hd_line line = line_along(x, node, sum.first_axis == 0 && sum.size.shape.rank > 1),
          last = line_along(x, node, 0);
  line = hd_extra_line(x, &line, "product");
  const hd_expr *zero = hd_make_integer(0, pos, x->brief), *value = zero;
  if (hd_matrix_columns(&operands[HD_GEMM_A])) {
    HD_TRY(hd_add_reduce_line(x, &line, &sum, NULL, pos, &total));
    value = hd_tensor_expr(x, &total, pos);
    if (alpha) value = hd_make_op(HD_OP_MUL, alpha, value, NULL, x->brief);
  }
  if (beta) {
    // As in BLAS, a beta of 0 ignores what c holds, even a NaN.
    const hd_expr *scaled = hd_make_op(HD_OP_MUL, beta, hd_tensor_expr(x, c, pos), NULL, x->brief);
    value =
        hd_make_op(HD_OP_WHERE, hd_make_op(HD_OP_NE, beta, zero, NULL, x->brief),
                   value == zero ? scaled : hd_make_op(HD_OP_ADD, value, scaled, NULL, x->brief),
                   value, x->brief);
  }
  return hd_add_map_line(x, &last, c, pos, value);
}
