// One instance of a `map`, a `copy` or a `reduce` node, line by line.
#include "engine/passes/expand/lines.h"
#include "engine/passes/expand/views.h"

// The target may also keep the reduced axes, with one element each. One result fits any shape.
static hd_status fit_target(hd_expander *x, const hd_statement *given, const hd_extents *domain,
                            uint32_t axes, hd_tensor *target) {
  heddle_shape shape = target->size.shape, result = {0}, kept = domain->shape;
  for (uint32_t axis = 0; axis < kept.rank; axis++) {
    if (axes >> axis & 1)
      kept.extents[axis] = 1;
    else
      result.extents[result.rank++] = kept.extents[axis];
  }
  if (hd_shape_equal(&shape, &result)) return HEDDLE_OK;
  hd_box box = hd_box_of_shape(&shape);
  bool fits = result.rank ? hd_shape_equal(&shape, &kept) : hd_box_volume(&box) == 1;
  for (uint32_t axis = shape.rank; fits && axis-- > 0;)
    if ((!result.rank || axes >> axis & 1) && !target->size.lengths[axis])
      hd_tensor_drop_axis(target, axis);
  // Lengths that vary are compared when the result is stored.
  if (fits || hd_extents_vary(domain)) return HEDDLE_OK;
  return HD_INVALID(x->err, given->target->pos,
                    "the target has the shape %s, but this %s over %s gives %s",
                    hd_shape_format(&shape, x->brief), HD_REDUCER_NAMES[given->value->id],
                    hd_shape_format(&domain->shape, x->brief),
                    result.rank ? hd_shape_format(&result, x->brief) : "one element");
}

static bool keeps_fixed_axes(const hd_extents *domain, uint32_t axes, const heddle_shape *target) {
  uint32_t rank = 0;
  for (uint32_t axis = 0; axis < domain->shape.rank; axis++)
    if (!(axes >> axis & 1) && (domain->lengths[axis] || rank == target->rank ||
                                domain->shape.extents[axis] != target->extents[rank++]))
      return false;
  return rank == target->rank;
}

// Where it can, the reduction writes the target itself.
static hd_status expand_reduction(hd_expander *x, hd_line line, const hd_statement *given,
                                  hd_tensor *target) {
  const hd_expr *expr = given->value;
  hd_reduce_line whole = {hd_reducer_op((hd_reducer)expr->id), .value = expr->args[0]};
  uint32_t axes;
  HD_TRY(hd_add_results(x, &line, whole.value));
  HD_TRY(hd_evaluate_extents(&x->env, whole.value, &whole.size, x->err));
  HD_TRY(hd_evaluate_reduced_axes(x, expr, whole.size.shape.rank, &axes));
  HD_TRY(fit_target(x, given, &whole.size, axes, target));
  whole.first_axis = axes ? (uint32_t)__builtin_ctz(axes) : 0;
  whole.end_axis = whole.first_axis + (uint32_t)__builtin_popcount(axes);
  if (whole.op != HD_OP_COUNT && !(axes >> whole.end_axis) && target->is_plain &&
      keeps_fixed_axes(&whole.size, axes, &target->size.shape))
    return hd_add_reduce_line(x, &line, &whole, target, given->target->pos, NULL);
  line.is_one_of_several = true;
  HD_TRY(hd_add_results(x, &line, expr));
  return hd_add_map_line(x, &line, target, given->target->pos, expr);
}

static hd_status expand_statement(hd_expander *x, hd_line line, const hd_statement *given) {
  hd_tensor target;
  const hd_expr *value = given->value;
  hd_forget_results(x);
  HD_TRY(hd_evaluate_operand(x, &line, given->target, &target));
  HD_TRY(hd_check_target(x, &target, given->target->pos));
  if (line.node->kind == HD_NODE_REDUCE && value->kind == HD_EXPR_REDUCE && !value->args[1])
    return expand_reduction(x, line, given, &target);
  line.is_one_of_several = value->reduction_count;
  HD_TRY(hd_add_results(x, &line, value));
  return (line.node->kind == HD_NODE_COPY ? hd_add_copy_line : hd_add_map_line)(
      x, &line, &target, given->target->pos, value);
}

hd_status hd_expand_lines(hd_expander *x, const hd_node *node) {
  for (uint32_t i = 0; i < node->lines.count; i++)
    HD_TRY(expand_statement(x, (hd_line){node, .label = hd_line_label(x, node, i)},
                            &node->lines.items[i]));
  return HEDDLE_OK;
}
