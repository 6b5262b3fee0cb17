// A reduction inside an expression is a line of its own, into a temp. All are made of sums,
// products, minima and maxima, and fusion removes most of the maps between those.
#include "engine/passes/expand/lines.h"

hd_op hd_reducer_op(hd_reducer reducer) {
  static const hd_op OPS[] = {HD_OP_ADD, HD_OP_MUL, HD_OP_MIN, HD_OP_MAX};
  return reducer <= HD_REDUCER_MAX ? OPS[reducer] : HD_OP_COUNT;
}

hd_status hd_evaluate_reduced_axes(hd_expander *x, const hd_expr *reduction, uint32_t rank,
                                   uint32_t *out) {
  *out = reduction->arg_count > 2 ? 0 : (1U << rank) - 1;
  for (uint32_t i = 2, axis; i < reduction->arg_count; i++) {
    const hd_expr *given = reduction->args[i];
    if (!rank) return HD_INVALID(x->err, given->pos, "this reduces one element, which has no axes");
    HD_TRY(hd_evaluate_axis(&x->env, given, "the axis", rank, &axis, x->err));
    if (*out >> axis & 1) return HD_INVALID(x->err, given->pos, "axis %u is listed twice", axis);
    *out |= 1U << axis;
  }
  return HEDDLE_OK;
}

typedef struct {
  hd_expander *x;
  const hd_line *line;
  const hd_expr *expr;
  hd_extents size;  // Of the domain.
  uint32_t axes;
} reducer;

static hd_line next_line(const reducer *r) {
  return hd_extra_line(r->x, r->line, HD_REDUCER_NAMES[r->expr->id]);
}

// Each run of neighbouring axes is one line, from the last to the first.
static hd_status reduce(const reducer *r, hd_op op, const hd_expr *value, hd_tensor *out) {
  hd_reduce_line pass = {op, value, r->size, .first_axis = r->size.shape.rank};
  uint32_t left = r->axes;
  do {
    hd_line line = next_line(r);
    for (pass.end_axis = pass.first_axis; pass.end_axis && !(left >> (pass.end_axis - 1) & 1);)
      pass.end_axis--;
    for (pass.first_axis = pass.end_axis; pass.first_axis && left >> (pass.first_axis - 1) & 1;)
      left &= ~(1U << --pass.first_axis);
    HD_TRY(hd_add_reduce_line(r->x, &line, &pass, NULL, value->pos, out));
    pass.value = hd_tensor_expr(r->x, out, value->pos);
    pass.size = out->size;
  } while (left);
  return HEDDLE_OK;
}

static void keep_axes(const reducer *r, hd_tensor *t) {
  HD_FOR_BITS (axis, r->axes) hd_tensor_add_axis(t, (uint32_t)axis);
}

static const hd_expr *count_elements(const reducer *r) {
  hd_arena *arena = r->x->brief;
  const hd_expr *count = hd_make_integer(1, r->expr->pos, arena),
                *zero = hd_make_integer(0, r->expr->pos, arena);
  HD_FOR_BITS (axis, r->axes) {
    const hd_expr *length = r->size.lengths[axis];
    length = length ? hd_make_op(HD_OP_MAX, hd_make_position(length, arena), zero, NULL, arena)
                    : hd_make_integer(r->size.shape.extents[axis], r->expr->pos, arena);
    count = hd_make_op(HD_OP_MUL, count, length, NULL, arena);
  }
  return count;
}

// Makes *t the operation of it and of `other`.
static hd_status finish(const reducer *r, hd_op op, const hd_expr *other, hd_tensor *t) {
  hd_line line = next_line(r);
  const hd_expr *total = hd_tensor_expr(r->x, t, r->expr->pos);
  if (op == HD_OP_DIV && hd_type_is_integer(hd_tensor_type(r->x->program, t)))
    total = hd_make_cast(HEDDLE_F64, total, r->x->brief);
  return hd_add_temp_line(r->x, &line, hd_make_op(op, total, other, NULL, r->x->brief), t);
}

// Counts the elements that are true, or false.
static hd_status find_truth(const reducer *r, bool wants_all, hd_tensor *out) {
  const hd_expr *zero = hd_make_integer(0, r->expr->pos, r->x->brief);
  hd_op comparison = wants_all ? HD_OP_EQ : HD_OP_NE;
  HD_TRY(
      reduce(r, HD_OP_ADD, hd_make_op(comparison, r->expr->args[0], zero, NULL, r->x->brief), out));
  return finish(r, comparison, zero, out);
}

// The first position that has the extreme. As in NumPy, a NaN is more extreme than any number.
static hd_status find_position(const reducer *r, hd_op op, hd_tensor *out) {
  hd_arena *arena = r->x->brief;
  const hd_expr *value = r->expr->args[0];
  if (r->expr->arg_count > 3)
    return HD_INVALID(r->x->err, r->expr->args[3]->pos, "%s() takes one axis, or none",
                      HD_REDUCER_NAMES[r->expr->id]);
  HD_TRY(reduce(r, op, value, out));
  keep_axes(r, out);
  const hd_expr *is_extreme = hd_make_op(
      HD_OP_OR, hd_make_op(HD_OP_EQ, value, hd_tensor_expr(r->x, out, value->pos), NULL, arena),
      hd_make_op(HD_OP_ISNAN, value, NULL, NULL, arena), NULL, arena);
  const hd_expr *index =
      hd_make_expr((hd_expr){.kind = HD_EXPR_INDEX, .pos = value->pos, .uses = HD_USES_INDEX},
                   r->expr->args + 2, r->expr->arg_count - 2, arena);
  return reduce(r, HD_OP_MIN,
                hd_make_op(HD_OP_WHERE, is_extreme, index,
                           hd_make_integer(INT64_MAX, value->pos, arena), arena),
                out);
}

static hd_status work_out(const reducer *r, hd_tensor *out) {
  switch ((hd_reducer)r->expr->id) {
    case HD_REDUCER_MEAN:
      HD_TRY(reduce(r, HD_OP_ADD, r->expr->args[0], out));
      return finish(r, HD_OP_DIV, count_elements(r), out);
    case HD_REDUCER_ANY: return find_truth(r, false, out);
    case HD_REDUCER_ALL: return find_truth(r, true, out);
    case HD_REDUCER_ARGMIN: return find_position(r, HD_OP_MIN, out);
    case HD_REDUCER_ARGMAX: return find_position(r, HD_OP_MAX, out);
    default: return reduce(r, hd_reducer_op((hd_reducer)r->expr->id), r->expr->args[0], out);
  }
}

static hd_status add_result(hd_expander *x, const hd_line *line, const hd_expr *expr) {
  reducer *r = HD_COPY_ARRAY(x->brief, reducer, (&(reducer){x, line, .expr = expr}), 1);
  hd_result *result = HD_NEW(x->brief, hd_result);
  bool keeps_axes;
  HD_TRY(hd_evaluate_extents(&x->env, expr->args[0], &r->size, x->err));
  HD_TRY(hd_evaluate_reduced_axes(x, expr, r->size.shape.rank, &r->axes));
  HD_TRY(hd_evaluate_flag(&x->env, expr->args[1], "'keepdims'", &keeps_axes, x->err));
  HD_TRY(work_out(r, &result->tensor));
  if (keeps_axes) keep_axes(r, &result->tensor);
  result->expr = expr;
  HD_PUSH(x->brief, x->env.results, result);
  return HEDDLE_OK;
}

hd_status hd_add_results(hd_expander *x, const hd_line *line, const hd_expr *expr) {
  if (!expr || !expr->reduction_count) return HEDDLE_OK;
  if (expr->kind == HD_EXPR_REDUCE && hd_find_result(&x->env, expr)) return HEDDLE_OK;
  for (uint32_t i = 0; i < expr->arg_count; i++) HD_TRY(hd_add_results(x, line, expr->args[i]));
  return expr->kind == HD_EXPR_REDUCE ? add_result(x, line, expr) : HEDDLE_OK;
}

hd_status hd_evaluate_operand(hd_expander *x, const hd_line *line, const hd_expr *expr,
                              hd_tensor *out) {
  HD_TRY(hd_add_results(x, line, expr));
  return hd_evaluate_tensor(&x->env, expr, out, x->err);
}
