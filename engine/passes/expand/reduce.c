// One instance of a `reduce` node. Each part of its split is a task, and one more for each time
// that the pieces of a long axis must be reduced in turn. Where the split cuts a reduced axis, each
// part has a result of its own, and those are then combined.
#include "engine/passes/expand/arithmetic.h"
#include "engine/passes/expand/combine.h"

static const double MOST_ELEMENTS = 0x1p44;

// A line before it is split.
typedef struct {
  hd_label label;
  hd_op op;
  hd_view target;  // Without the reduced axes.
  hd_view domain;  // Of no buffer.
  uint32_t first_axis, end_axis;
  hd_operands operands;
  hd_formula formula;
  hd_type type;  // Of the accumulators.
  hd_split split;
  hd_partials *partials;  // Its parts add to these.
} whole_line;

static const char *op_name(hd_op op) {
  return op == HD_OP_ADD ? "sum" : hd_op_describe(op)->spelling;
}

// ---- Shapes

static hd_status widen_domain(hd_expander *x, const hd_expr *expr, heddle_shape *domain) {
  if (!(expr->uses & HD_USES_VIEW)) return HEDDLE_OK;
  if (expr->kind != HD_EXPR_VIEW) {
    for (uint32_t i = 0; i < expr->arg_count; i++) HD_TRY(widen_domain(x, expr->args[i], domain));
    return HEDDLE_OK;
  }
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, expr, &view, x->err));
  heddle_shape shape = hd_view_shape(&view);
  if (hd_shape_broadcast(domain, &shape)) return HEDDLE_OK;
  return HD_INVALID(x->err, expr->pos,
                    "this view of '%s' has the shape %s, which does not broadcast with the %s of "
                    "the views before it",
                    x->program->buffers.items[view.buffer].name, hd_shape_format(&shape, x->brief),
                    hd_shape_format(domain, x->brief));
}

static hd_status find_domain(hd_expander *x, const hd_expr *value, whole_line *line) {
  heddle_shape shape = {0};
  HD_TRY(widen_domain(x, value, &shape));
  double volume = 1;
  for (uint32_t axis = 0; axis < shape.rank; axis++) volume *= (double)shape.extents[axis];
  if (volume > MOST_ELEMENTS)
    return HD_INVALID(x->err, value->pos, "the views broadcast to %s, more than 2^44 elements",
                      hd_shape_format(&shape, x->brief));
  line->domain = (hd_view){.buffer = HD_NONE, .box = hd_box_of_shape(&shape)};
  return HEDDLE_OK;
}

static hd_status find_axes(hd_expander *x, const hd_expr *given, whole_line *line) {
  uint32_t rank = line->end_axis = line->domain.box.rank;
  if (!given) return HEDDLE_OK;
  if (!rank) return HD_INVALID(x->err, given->pos, "this reduces one element, which has no axes");
  HD_TRY(hd_evaluate_axis(&x->env, given, "the axis", rank, &line->first_axis, x->err));
  line->end_axis = line->first_axis + 1;
  return HEDDLE_OK;
}

static bool is_reduced(const whole_line *line, uint32_t axis) {
  return axis >= line->first_axis && axis < line->end_axis;
}

static bool reduces_nothing(const whole_line *line) {
  for (uint32_t axis = line->first_axis; axis < line->end_axis; axis++)
    if (!line->domain.box.hi[axis]) return true;
  return false;
}

// The target may also keep the reduced axes, with one element each. One result fits any shape.
static hd_status find_target(hd_expander *x, const hd_expr *expr, whole_line *line) {
  hd_view given;
  HD_TRY(hd_evaluate_view(&x->env, expr, &given, x->err));
  heddle_shape shape = hd_view_shape(&given), domain = hd_view_shape(&line->domain);
  heddle_shape result = {0}, kept = domain;
  for (uint32_t axis = 0; axis < kept.rank; axis++) {
    if (is_reduced(line, axis))
      kept.extents[axis] = 1;
    else
      result.extents[result.rank++] = kept.extents[axis];
  }
  line->target = given;
  if (hd_shape_equal(&shape, &result)) return HEDDLE_OK;
  if (result.rank ? !hd_shape_equal(&shape, &kept) : hd_box_volume(&given.box) != 1)
    return HD_INVALID(
        x->err, expr->pos, "the target has the shape %s, but this %s over %s gives %s",
        hd_shape_format(&shape, x->brief), op_name(line->op), hd_shape_format(&domain, x->brief),
        result.rank ? hd_shape_format(&result, x->brief) : "one element");
  for (uint32_t axis = 0; axis < shape.rank; axis++)
    if (!result.rank || is_reduced(line, axis))
      line->target.dropped_axes |= 1U << hd_view_axis(&given, axis);
  return HEDDLE_OK;
}

// ---- Formulas

static hd_formula of_one_term(hd_expander *x, hd_term term) {
  return hd_keep_formula(x, (hd_formula){&term, 1});
}

// The domain stands where a map's target does, for broadcasting and for index().
static hd_status find_formula(hd_expander *x, const hd_statement *given, whole_line *line) {
  hd_formula value;
  hd_operands_add(&line->operands, line->domain, HD_WRITE, given->target->pos, x->brief);
  hd_type wanted = hd_view_type(x->program, &line->target);
  HD_TRY(hd_lower_as_is(&x->env, given->value, wanted, &line->operands, x->brief, &value, x->err));
  line->operands.accesses.items[0].view = line->target;
  hd_type type = value.terms[value.count - 1].type;
  if (hd_type_is_complex(type) && line->op != HD_OP_ADD)
    return HD_INVALID(x->err, given->value->pos,
                      "complex numbers have no %s; reduce abs(), real() or imag() of them",
                      op_name(line->op));
  if (hd_type_is_complex(type)) HD_TRY(hd_check_holds_complex(wanted, given->value->pos, x->err));
  line->type = hd_accumulator_type(line->op, type);
  line->formula = hd_formula_converted(value, line->type, x->arena);
  return HEDDLE_OK;
}

// ---- Tasks

static hd_label task_label(const hd_expander *x, const whole_line *line) {
  return (hd_label){hd_task_name(x, line->label.name), line->label.pos};
}

// Reduces the reads among `accesses` to the first of them, through temps while there are pieces.
static void add_stages(hd_expander *x, const whole_line *line, const hd_box *part,
                       hd_access *accesses, uint32_t access_count) {
  hd_label label = task_label(x, line);
  const char *first_name = label.name;
  hd_view result = accesses[0].view;
  hd_map map = {.formula = line->formula, .unsplit = line->domain};
  hd_reduction reduction = hd_reduction_make(line->op, part, line->first_axis, line->end_axis);
  for (uint32_t stage = 1;; stage++) {
    heddle_shape shape = hd_reduction_shape(&reduction);
    hd_view target = result;
    if (reduction.pieces > 1)
      target = hd_add_temp(x, hd_format(x->brief, "pieces of %s", label.name), label.pos,
                           line->type, &shape);
    accesses[0].view = target;
    map.reduction = HD_COPY_ARRAY(x->arena, hd_reduction, &reduction, 1);
    hd_add_map(x, label, stage == 1 ? HD_STAGE_FIRST : HD_STAGE_LATER, map, accesses, access_count);
    if (reduction.pieces == 1) return;
    label.name = hd_extra_task_name(x, hd_format(x->brief, "%s, stage %u", first_name, stage + 1));
    accesses[1] = (hd_access){target, HD_READ};
    access_count = 2;
    map.formula = of_one_term(x, (hd_term){.kind = HD_TERM_LOAD, .type = line->type, .id = 1});
    map.unsplit = target;
    reduction = hd_reduction_make(line->op, &target.box, line->first_axis, line->first_axis + 1);
  }
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  uint32_t axis = line->split.axis;
  hd_box part = hd_view_cut(&line->domain, axis, first, end).box;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  uint32_t count = line->operands.accesses.count;
  hd_access *accesses = HD_COPY_ARRAY(x->brief, hd_access, line->operands.accesses.items, count);
  for (uint32_t i = 1; i < count; i++)
    accesses[i].view = hd_view_matching(&accesses[i].view, &line->domain, &part);
  if (line->domain.box.rank && !is_reduced(line, axis)) {
    accesses[0].view = hd_view_cut(&line->target, axis - (axis >= line->end_axis), first, end);
  } else if (!hd_box_equal(&part, &line->domain.box)) {
    accesses[0].view = hd_add_partial_temp(x, task_label(x, line), line->type, &line->target);
    HD_PUSH(x->brief, *line->partials, (hd_partial){accesses[0].view, x->band_position});
  }
  add_stages(x, line, &part, accesses, count);
  return HEDDLE_OK;
}

static hd_status add_zeros(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  hd_access target = {hd_view_cut(&line->target, 0, first, end), HD_WRITE};
  if (hd_box_is_empty(&target.view.box)) return HEDDLE_OK;
  hd_term zero = {.kind = HD_TERM_LITERAL, .type = hd_view_type(x->program, &target.view)};
  hd_map map = {.formula = of_one_term(x, zero), .unsplit = line->target};
  hd_add_map(x, task_label(x, line), HD_STAGE_FIRST, map, &target, 1);
  return HEDDLE_OK;
}

// ---- Lines

static hd_status add_empty(hd_expander *x, const hd_node *node, const hd_expr *value,
                           const whole_line *line) {
  heddle_shape domain = hd_view_shape(&line->domain);
  if (line->op != HD_OP_ADD)
    return HD_INVALID(x->err, value->pos, "there is no %s of no elements; this has the shape %s",
                      op_name(line->op), hd_shape_format(&domain, x->brief));
  return hd_add_parts(x, node, &(hd_split){.parts = line->split.parts},
                      hd_view_shape(&line->target), add_zeros, line);
}

// Whether its result is the same in any order. The least of 0 and -0 is not.
static bool is_exact(const whole_line *line) {
  const hd_term *value = &line->formula.terms[line->formula.count - 1];
  while (value->kind == HD_TERM_CONVERT) value = &line->formula.terms[value->args[0]];
  return hd_type_is_integer(line->type) || (line->op != HD_OP_ADD && value->kind == HD_TERM_OP &&
                                            (value->op == HD_OP_ABS || value->op == HD_OP_fabs));
}

static hd_status expand_line(hd_expander *x, const hd_node *node, const hd_statement *given,
                             whole_line *line) {
  HD_TRY(find_domain(x, given->value, line));
  HD_TRY(find_axes(x, given->axis, line));
  HD_TRY(find_target(x, given->target, line));
  HD_TRY(find_formula(x, given, line));
  HD_TRY(hd_check_operands(x, &line->operands, 0, false));
  HD_TRY(hd_evaluate_split(x, node, line->domain.box.rank, &line->split));
  if (reduces_nothing(line)) return add_empty(x, node, given->value, line);
  if (!hd_box_is_empty(&line->domain.box))
    hd_consult_split_pass(
        x, node, is_exact(line) ? NULL : "that could change its last bits; give it a 'split'",
        &line->split);
  HD_TRY(hd_add_parts(x, node, &line->split, hd_view_shape(&line->domain), add_part, line));
  if (line->partials->count)
    hd_combine_partials(x, task_label(x, line), line->op, line->partials, &line->target);
  return HEDDLE_OK;
}

hd_status hd_expand_reduce(hd_expander *x, const hd_node *node) {
  for (uint32_t i = 0; i < node->lines.count; i++) {
    const hd_statement *given = &node->lines.items[i];
    hd_partials partials = {0};
    whole_line line = {.label = hd_line_label(x, node, i), .op = given->op, .partials = &partials};
    HD_TRY(expand_line(x, node, given, &line));
  }
  return HEDDLE_OK;
}
