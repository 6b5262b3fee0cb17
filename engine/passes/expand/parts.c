// What the built-in operations share: `split`, and temps of their own.
#include "engine/passes/expand/expander.h"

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
                      .init = {HD_COPY_ARRAY(x->arena, hd_term, &zero, 1), 1}});
  return (hd_view){.buffer = x->program->buffers.count - 1, .box = whole};
}

static int64_t part_start(int64_t part, int64_t rows, int64_t parts) {
  return part * (rows / parts) + part * (rows % parts) / parts;
}

hd_status hd_add_parts(hd_expander *x, const hd_node *node, int64_t rows, hd_part_adder add,
                       const void *context) {
  int64_t parts = 1;
  if (node->split)
    HD_TRY(hd_evaluate_integer(&x->env, node->split, "'split'", 1, INT32_MAX, &parts, x->err));
  if (rows == HD_NO_ROWS) return add(x, context, 0, 1);
  if (!node->split) return add(x, context, 0, rows);
  double outer_position = x->band_position;
  for (int64_t p = 0; p < parts; p++) {
    if (parts > 1) x->band_position = ((double)p + 0.5) / (double)parts;
    uint32_t first = x->program->tasks.count;
    HD_PUSH(x->scratch, x->indices, p);
    HD_TRY(add(x, context, part_start(p, rows, parts), part_start(p + 1, rows, parts)));
    HD_TRY(hd_names_add(x, node, (hd_task_range){first, x->program->tasks.count}, true));
    x->indices.count--;
  }
  x->band_position = outer_position;
  return HEDDLE_OK;
}
