// A line of a `reduce`. Each part of its split is a task, and one more for each time
// that the pieces of a long axis must be reduced in turn. Where the split cuts a reduced axis, each
// part has a result of its own, and those are then combined.
#include "engine/passes/expand/arithmetic.h"
#include "engine/passes/expand/combine.h"
#include "engine/passes/expand/lines.h"

static const double MOST_ELEMENTS = 0x1p44;

// A line before it is split.
typedef struct {
  hd_label label;
  const hd_reduce_line *given;
  hd_view target;  // Without the reduced axes.
  hd_view domain;  // Of no buffer.
  hd_frame frame;
  hd_map map;     // That the parts share, if its views broadcast.
  hd_type type;   // Of the accumulators.
  bool is_exact;  // Its result is the same in any order.
  hd_split split;
  hd_partials *partials;  // Its parts add to these.
} whole_line;

static const char *op_name(hd_op op) { return hd_op_describe(op)->spelling; }

static bool is_reduced(const hd_reduce_line *given, uint32_t axis) {
  return axis >= given->first_axis && axis < given->end_axis;
}

static bool reduces_nothing(const hd_reduce_line *given) {
  for (uint32_t axis = given->first_axis; axis < given->end_axis; axis++)
    if (!given->size.shape.extents[axis]) return true;
  return false;
}

// ---- Formulas

static hd_formula of_one_term(hd_expander *x, hd_term term) {
  return hd_keep_formula(x, (hd_formula){&term, 1});
}

static hd_term identity(hd_op op, hd_type type) {
  return (hd_term){.kind = HD_TERM_LITERAL, .type = type, .value = hd_reduction_identity(op, type)};
}

// The least of 0 and -0 depends on their order.
static bool is_exact(hd_op op, const hd_term *terms, hd_term_ref result) {
  const hd_term *value = &terms[result.term];
  while (value->kind == HD_TERM_CONVERT) value = &terms[value->args[0]];
  return hd_type_is_integer(result.type) ||
         ((op == HD_OP_MIN || op == HD_OP_MAX) && value->kind == HD_TERM_OP &&
          (value->op == HD_OP_ABS || value->op == HD_OP_fabs));
}

// The domain stands where a map's target does, for broadcasting and for index(). Past its lengths
// it has the identity.
static hd_status lower_part(hd_expander *x, whole_line *line, hd_type wanted, const hd_box *part) {
  const hd_reduce_line *given = line->given;
  hd_frame *frame = &line->frame;
  hd_term_ref value;
  *frame = hd_frame_start(x->program, &given->size, part, line->label.pos, x->brief);
  HD_TRY(hd_lower_value(&x->env, given->value, wanted, frame, &value, x->err));
  if (hd_type_is_complex(value.type) && given->op != HD_OP_ADD && given->op != HD_OP_MUL)
    return HD_INVALID(x->err, given->value->pos,
                      "complex numbers have no %s; reduce abs(), real() or imag() of them",
                      op_name(given->op));
  line->is_exact = is_exact(given->op, frame->terms.list.items, value);
  value =
      hd_converted(&frame->terms, value, line->type = hd_accumulator_type(given->op, value.type));
  if (!hd_always_holds(frame->guard))
    hd_apply(&frame->terms, HD_OP_WHERE,
             (hd_term_ref[]){frame->guard, value,
                             hd_emit(&frame->terms, identity(given->op, line->type))});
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
  const hd_reduce_line *given = line->given;
  hd_map map = line->map;
  hd_reduction reduction = hd_reduction_make(given->op, part, given->first_axis, given->end_axis);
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
    map = (hd_map){of_one_term(x, (hd_term){.kind = HD_TERM_LOAD, .type = line->type, .id = 1}),
                   .unsplit = target};
    reduction = hd_reduction_make(given->op, &target.box, given->first_axis, given->first_axis + 1);
  }
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  whole_line line = *(const whole_line *)context;
  uint32_t axis = line.split.axis;
  hd_box part = hd_view_cut(&line.domain, axis, first, end).box;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  bool is_cut = line.frame.form == HD_BROADCAST;
  if (!is_cut) {
    HD_TRY(lower_part(x, &line, HEDDLE_I64, &part));
    line.map = hd_finish_map(x, &line.frame, &line.domain, task_label(x, &line).name);
  }
  uint32_t count = line.frame.operands.accesses.count;
  hd_access *accesses = HD_NEW_ARRAY(x->brief, hd_access, count + 1);
  for (uint32_t i = 0; i < count; i++) {
    accesses[i] = line.frame.operands.accesses.items[i];
    if (i && is_cut) accesses[i].view = hd_view_matching(&accesses[i].view, &line.domain, &part);
  }
  accesses[0].view = line.target;
  if (line.domain.box.rank && !is_reduced(line.given, axis)) {
    uint32_t skipped =
        axis >= line.given->end_axis ? line.given->end_axis - line.given->first_axis : 0;
    accesses[0].view = hd_view_cut(&line.target, axis - skipped, first, end);
  } else if (!hd_box_equal(&part, &line.domain.box)) {
    accesses[0].view = hd_add_partial_temp(x, task_label(x, &line), line.type, &line.target);
    HD_PUSH(x->brief, *line.partials, (hd_partial){accesses[0].view, x->band_position});
  }
  add_stages(x, &line, &part, accesses, count);
  return HEDDLE_OK;
}

static hd_status add_identities(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  hd_access target = {hd_view_cut(&line->target, 0, first, end), HD_WRITE};
  if (hd_box_is_empty(&target.view.box)) return HEDDLE_OK;
  hd_map map = {
      .formula = of_one_term(x, identity(line->given->op, hd_view_type(x->program, &target.view))),
      .unsplit = line->target};
  hd_add_map(x, task_label(x, line), HD_STAGE_FIRST, map, &target, 1);
  return HEDDLE_OK;
}

// ---- Lines

static hd_status add_empty(hd_expander *x, const hd_node *node, const whole_line *line) {
  const hd_reduce_line *given = line->given;
  if (given->op == HD_OP_MIN || given->op == HD_OP_MAX)
    return HD_INVALID(x->err, given->value->pos,
                      "there is no %s of no elements; this has the shape %s", op_name(given->op),
                      hd_shape_format(&given->size.shape, x->brief));
  return hd_add_parts(x, node, &(hd_split){.parts = line->split.parts},
                      hd_view_shape(&line->target), add_identities, line);
}

static hd_status check_size(hd_expander *x, const hd_reduce_line *given) {
  double volume = 1;
  for (uint32_t axis = 0; axis < given->size.shape.rank; axis++)
    volume *= (double)given->size.shape.extents[axis];
  if (volume <= MOST_ELEMENTS) return HEDDLE_OK;
  return HD_INVALID(x->err, given->value->pos, "the views broadcast to %s, more than 2^44 elements",
                    hd_shape_format(&given->size.shape, x->brief));
}

static hd_tensor add_result_temp(hd_expander *x, const whole_line *line) {
  const hd_extents *domain = &line->given->size;
  hd_extents size = {0};
  for (uint32_t axis = 0; axis < domain->shape.rank; axis++) {
    if (is_reduced(line->given, axis)) continue;
    size.lengths[size.shape.rank] = domain->lengths[axis];
    size.shape.extents[size.shape.rank++] = domain->shape.extents[axis];
  }
  return hd_add_temp_tensor(x, line->label, line->type, &size);
}

hd_status hd_add_reduce_line(hd_expander *x, const hd_line *context, const hd_reduce_line *given,
                             const hd_tensor *target, hd_pos target_pos, hd_tensor *out) {
  hd_partials partials = {0};
  whole_line line = {context->label, given,
                     .domain = {.buffer = HD_NONE, .box = hd_box_of_shape(&given->size.shape)},
                     .partials = &partials};
  HD_TRY(check_size(x, given));
  HD_TRY(lower_part(x, &line, target ? hd_tensor_type(x->program, target) : HEDDLE_I64, NULL));
  if (!target) *out = add_result_temp(x, &line);
  line.target = line.frame.operands.accesses.items[0].view = target ? target->view : out->view;
  line.frame.operands.positions.items[0] = target_pos;
  if (hd_type_is_complex(line.type))
    HD_TRY(
        hd_check_holds_complex(hd_view_type(x->program, &line.target), given->value->pos, x->err));
  HD_TRY(hd_check_operands(x, &line.frame.operands, 0, false));
  HD_TRY(hd_evaluate_line_split(x, context, line.domain.box.rank, &line.split));
  if (reduces_nothing(given)) return add_empty(x, context->node, &line);
  if (line.frame.form == HD_BROADCAST)
    line.map = hd_frame_finish(&line.frame, &line.domain, x->arena);
  if (!hd_box_is_empty(&line.domain.box))
    hd_consult_split_pass(
        x, context->node,
        line.is_exact ? NULL : "that could change its last bits; give it a 'split'", &line.split);
  HD_TRY(hd_add_parts(x, context->node, &line.split, given->size.shape, add_part, &line));
  if (partials.count)
    hd_combine_partials(x, task_label(x, &line), given->op, &partials, &line.target);
  return HEDDLE_OK;
}
