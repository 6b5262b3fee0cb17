// One instance of a `reduce` node. Each part of its split is a task, and one more for each time
// that the pieces of a long axis must be reduced in turn. Parts that share a result are then
// combined by maps, in a tree that halves their range, so that neighbours meet first.
#include "engine/passes/expand/arithmetic.h"
#include "engine/passes/expand/expander.h"

static const double MOST_ELEMENTS = 0x1p44;

// A hop between devices takes about as long as moving this much, so smaller results go through
// several levels of the tree in one task.
enum { SMALL_RESULT_BYTES = 32 << 10, SMALL_RESULT_LEVELS = 4 };

typedef struct {
  hd_view view;
  double band_position;
} partial;

typedef HD_VEC(partial) partial_list;

// A line before it is split.
typedef struct {
  const char *name;
  hd_pos pos;
  hd_op op;
  hd_view target;  // Without the reduced axes.
  hd_view domain;  // Of no buffer.
  uint32_t first_axis, end_axis;
  hd_operands operands;
  hd_formula formula;
  hd_type type;  // Of the accumulators.
  partial_list *partials;
} whole_line;

static const char *op_name(hd_op op) {
  return op == HD_OP_ADD ? "sum" : hd_op_describe(op)->spelling;
}

// ---- Shapes

static bool broadcast(heddle_shape *domain, const heddle_shape *shape) {
  heddle_shape both = {.rank = HD_MAX(domain->rank, shape->rank)};
  for (uint32_t back = 1; back <= both.rank; back++) {
    int64_t known = back <= domain->rank ? domain->extents[domain->rank - back] : 1;
    int64_t extent = back <= shape->rank ? shape->extents[shape->rank - back] : 1;
    if (known != extent && known != 1 && extent != 1) return false;
    both.extents[both.rank - back] = known == 1 ? extent : known;
  }
  *domain = both;
  return true;
}

static hd_status widen_domain(hd_expander *x, const hd_expr *expr, heddle_shape *domain) {
  if (!(expr->uses & HD_USES_VIEW)) return HEDDLE_OK;
  if (expr->kind != HD_EXPR_VIEW) {
    for (uint32_t i = 0; i < expr->arg_count; i++) HD_TRY(widen_domain(x, expr->args[i], domain));
    return HEDDLE_OK;
  }
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, expr, &view, x->err));
  heddle_shape shape = hd_view_shape(&view);
  if (broadcast(domain, &shape)) return HEDDLE_OK;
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
  int64_t rank = line->domain.box.rank, axis;
  line->end_axis = (uint32_t)rank;
  if (!given) return HEDDLE_OK;
  if (!rank) return HD_INVALID(x->err, given->pos, "this reduces one element, which has no axes");
  HD_TRY(hd_evaluate_integer(&x->env, given, "the axis",
                             hd_expr_is_negative_literal(given) ? -rank : 0, rank - 1, &axis,
                             x->err));
  line->first_axis = (uint32_t)(axis < 0 ? axis + rank : axis);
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
  heddle_shape shape = hd_view_shape(&given), result = {0}, kept = hd_view_shape(&line->domain);
  for (uint32_t axis = 0; axis < kept.rank; axis++) {
    if (is_reduced(line, axis))
      kept.extents[axis] = 1;
    else
      result.extents[result.rank++] = kept.extents[axis];
  }
  line->target = given;
  if (hd_shape_equal(&shape, &result)) return HEDDLE_OK;
  if (result.rank ? !hd_shape_equal(&shape, &kept) : hd_box_volume(&given.box) != 1)
    return HD_INVALID(x->err, expr->pos,
                      "the target has the shape %s, but this %s over %s gives %s",
                      hd_shape_format(&shape, x->brief), op_name(line->op),
                      hd_shape_format((heddle_shape[]){hd_view_shape(&line->domain)}, x->brief),
                      result.rank ? hd_shape_format(&result, x->brief) : "one element");
  for (uint32_t axis = 0; axis < shape.rank; axis++)
    if (!result.rank || is_reduced(line, axis))
      line->target.dropped_axes |= 1U << hd_view_axis(&given, axis);
  return HEDDLE_OK;
}

// ---- Formulas

// A copy in the program's arena, whose result has `type`.
static hd_formula converted(hd_expander *x, hd_formula formula, hd_type type) {
  uint32_t last = formula.count - 1;
  hd_term *terms = HD_NEW_ARRAY(x->arena, hd_term, formula.count + 1);
  for (uint32_t i = 0; i <= last; i++) terms[i] = formula.terms[i];
  terms[last + 1] = (hd_term){.kind = HD_TERM_CONVERT, .type = type, .args = {last}};
  return (hd_formula){terms, formula.count + (terms[last].type != type)};
}

static hd_formula of_one_term(hd_expander *x, hd_term term) {
  return (hd_formula){HD_COPY_ARRAY(x->arena, hd_term, &term, 1), 1};
}

// The domain stands where a map's target does, for broadcasting and for index().
static hd_status find_formula(hd_expander *x, const hd_assignment *given, whole_line *line) {
  hd_formula value;
  hd_operands_add(&line->operands, line->domain, HD_WRITE, given->target->pos, x->brief);
  HD_TRY(hd_lower_as_is(&x->env, given->value, &line->operands, x->brief, &value, x->err));
  line->operands.accesses.items[0].view = line->target;
  hd_type type = value.terms[value.count - 1].type,
          wanted = hd_view_type(x->program, &line->target);
  if (hd_type_is_complex(type) && line->op != HD_OP_ADD)
    return HD_INVALID(x->err, given->value->pos,
                      "complex numbers have no %s; reduce abs(), real() or imag() of them",
                      op_name(line->op));
  if (hd_type_is_complex(type)) HD_TRY(hd_check_holds_complex(wanted, given->value->pos, x->err));
  line->type = hd_accumulator_type(line->op, type);
  line->formula = converted(x, value, line->type);
  return HEDDLE_OK;
}

// ---- Tasks

static const char *instance_name(hd_expander *x, const whole_line *line) {
  return hd_instance_name(line->name, x->indices.items, x->indices.count, x->arena);
}

static void add_map(hd_expander *x, const whole_line *line, const char *name, hd_task_stage stage,
                    hd_map map, const hd_access *accesses, uint32_t access_count) {
  hd_add_task(x, (hd_task){.kind = HD_TASK_MAP,
                           .name = name,
                           .pos = line->pos,
                           .stage = stage,
                           .accesses = HD_COPY_ARRAY(x->arena, hd_access, accesses, access_count),
                           .access_count = access_count,
                           .map = HD_COPY_ARRAY(x->arena, hd_map, &map, 1)});
}

// Reduces the reads among `accesses` to the first of them, through temps while there are pieces.
static void add_stages(hd_expander *x, const whole_line *line, const hd_box *part,
                       hd_access *accesses, uint32_t access_count) {
  const char *first_name = instance_name(x, line), *name = first_name;
  hd_view result = accesses[0].view;
  hd_map map = {.formula = line->formula, .unsplit = line->domain};
  hd_reduction reduction = hd_reduction_make(line->op, part, line->first_axis, line->end_axis);
  for (uint32_t stage = 1;; stage++) {
    heddle_shape shape = hd_reduction_shape(&reduction);
    hd_view target = result;
    if (reduction.pieces > 1)
      target =
          hd_add_temp(x, hd_format(x->brief, "pieces of %s", name), line->pos, line->type, &shape);
    accesses[0].view = target;
    map.reduction = HD_COPY_ARRAY(x->arena, hd_reduction, &reduction, 1);
    add_map(x, line, name, stage == 1 ? HD_STAGE_FIRST : HD_STAGE_LATER, map, accesses,
            access_count);
    if (reduction.pieces == 1) return;
    name = hd_format(x->arena, "%s, stage %u", first_name, stage + 1);
    accesses[1] = (hd_access){target, HD_READ};
    access_count = 2;
    map.formula = of_one_term(x, (hd_term){.kind = HD_TERM_LOAD, .type = line->type, .id = 1});
    map.unsplit = target;
    reduction = hd_reduction_make(line->op, &target.box, line->first_axis, line->first_axis + 1);
  }
}

static hd_view target_rows(const whole_line *line, int64_t first, int64_t end) {
  hd_view rows = line->target;
  if (!hd_view_shape(&rows).rank) return rows;
  uint32_t axis = hd_view_axis(&rows, 0);
  rows.box.hi[axis] = rows.box.lo[axis] + end;
  rows.box.lo[axis] += first;
  return rows;
}

static hd_view add_result_temp(hd_expander *x, const whole_line *line, const char *name) {
  heddle_shape shape = hd_view_shape(&line->target);
  return hd_add_temp(x, hd_format(x->brief, "result of %s", name), line->pos, line->type, &shape);
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  hd_box part = line->domain.box;
  if (part.rank) part.lo[0] = first, part.hi[0] = end;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  uint32_t count = line->operands.accesses.count;
  hd_access *accesses = HD_COPY_ARRAY(x->brief, hd_access, line->operands.accesses.items, count);
  for (uint32_t i = 1; i < count; i++)
    accesses[i].view = hd_view_matching(&accesses[i].view, &line->domain, &part);
  if (line->first_axis > 0) {
    accesses[0].view = target_rows(line, first, end);
  } else if (!hd_box_equal(&part, &line->domain.box)) {
    accesses[0].view = add_result_temp(x, line, instance_name(x, line));
    HD_PUSH(x->brief, *line->partials, (partial){accesses[0].view, x->band_position});
  }
  add_stages(x, line, &part, accesses, count);
  return HEDDLE_OK;
}

static hd_status add_zeros(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  hd_access target = {target_rows(line, first, end), HD_WRITE};
  if (hd_box_is_empty(&target.view.box)) return HEDDLE_OK;
  hd_term zero = {.kind = HD_TERM_LITERAL, .type = hd_view_type(x->program, &target.view)};
  hd_map map = {.formula = of_one_term(x, zero), .unsplit = line->target};
  add_map(x, line, instance_name(x, line), HD_STAGE_FIRST, map, &target, 1);
  return HEDDLE_OK;
}

// ---- Combining the parts

// One task of the tree.
typedef struct {
  const whole_line *line;
  uint32_t levels;  // Of each task below it.
  HD_VEC(hd_access) accesses;
  HD_VEC(hd_term) terms;
} combination;

static hd_view add_combination(hd_expander *x, const whole_line *line, uint32_t first, uint32_t end,
                               uint32_t own_levels, uint32_t levels);

// Returns the term that holds the result of the partials from `first` to `end`.
static uint32_t combine(hd_expander *x, combination *c, uint32_t first, uint32_t end,
                        uint32_t levels_left) {
  hd_term term = {.kind = HD_TERM_OP, .type = c->line->type, .op = c->line->op};
  if (end - first > 1 && levels_left) {
    uint32_t middle = first + (end - first) / 2;
    term.args[0] = combine(x, c, first, middle, levels_left - 1);
    term.args[1] = combine(x, c, middle, end, levels_left - 1);
  } else {
    hd_view view = end - first == 1 ? c->line->partials->items[first].view
                                    : add_combination(x, c->line, first, end, c->levels, c->levels);
    term = (hd_term){.kind = HD_TERM_LOAD, .type = c->line->type, .id = c->accesses.count};
    HD_PUSH(x->brief, c->accesses, (hd_access){view, HD_READ});
  }
  HD_PUSH(x->brief, c->terms, term);
  return c->terms.count - 1;
}

// Returns where the result goes. The task is in the band of its first part, whose result stays put.
static hd_view add_combination(hd_expander *x, const whole_line *line, uint32_t first, uint32_t end,
                               uint32_t own_levels, uint32_t levels) {
  const char *name = hd_format(x->arena, "%s, parts %u:%u", instance_name(x, line), first, end);
  bool is_root = end - first == line->partials->count;
  hd_view target = is_root ? line->target : add_result_temp(x, line, name);
  combination c = {.line = line, .levels = levels};
  HD_PUSH(x->brief, c.accesses, (hd_access){target, HD_WRITE});
  combine(x, &c, first, end, own_levels);
  hd_formula formula = {c.terms.items, c.terms.count};
  hd_map map = {.formula = converted(x, formula, hd_view_type(x->program, &target)),
                .unsplit = target};
  double outer_position = x->band_position;
  x->band_position = line->partials->items[first].band_position;
  add_map(x, line, name, HD_STAGE_COMBINING, map, c.accesses.items, c.accesses.count);
  x->band_position = outer_position;
  return target;
}

// The root takes the levels that are left over, so that the tasks next to the parts are full.
static void combine_partials(hd_expander *x, const whole_line *line) {
  uint32_t count = line->partials->count, height = 0;
  if (!count) return;
  while (1U << height < count) height++;
  uint64_t bytes = hd_view_bytes(x->program, &line->partials->items[0].view);
  uint32_t levels = bytes <= SMALL_RESULT_BYTES ? SMALL_RESULT_LEVELS : 1;
  add_combination(x, line, 0, count, (height - 1) % levels + 1, levels);
}

// ---- Lines

static hd_status add_empty(hd_expander *x, const hd_node *node, const hd_expr *value,
                           const whole_line *line) {
  heddle_shape domain = hd_view_shape(&line->domain), shape = hd_view_shape(&line->target);
  if (line->op != HD_OP_ADD)
    return HD_INVALID(x->err, value->pos, "there is no %s of no elements; this has the shape %s",
                      op_name(line->op), hd_shape_format(&domain, x->brief));
  return hd_add_parts(x, node, shape.rank ? shape.extents[0] : HD_NO_ROWS, add_zeros, line);
}

static hd_status expand_line(hd_expander *x, const hd_node *node, const hd_assignment *given,
                             whole_line *line) {
  HD_TRY(find_domain(x, given->value, line));
  HD_TRY(find_axes(x, given->axis, line));
  HD_TRY(find_target(x, given->target, line));
  HD_TRY(find_formula(x, given, line));
  HD_TRY(hd_check_operands(x, &line->operands, false));
  if (reduces_nothing(line)) return add_empty(x, node, given->value, line);
  const hd_box *domain = &line->domain.box;
  HD_TRY(hd_add_parts(x, node, domain->rank ? domain->hi[0] : HD_NO_ROWS, add_part, line));
  combine_partials(x, line);
  return HEDDLE_OK;
}

hd_status hd_expand_reduce(hd_expander *x, const hd_node *node) {
  for (uint32_t i = 0; i < node->lines.count; i++) {
    const hd_assignment *given = &node->lines.items[i];
    partial_list partials = {0};
    whole_line line = {
        .name = node->name, .pos = node->pos, .op = given->op, .partials = &partials};
    if (node->lines.count > 1) {
      line.name = hd_format(x->brief, "%s.%u", node->name, i + 1);
      line.pos = given->target->pos;
    }
    HD_TRY(expand_line(x, node, given, &line));
  }
  return HEDDLE_OK;
}
