// One instance of a `map` or `copy` node: a task for each line, and for each part of its split.
#include <stdlib.h>

#include "engine/passes/expand/expander.h"

// A line before it is split.
typedef struct {
  hd_label label;
  hd_operands operands;
  const hd_map *map;  // NULL for a copy.
  hd_split split;
} whole_line;

static hd_status expand_source(hd_expander *x, const hd_expr *expr, whole_line *line) {
  const hd_view *to = &line->operands.accesses.items[0].view;
  hd_view from;
  HD_TRY(hd_evaluate_view(&x->env, expr, &from, x->err));
  hd_type from_type = hd_view_type(x->program, &from);
  hd_type to_type = hd_view_type(x->program, to);
  heddle_shape from_shape = hd_view_shape(&from), to_shape = hd_view_shape(to);
  if (from_type != to_type || !hd_shape_equal(&from_shape, &to_shape))
    return HD_INVALID(x->err, expr->pos,
                      "cannot copy %s%s to %s%s: type and shape must be the same ('map' converts "
                      "and broadcasts)",
                      hd_type_name(from_type), hd_shape_format(&from_shape, x->brief),
                      hd_type_name(to_type), hd_shape_format(&to_shape, x->brief));
  hd_operands_add(&line->operands, from, HD_READ, expr->pos, x->brief);
  return HEDDLE_OK;
}

static hd_status expand_formula(hd_expander *x, const hd_expr *expr, whole_line *line) {
  hd_map *map = HD_NEW(x->arena, hd_map);
  map->unsplit = line->operands.accesses.items[0].view;
  hd_type type = hd_view_type(x->program, &map->unsplit);
  HD_TRY(hd_lower(&x->env, expr, type, &line->operands, x->brief, &map->formula, x->err));
  map->formula = hd_keep_formula(x, map->formula);
  line->map = map;
  return HEDDLE_OK;
}

static hd_status add_part(hd_expander *x, const void *context, int64_t first, int64_t end) {
  const whole_line *line = context;
  const hd_access *whole = line->operands.accesses.items;
  hd_box part = hd_view_cut(&whole[0].view, line->split.axis, first, end).box;
  if (hd_box_is_empty(&part)) return HEDDLE_OK;
  uint32_t count = line->operands.accesses.count;
  hd_access *accesses = HD_COPY_ARRAY(x->arena, hd_access, whole, count);
  for (uint32_t i = 0; i < count; i++)
    accesses[i].view = hd_view_matching(&whole[i].view, &whole[0].view, &part);
  hd_add_task(x, (hd_task){.kind = line->map ? HD_TASK_MAP : HD_TASK_COPY,
                           .name = hd_task_name(x, line->label.name),
                           .pos = line->label.pos,
                           .accesses = accesses,
                           .access_count = count,
                           .map = line->map});
  return HEDDLE_OK;
}

// Where a line's view shrinks from one instance to the next, as in elimination, borders that moved
// each time would move rows between devices each time, and cut the buffer into ever more cells. So
// a border stays until it is off by a share of a part.
static void steady_borders(hd_expander *x, const hd_statement *given, const hd_view *target,
                           hd_split *split) {
  enum { SLACK_DIVISOR = 8, MOST_PARTS = 1024 };
  if (x->has_even_parts || split->parts < 2 || split->parts > MOST_PARTS ||
      !hd_view_shape(target).rank)
    return;
  uint32_t axis = hd_view_axis(target, split->axis);
  int64_t first = target->box.lo[axis], extent = target->box.hi[axis] - first,
          slack = extent / split->parts / SLACK_DIVISOR;
  const uintptr_t key[] = {(uintptr_t)given, axis, split->parts};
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

hd_status hd_expand_lines(hd_expander *x, const hd_node *node) {
  bool is_map = node->kind == HD_NODE_MAP;
  for (uint32_t i = 0; i < node->lines.count; i++) {
    const hd_statement *given = &node->lines.items[i];
    whole_line line = {.label = hd_line_label(x, node, i)};
    hd_view target;
    HD_TRY(hd_evaluate_view(&x->env, given->target, &target, x->err));
    hd_operands_add(&line.operands, target, HD_WRITE, given->target->pos, x->brief);
    HD_TRY(is_map ? expand_formula(x, given->value, &line) : expand_source(x, given->value, &line));
    HD_TRY(hd_check_operands(x, &line.operands, 0, is_map));
    heddle_shape shape = hd_view_shape(&target);
    HD_TRY(hd_evaluate_split(x, node, shape.rank, &line.split));
    if (!hd_box_is_empty(&target.box)) hd_consult_split_pass(x, node, NULL, &line.split);
    steady_borders(x, given, &target, &line.split);
    HD_TRY(hd_add_parts(x, node, &line.split, shape, add_part, &line));
  }
  return HEDDLE_OK;
}
