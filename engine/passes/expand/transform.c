// Evaluates an `fft` node, and refuses types, axes and shapes that do not go together.
#include "engine/passes/expand/transform.h"

static hd_status check_types(hd_expander *x, const hd_transform *t) {
  const hd_fft_node *given = t->node->fft;
  hd_type from = hd_view_type(x->program, &t->from), to = hd_view_type(x->program, &t->to);
  if (hd_type_is_integer(from) || hd_type_is_half(from))
    return HD_INVALID(x->err, given->from->pos,
                      "'fft' takes f32, f64, c64 or c128, not %s ('map' converts)",
                      hd_type_name(from));
  bool has_real_source = hd_view_is_real(x->program, &t->from);
  if (has_real_source && t->is_inverse)
    return HD_INVALID(x->err, given->from->pos,
                      "an inverse transform needs a complex 'from', not %s ('map' converts)",
                      hd_type_name(from));
  if (to == hd_type_complex(from) || (t->is_inverse && to == hd_type_part(from))) return HEDDLE_OK;
  if (!has_real_source && to == hd_type_part(from))
    return HD_INVALID(x->err, given->to->pos,
                      "only an inverse transform has a real result; add 'inverse: true'");
  return HD_INVALID(x->err, given->to->pos, "'from' is %s, so 'to' must be %s%s%s, not %s",
                    hd_type_name(from), hd_type_name(hd_type_complex(from)),
                    t->is_inverse ? " or " : "",
                    t->is_inverse ? hd_type_name(hd_type_part(from)) : "", hd_type_name(to));
}

static hd_status read_axes(hd_expander *x, hd_transform *t) {
  const hd_fft_node *given = t->node->fft;
  uint32_t rank = hd_transform_shape(x->program, t).rank;
  if (!rank) return HD_INVALID(x->err, t->node->pos, "one element has no axis to transform");
  t->last_axis = rank - 1;
  for (uint32_t i = 0; i < given->axes.count; i++) {
    const hd_expr *expr = given->axes.items[i];
    HD_TRY(hd_evaluate_axis(&x->env, expr, "an axis", rank, &t->last_axis, x->err));
    if (t->axes & hd_axis_bit(t->last_axis))
      return HD_INVALID(x->err, expr->pos, "axis %u is listed twice", t->last_axis);
    t->axes |= hd_axis_bit(t->last_axis);
  }
  t->axes |= hd_axis_bit(t->last_axis);
  return HEDDLE_OK;
}

static hd_status check_shapes(hd_expander *x, const hd_transform *t) {
  const hd_fft_node *given = t->node->fft;
  heddle_shape wanted = hd_transform_shape(x->program, t);
  for (uint32_t axis = 0; axis < wanted.rank; axis++)
    if (t->axes & hd_axis_bit(axis) && !wanted.extents[axis])
      return HD_INVALID(x->err, t->node->pos, "axis %u is empty, so it has no transform", axis);
  heddle_shape from = hd_view_shape(&t->from), to = hd_view_shape(&t->to);
  bool has_real_result = hd_view_is_real(x->program, &t->to),
       is_halved = has_real_result || hd_view_is_real(x->program, &t->from);
  if (is_halved) wanted.extents[t->last_axis] = wanted.extents[t->last_axis] / 2 + 1;
  if (hd_shape_equal(&wanted, has_real_result ? &from : &to)) return HEDDLE_OK;
  return HD_INVALID(
      x->err, (has_real_result ? given->from : given->to)->pos,
      "the transform of %s has the shape %s, but '%s' has %s%s",
      hd_view_describe(x->program, has_real_result ? &t->to : &t->from, x->brief),
      hd_shape_format(&wanted, x->brief), has_real_result ? "from" : "to",
      hd_shape_format(has_real_result ? &from : &to, x->brief),
      is_halved ? "; n real numbers have n / 2 + 1 complex ones, on the last of 'axes'" : "");
}

static hd_status check_split(hd_expander *x, const hd_transform *t) {
  const hd_expr *split = t->node->split;
  if (!split || !(t->axes & hd_axis_bit(0))) return HEDDLE_OK;
  hd_split asked;
  HD_TRY(hd_evaluate_split(x, t->node, hd_transform_shape(x->program, t).rank, &asked));
  if (asked.parts == 1 || asked.axis) return HEDDLE_OK;
  return HD_INVALID(x->err, split->pos,
                    "'split' cuts the first axis, which this node transforms; use a 'for' over "
                    "slices of an axis that it does not");
}

static hd_status read_side(hd_expander *x, const hd_node *node, const hd_expr *expr, hd_mode mode,
                           hd_view *out, hd_stagings *stagings) {
  hd_line line = hd_side_line(x, node);
  hd_tensor t;
  HD_TRY(hd_evaluate_operand(x, &line, expr, &t));
  if (hd_extents_vary(&t.size))
    return HD_INVALID(x->err, expr->pos,
                      "the lengths of an 'fft' are fixed when the graph is planned, but this view "
                      "has the shape %s",
                      hd_extents_format(&t.size, x->brief));
  if (!t.is_plain) HD_TRY(hd_stage(x, node, mode, expr->pos, &t, stagings));
  *out = t.view;
  return HEDDLE_OK;
}

hd_status hd_read_transform(hd_expander *x, const hd_node *node, hd_transform *t,
                            hd_stagings *stagings) {
  const hd_fft_node *given = node->fft;
  *t = (hd_transform){.node = node};
  HD_TRY(read_side(x, node, given->from, HD_READ, &t->from, stagings));
  HD_TRY(read_side(x, node, given->to, HD_WRITE, &t->to, stagings));
  HD_TRY(hd_evaluate_flag(&x->env, given->inverse, "'inverse'", &t->is_inverse, x->err));
  HD_TRY(check_types(x, t));
  HD_TRY(read_axes(x, t));
  HD_TRY(check_shapes(x, t));
  HD_TRY(check_split(x, t));
  hd_operands operands = {0};
  hd_operands_add(&operands, t->to, HD_WRITE, given->to->pos, x->brief);
  hd_operands_add(&operands, t->from, HD_READ, given->from->pos, x->brief);
  return hd_check_operands(x, &operands, 0, false);
}
