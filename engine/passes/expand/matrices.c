// Follows NumPy's matmul: leading axes broadcast, and either factor may be a vector.
#include "engine/passes/expand/matrices.h"

#include <inttypes.h>

#include "engine/passes/expand/staging.h"

hd_matrix hd_as_matrix(const hd_tensor *t, bool has_rows, bool has_columns, bool is_transposed) {
  uint32_t rank = t->size.shape.rank, own_rank = (uint32_t)has_rows + has_columns;
  hd_matrix m = {*t, rank - own_rank, HD_NONE, HD_NONE};
  bool swaps = is_transposed && own_rank == 2;
  if (has_rows) m.row_axis = m.batch_rank + swaps;
  if (has_columns) m.column_axis = rank - 1 - swaps;
  return m;
}

static hd_status check_types(hd_expander *x, const hd_gemm_node *given, const hd_matrix *operands) {
  hd_type a = hd_tensor_type(x->program, &operands[HD_GEMM_A].tensor),
          b = hd_tensor_type(x->program, &operands[HD_GEMM_B].tensor);
  hd_type c = hd_tensor_type(x->program, &operands[HD_GEMM_C].tensor);
  if (hd_type_is_integer(a))
    return HD_INVALID(x->err, given->a->pos,
                      "'gemm' multiplies f16, bf16, f32, f64, c64 or c128, not %s",
                      hd_type_name(a));
  if (b != a)
    return HD_INVALID(x->err, given->b->pos,
                      "'a' is %s and 'b' is %s, but they must have one type ('map' converts)",
                      hd_type_name(a), hd_type_name(b));
  if (c == a || c == hd_type_widened(a)) return HEDDLE_OK;
  return HD_INVALID(x->err, given->c->pos, "'c' must be %s%s, not %s", hd_type_name(a),
                    hd_type_is_half(a) ? " or f32" : "", hd_type_name(c));
}

static const char *describe(const hd_expander *x, const hd_matrix *m) {
  return hd_format(x->brief, "%s%s", hd_type_name(hd_tensor_type(x->program, &m->tensor)),
                   hd_extents_format(&m->tensor.size, x->brief));
}

// The shape of a @ b. False where their leading axes do not broadcast.
static bool product_shape(const hd_matrix *a, const hd_matrix *b, heddle_shape *out) {
  heddle_shape of_b = b->tensor.size.shape;
  of_b.rank = b->batch_rank;
  *out = a->tensor.size.shape;
  out->rank = a->batch_rank;
  if (!hd_shape_broadcast(out, &of_b)) return false;
  if (a->row_axis != HD_NONE) out->extents[out->rank++] = hd_matrix_rows(a);
  if (b->column_axis != HD_NONE) out->extents[out->rank++] = hd_matrix_columns(b);
  return true;
}

// Whether the result broadcasts to `c`. Only its leading axes may, so the last `matrix_rank` must
// be equal.
static bool holds(const heddle_shape *c, const heddle_shape *result, uint32_t matrix_rank) {
  if (c->rank < result->rank) return false;
  for (uint32_t back = 1; back <= result->rank; back++) {
    int64_t extent = result->extents[result->rank - back];
    if (extent != c->extents[c->rank - back] && (back <= matrix_rank || extent != 1)) return false;
  }
  return true;
}

static hd_status read_factor(hd_expander *x, const hd_expr *expr, const hd_expr *transposes,
                             bool is_left, hd_matrix *out) {
  uint32_t rank = out->tensor.size.shape.rank;
  bool is_transposed;
  HD_TRY(hd_evaluate_flag(&x->env, transposes, is_left ? "'trans_a'" : "'trans_b'", &is_transposed,
                          x->err));
  if (!rank)
    return HD_INVALID(x->err, expr->pos,
                      "'%c' is one element, but must be a matrix or a vector ('map' scales)",
                      is_left ? 'a' : 'b');
  *out = hd_as_matrix(&out->tensor, rank > 1 || !is_left, rank > 1 || is_left, is_transposed);
  return HEDDLE_OK;
}

static hd_status match_shapes(hd_expander *x, const hd_gemm_node *given, hd_matrix *operands) {
  hd_matrix *a = &operands[HD_GEMM_A], *b = &operands[HD_GEMM_B], *c = &operands[HD_GEMM_C];
  HD_TRY(read_factor(x, given->a, given->trans_a, true, a));
  HD_TRY(read_factor(x, given->b, given->trans_b, false, b));
  if (!hd_axes_agree(&x->env, &a->tensor.size, a->column_axis, &b->tensor.size, b->row_axis))
    return HD_INVALID(
        x->err, given->b->pos,
        "cannot multiply %s by %s: 'a'%s has %" PRId64 " columns and 'b'%s has %" PRId64 " rows",
        describe(x, a), describe(x, b),
        a->column_axis == a->batch_rank && a->row_axis != HD_NONE ? ", transposed," : "",
        hd_matrix_columns(a), b->column_axis < b->row_axis ? ", transposed," : "",
        hd_matrix_rows(b));
  heddle_shape result, shape = c->tensor.size.shape;
  // Lengths that vary are compared as the product's maps are made.
  bool varies = hd_extents_vary(&a->tensor.size) || hd_extents_vary(&b->tensor.size) ||
                hd_extents_vary(&c->tensor.size);
  if (!product_shape(a, b, &result) && !varies)
    return HD_INVALID(x->err, given->b->pos,
                      "cannot multiply %s by %s: their leading axes do not broadcast",
                      describe(x, a), describe(x, b));
  bool has_rows = a->row_axis != HD_NONE, has_columns = b->column_axis != HD_NONE;
  if (varies ? shape.rank < (uint32_t)has_rows + has_columns
             : !holds(&shape, &result, (uint32_t)has_rows + has_columns))
    return HD_INVALID(x->err, given->c->pos, "the product has the shape %s, but 'c' has %s",
                      hd_shape_format(&result, x->brief), hd_shape_format(&shape, x->brief));
  *c = hd_as_matrix(&c->tensor, has_rows, has_columns, false);
  return HEDDLE_OK;
}

hd_status hd_read_matrices(hd_expander *x, const hd_node *node, hd_matrix *out) {
  const hd_gemm_node *given = node->gemm;
  const hd_expr *exprs[] = {[HD_GEMM_C] = given->c, [HD_GEMM_A] = given->a, [HD_GEMM_B] = given->b};
  const hd_tensor *c = &out[HD_GEMM_C].tensor;
  hd_line line = hd_side_line(x, node);
  hd_operands operands = {0};
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++) {
    HD_TRY(hd_evaluate_operand(x, &line, exprs[i], &out[i].tensor));
    if (i == HD_GEMM_C || hd_tensors_may_meet(x->program, c, &out[i].tensor))
      hd_operands_add(&operands, hd_tensor_hull(x->program, &out[i].tensor),
                      i == HD_GEMM_C ? HD_WRITE : HD_READ, exprs[i]->pos, x->brief);
  }
  HD_TRY(check_types(x, given, out));
  HD_TRY(match_shapes(x, given, out));
  HD_TRY(hd_check_target(x, c, given->c->pos));
  return hd_check_operands(x, &operands, 0, false);
}
