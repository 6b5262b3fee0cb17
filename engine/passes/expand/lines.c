// A line of a `map` or a `copy`: a task for each part of its split.
#include "engine/passes/expand/lines.h"

#include <stdlib.h>

// A line before it is split.
typedef struct {
  const hd_line *line;
  const hd_tensor *target;
  const hd_expr *value;
  hd_frame frame;
  const hd_map *map;  // That the parts share; NULL for a copy, or where each has its own.
  hd_split split;
} whole_line;

hd_line hd_extra_line(hd_expander *x, const hd_line *line, const char *word) {
  uint32_t *count = hd_table_name_slot(&x->extra_counts, word, x->brief);
  *count = *count == HD_NONE ? 1 : *count + 1;
  const char *name =
      hd_format(x->brief, *count > 1 ? "%s, %s %u" : "%s, %s", line->label.name, word, *count);
  return (hd_line){line->node, {name, line->label.pos}, true};
}

hd_status hd_evaluate_line_split(hd_expander *x, const hd_line *line, uint32_t rank,
                                 hd_split *out) {
  hd_node node = *line->node;
  uint32_t axis;
  if (line->is_one_of_several && node.split_axis &&
      hd_evaluate_axis(&x->env, node.split_axis, "", HD_MAX(rank, 1), &axis, NULL) != HEDDLE_OK)
    node.split_axis = NULL;
  return hd_evaluate_split(x, &node, rank, out);
}

const hd_expr *hd_tensor_expr(hd_expander *x, const hd_tensor *t, hd_pos pos) {
  hd_expr shape = {.kind = HD_EXPR_TENSOR,
                   .pos = pos,
                   .uses = HD_USES_VIEW,
                   .tensor = HD_COPY_ARRAY(x->brief, hd_tensor, t, 1)};
  return hd_make_expr(shape, NULL, 0, x->brief);
}

hd_tensor hd_add_temp_tensor(hd_expander *x, hd_label label, hd_type type, const hd_extents *size) {
  hd_view view = hd_add_temp(x, hd_format(x->brief, "result of %s", hd_task_name(x, label.name)),
                             label.pos, type, &size->shape);
  hd_tensor t = hd_tensor_of(x->program, &view);
  t.size = *size;
  t.is_plain = !hd_extents_vary(size);
  return t;
}

hd_status hd_check_target(hd_expander *x, const hd_tensor *t, hd_pos pos) {
  const hd_buffer *buffer = &x->program->buffers.items[t->view.buffer];
  if (buffer->role == HEDDLE_INPUT)
    return HD_INVALID(x->err, pos, "'%s' is an input, so nothing may write it", buffer->name);
  if (t->is_gather)
    return HD_INVALID(x->err, pos, "a gather can only be read, since its indices may repeat");
  return hd_tensor_wraps(t)
             ? HD_INVALID(x->err, pos,
                          "a rolled view can only be read; roll the value the other way")
             : HEDDLE_OK;
}

// ---- Parts

static hd_view unsplit_view(const hd_tensor *target) {
  return target->is_plain ? target->view
                          : (hd_view){target->view.buffer, 0, hd_box_of_shape(&target->size.shape)};
}

// Views that broadcast are simply cut, and their parts share one map.
static hd_status add_cut(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *w = context;
  const hd_access *whole = w->frame.operands.accesses.items;
  hd_box part = hd_view_cut(&whole[0].view, w->split.axis, first, end).box;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  uint32_t count = w->frame.operands.accesses.count;
  hd_access *accesses = HD_COPY_ARRAY(x->arena, hd_access, whole, count);
  for (uint32_t i = 0; i < count; i++)
    accesses[i].view = hd_view_matching(&whole[i].view, &whole[0].view, &part);
  hd_add_task(x, (hd_task){.kind = w->map ? HD_TASK_MAP : HD_TASK_COPY,
                           .name = hd_task_name(x, w->line->label.name),
                           .pos = w->line->label.pos,
                           .accesses = accesses,
                           .access_count = count,
                           .map = w->map});
  return HEDDLE_OK;
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *w = context;
  hd_box part = hd_view_cut(&(hd_view){.box = w->frame.part}, w->split.axis, first, end).box;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  hd_frame frame =
      hd_frame_start(x->program, &w->target->size, &part, w->line->label.pos, x->brief);
  HD_TRY(hd_lower_map(&x->env, w->value, w->target, &frame, x->err));
  hd_label label = {hd_task_name(x, w->line->label.name), w->line->label.pos};
  hd_view unsplit = unsplit_view(w->target);
  hd_map map = hd_finish_map(x, &frame, &unsplit, label.name);
  hd_add_map(x, label, HD_STAGE_FIRST, map, frame.operands.accesses.items,
             frame.operands.accesses.count);
  return HEDDLE_OK;
}

// Where a line's view shrinks from one instance to the next, as in elimination, borders that moved
// each time would move rows between devices each time, and cut the buffer into ever more cells. So
// a border stays until it is off by a share of a part.
static void steady_borders(hd_expander *x, const hd_expr *given, const hd_view *target,
                           hd_split *split) {
  enum { SLACK_DIVISOR = 8, MOST_PARTS = 1024 };
  if (x->has_even_parts || split->parts < 2 || split->parts > MOST_PARTS ||
      !hd_view_shape(target).rank)
    return;
  uint32_t axis = hd_view_axis(target, split->axis);
  int64_t first = target->box.lo[axis], extent = target->box.hi[axis] - first,
          slack = extent / split->parts / SLACK_DIVISOR;
  const uintptr_t key[] = {(uintptr_t)given->pos.file << 32 | given->pos.line, given->pos.column,
                           axis, split->parts};
  uint32_t *id = hd_table_slot(&x->border_ids, key, sizeof key, x->scratch);
  bool is_new = *id == HD_NONE;
  if (is_new) {
    *id = x->borders.count;
    HD_PUSH(x->scratch, x->borders, HD_NEW_ARRAY(x->scratch, int64_t, split->parts));
  }
  int64_t *borders = x->borders.items[*id], before = 0;
  double *ends = HD_NEW_ARRAY(x->brief, double, split->parts);
  bool has_kept = false;
  for (uint32_t p = 0; p < split->parts; p++) {
    int64_t even = first + hd_part_start(split, p + 1, extent);
    if (is_new || p + 1 == split->parts || llabs(borders[p] - even) > slack) borders[p] = even;
    has_kept |= borders[p] != even;
    before = HD_MIN(HD_MAX(before, borders[p] - first), extent);
    ends[p] = (double)before / (double)HD_MAX(extent, 1);
  }
  if (has_kept) split->ends = ends;
}

static hd_status add_parts(hd_expander *x, whole_line *w) {
  const heddle_shape *shape = &w->target->size.shape;
  hd_box domain = hd_box_of_shape(shape);
  HD_TRY(hd_evaluate_line_split(x, w->line, shape->rank, &w->split));
  if (!hd_box_is_empty(&domain)) hd_consult_split_pass(x, w->line->node, NULL, &w->split);
  if (w->target->is_plain) steady_borders(x, w->value, &w->target->view, &w->split);
  return hd_add_parts(x, w->line->node, &w->split, *shape,
                      w->frame.form == HD_BROADCAST ? add_cut : add_part, w);
}

// ---- Lines

// As in NumPy, all of the value is worked out before any of it is stored.
static hd_status add_through_temp(hd_expander *x, const whole_line *w, hd_pos target_pos) {
  hd_line first = hd_extra_line(x, w->line, "value");
  hd_tensor temp =
      hd_add_temp_tensor(x, first.label, hd_tensor_type(x->program, w->target), &w->target->size);
  HD_TRY(hd_add_map_line(x, &first, &temp, target_pos, w->value));
  const hd_expr *value = hd_tensor_expr(x, &temp, w->value->pos);
  whole_line second = {
      w->line, w->target, value,
      .frame = hd_frame_start(x->program, &w->target->size, NULL, target_pos, x->brief)};
  HD_TRY(hd_lower_map(&x->env, value, w->target, &second.frame, x->err));
  second.frame.form = HD_MAX(second.frame.form, HD_TRANSPOSED);
  if (!second.frame.reads_target) return add_parts(x, &second);
  return HD_INVALID(x->err, target_pos,
                    "a subscript or a length of this view is among the elements that it may write; "
                    "copy that to another buffer first");
}

hd_status hd_add_map_line(hd_expander *x, const hd_line *line, const hd_tensor *target,
                          hd_pos target_pos, const hd_expr *value) {
  whole_line w = {line, target, value,
                  .frame = hd_frame_start(x->program, &target->size, NULL, target_pos, x->brief)};
  HD_TRY(hd_lower_map(&x->env, value, target, &w.frame, x->err));
  if (w.frame.form != HD_BROADCAST)
    return w.frame.reads_target ? add_through_temp(x, &w, target_pos) : add_parts(x, &w);
  HD_TRY(hd_check_operands(x, &w.frame.operands, 0, true));
  hd_map map = hd_frame_finish(&w.frame, &target->view, x->arena);
  w.map = HD_COPY_ARRAY(x->arena, hd_map, &map, 1);
  return add_parts(x, &w);
}

// An index such as pos[0:1] adds an axis of one element, which a copy overlooks.
static bool have_one_shape(hd_env *env, const hd_tensor *a, const hd_tensor *b) {
  uint32_t rank = HD_MIN(a->size.shape.rank, b->size.shape.rank);
  const hd_tensor *longer = a->size.shape.rank > rank ? a : b;
  for (uint32_t axis = 0; axis < longer->size.shape.rank - rank; axis++)
    if (!longer->shifts || longer->size.shape.extents[axis] != 1) return false;
  for (uint32_t back = 1; back <= rank; back++)
    if (!hd_axes_agree(env, &a->size, a->size.shape.rank - back, &b->size,
                       b->size.shape.rank - back))
      return false;
  return true;
}

hd_status hd_add_copy_line(hd_expander *x, const hd_line *line, const hd_tensor *target,
                           hd_pos target_pos, const hd_expr *source) {
  hd_tensor from;
  HD_TRY(hd_evaluate_tensor(&x->env, source, &from, x->err));
  hd_type from_type = hd_tensor_type(x->program, &from),
          to_type = hd_tensor_type(x->program, target);
  if (from_type != to_type || !have_one_shape(&x->env, &from, target))
    return HD_INVALID(x->err, source->pos,
                      "cannot copy %s%s to %s%s: type and shape must be the same ('map' converts "
                      "and broadcasts)",
                      hd_type_name(from_type), hd_extents_format(&from.size, x->brief),
                      hd_type_name(to_type), hd_extents_format(&target->size, x->brief));
  if (!from.is_plain || !target->is_plain)
    return hd_add_map_line(x, line, target, target_pos, source);
  whole_line w = {line, target, .value = source};
  hd_operands_add(&w.frame.operands, target->view, HD_WRITE, target_pos, x->brief);
  hd_operands_add(&w.frame.operands, from.view, HD_READ, source->pos, x->brief);
  HD_TRY(hd_check_operands(x, &w.frame.operands, 0, false));
  return add_parts(x, &w);
}

hd_status hd_add_temp_line(hd_expander *x, const hd_line *line, const hd_expr *value,
                           hd_tensor *out) {
  hd_extents size;
  hd_term_ref result;
  HD_TRY(hd_evaluate_extents(&x->env, value, &size, x->err));
  hd_frame frame = hd_frame_start(x->program, &size, NULL, value->pos, x->brief);
  HD_TRY(hd_lower_value(&x->env, value, HEDDLE_I64, &frame, &result, x->err));
  *out = hd_add_temp_tensor(x, line->label, result.type, &size);
  return hd_add_map_line(x, line, out, value->pos, value);
}
