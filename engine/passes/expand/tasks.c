// What every kind of node adds its work to the program with: tasks, blocks and temps.
#include "engine/passes/expand/expander.h"

hd_label hd_line_label(const hd_expander *x, const hd_node *node, uint32_t line) {
  if (node->lines.count == 1) return (hd_label){node->name, node->pos};
  return (hd_label){hd_format(x->brief, "%s.%u", node->name, line + 1),
                    node->lines.items[line].target->pos};
}

hd_task hd_bare_task(const hd_expander *x, const hd_node *node, hd_task_kind kind) {
  return (hd_task){.kind = kind, .name = hd_task_name(x, node->name), .pos = node->pos};
}

hd_formula hd_keep_formula(const hd_expander *x, hd_formula formula) {
  return (hd_formula){HD_COPY_ARRAY(x->arena, hd_term, formula.terms, formula.count),
                      formula.count};
}

void hd_add_map(hd_expander *x, hd_label label, hd_task_stage stage, hd_map map,
                const hd_access *accesses, uint32_t access_count) {
  hd_add_task(x, (hd_task){.kind = HD_TASK_MAP,
                           .name = label.name,
                           .pos = label.pos,
                           .stage = stage,
                           .accesses = HD_COPY_ARRAY(x->arena, hd_access, accesses, access_count),
                           .access_count = access_count,
                           .map = HD_COPY_ARRAY(x->arena, hd_map, &map, 1)});
}

hd_map hd_finish_map(hd_expander *x, hd_frame *frame, const hd_view *unsplit, const char *name) {
  for (uint32_t i = 0; i < frame->checks.count; i++) {
    hd_index_check check = frame->checks.items[i];
    check.message = hd_format(x->arena, "node '%s' failed: %s", name, check.message);
    HD_PUSH(x->arena, x->program->index_checks, check);
  }
  return hd_frame_finish(frame, unsplit, x->arena);
}

void hd_forget_results(hd_expander *x) {
  x->env.results = (__typeof__(x->env.results)){0};
  x->extra_counts = (hd_table){0};
}

hd_status hd_check_operands(hd_expander *x, const hd_operands *operands, uint32_t first,
                            bool may_read_target) {
  const hd_access *accesses = operands->accesses.items;
  for (uint32_t w = first; w < operands->accesses.count; w++) {
    if (!(accesses[w].mode & HD_WRITE)) continue;
    const hd_view *written = &accesses[w].view;
    const hd_buffer *buffer = &x->program->buffers.items[written->buffer];
    if (buffer->role == HEDDLE_INPUT)
      return HD_INVALID(x->err, operands->positions.items[w],
                        "'%s' is an input, so nothing may write it", buffer->name);
    for (uint32_t i = 0; i < operands->accesses.count; i++) {
      const hd_view *other = &accesses[i].view;
      if (i == w || other->buffer != written->buffer) continue;
      if (!hd_box_overlaps(&other->box, &written->box)) continue;
      if (may_read_target && hd_box_equal(&other->box, &written->box)) continue;
      return HD_INVALID(x->err, operands->positions.items[i],
                        "%s overlaps %s, which the same node writes; write to another buffer",
                        hd_buffer_format_part(buffer, &other->box, x->scratch),
                        hd_buffer_format_part(buffer, &written->box, x->scratch));
    }
  }
  return HEDDLE_OK;
}

void hd_open_block(hd_expander *x, const hd_node *node, hd_control_block block) {
  hd_program *program = x->program;
  hd_task task = hd_bare_task(x, node, HD_TASK_BLOCK);
  task.inner = program->blocks.count;
  block.parent = x->block;
  block.depth = program->blocks.items[x->block].depth + 1;
  block.task = program->tasks.count;
  block.first = block.task + 1;
  hd_add_task(x, task);
  HD_PUSH(x->arena, program->blocks, block);
  x->block = task.inner;
  x->env.is_in_branch |= hd_is_branch(block.kind);
}

void hd_close_block(hd_expander *x) {
  hd_control_block *block = &x->program->blocks.items[x->block];
  block->end = x->program->tasks.count;
  x->block = block->parent;
  x->env.is_in_branch = false;
  for (uint32_t b = x->block; b; b = x->program->blocks.items[b].parent)
    x->env.is_in_branch |= hd_is_branch(x->program->blocks.items[b].kind);
}

hd_view hd_add_temp(hd_expander *x, const char *name, hd_pos pos, hd_type type,
                    const heddle_shape *shape) {
  hd_box whole = hd_box_of_shape(shape);
  hd_term zero = {.kind = HD_TERM_LITERAL, .type = type};
  HD_PUSH(x->arena, x->program->buffers,
          (hd_buffer){.name = hd_strdup(x->arena, name),
                      .pos = pos,
                      .role = HEDDLE_TEMP,
                      .type = type,
                      .shape = *shape,
                      .whole = whole,
                      .bytes = hd_box_volume(&whole) * hd_type_size(type),
                      .home = HD_NONE,
                      .init = hd_keep_formula(x, (hd_formula){&zero, 1})});
  return (hd_view){.buffer = x->program->buffers.count - 1, .box = whole};
}

hd_status hd_evaluate_device(hd_expander *x, const hd_expr *expr, uint32_t *out) {
  if (!expr) return HEDDLE_OK;
  int64_t device;
  uint32_t count = x->program->device_count;
  hd_status status =
      hd_evaluate_integer(&x->env, expr, "a device", 0, HD_MAX_DEVICES - 1, &device, x->err);
  // One more device may mend a negative pin, such as `devices - 2` on one device.
  if (device < 0) x->devices_wanted = count + 1;
  HD_TRY(status);
  *out = (uint32_t)device;
  if (*out < count) return HEDDLE_OK;
  x->devices_wanted = *out + 1;
  return HD_INVALID(x->err, expr->pos, "there is no device %u: the machine has %u device%s", *out,
                    count, count == 1 ? "" : "s");
}
