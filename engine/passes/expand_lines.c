// One instance of a `map` or `copy` node: a task for each line, and for each part of its split.
#include "engine/passes/expander.h"

// A line before it is split.
typedef struct {
  const hd_node *node;
  const char *name;
  hd_pos pos;
  hd_operands operands;
  const hd_map *map;  // NULL for a copy.
} whole_line;

static hd_status expand_source(hd_expander *x, const hd_expr *expr, whole_line *line) {
  const hd_view *to = &line->operands.accesses.items[0].view;
  hd_view from;
  HD_TRY(hd_evaluate_view(&x->env, expr, &from, x->err));
  hd_type from_type = x->program->buffers.items[from.buffer].type;
  hd_type to_type = x->program->buffers.items[to->buffer].type;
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
  hd_type type = x->program->buffers.items[map->unsplit.buffer].type;
  HD_TRY(hd_lower(&x->env, expr, type, &line->operands, x->brief, &map->formula, x->err));
  map->formula.terms = HD_COPY_ARRAY(x->arena, hd_term, map->formula.terms, map->formula.count);
  line->map = map;
  return HEDDLE_OK;
}

static void add_part(hd_expander *x, const whole_line *line, const hd_box *part) {
  if (hd_box_is_empty(part)) return;
  const hd_access *whole = line->operands.accesses.items;
  uint32_t count = line->operands.accesses.count;
  hd_access *accesses = HD_COPY_ARRAY(x->arena, hd_access, whole, count);
  for (uint32_t i = 0; i < count; i++)
    accesses[i].view = hd_view_matching(&whole[i].view, &whole[0].view, part);
  hd_add_task(x, (hd_task){.kind = line->map ? HD_TASK_MAP : HD_TASK_COPY,
                           .name = hd_instance_name(line->name, x->indices.items, x->indices.count,
                                                    x->arena),
                           .pos = line->pos,
                           .accesses = accesses,
                           .access_count = count,
                           .map = line->map});
}

static int64_t part_start(int64_t part, int64_t rows, int64_t parts) {
  return part * (rows / parts) + part * (rows % parts) / parts;
}

static hd_status add_parts(hd_expander *x, const whole_line *line) {
  const hd_view *target = &line->operands.accesses.items[0].view;
  heddle_shape shape = hd_view_shape(target);
  int64_t parts = 1;
  if (line->node->split)
    HD_TRY(
        hd_evaluate_integer(&x->env, line->node->split, "'split'", 1, INT32_MAX, &parts, x->err));
  if (!line->node->split || !shape.rank) {
    add_part(x, line, &target->box);
    return HEDDLE_OK;
  }
  uint32_t axis = hd_view_axis(target, 0);
  double outer_lane = x->lane;
  for (int64_t p = 0; p < parts; p++) {
    if (parts > 1) x->lane = ((double)p + 0.5) / (double)parts;
    hd_box part = target->box;
    part.lo[axis] = target->box.lo[axis] + part_start(p, shape.extents[0], parts);
    part.hi[axis] = target->box.lo[axis] + part_start(p + 1, shape.extents[0], parts);
    uint32_t first = x->program->tasks.count;
    HD_TRY(hd_count_instance(x, line->node->split->pos));
    HD_PUSH(x->scratch, x->indices, p);
    add_part(x, line, &part);
    HD_TRY(hd_names_add(x, line->node, (hd_task_range){first, x->program->tasks.count}, true));
    x->indices.count--;
  }
  x->lane = outer_lane;
  return HEDDLE_OK;
}

hd_status hd_expand_lines(hd_expander *x, const hd_node *node) {
  bool is_map = node->kind == HD_NODE_MAP;
  for (uint32_t i = 0; i < node->lines.count; i++) {
    const hd_assignment *given = &node->lines.items[i];
    whole_line line = {.node = node, .name = node->name, .pos = node->pos};
    if (node->lines.count > 1) {
      line.name = hd_format(x->brief, "%s.%u", node->name, i + 1);
      line.pos = given->target->pos;
    }
    hd_view target;
    HD_TRY(hd_evaluate_view(&x->env, given->target, &target, x->err));
    hd_operands_add(&line.operands, target, HD_WRITE, given->target->pos, x->brief);
    HD_TRY(is_map ? expand_formula(x, given->value, &line) : expand_source(x, given->value, &line));
    HD_TRY(hd_check_operands(x, &line.operands, is_map));
    HD_TRY(add_parts(x, &line));
  }
  return HEDDLE_OK;
}
