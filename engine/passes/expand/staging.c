#include "engine/passes/expand/staging.h"

hd_line hd_side_line(hd_expander *x, const hd_node *node) {
  if (!node->split) return (hd_line){node, {node->name, node->pos}, true};
  hd_node *unsplit = HD_COPY_ARRAY(x->brief, hd_node, node, 1);
  unsplit->split = unsplit->split_axis = NULL;
  return (hd_line){unsplit, {node->name, node->pos}, true};
}

hd_status hd_stage(hd_expander *x, const hd_node *node, hd_mode mode, hd_pos pos, hd_tensor *t,
                   hd_stagings *pending) {
  hd_line whole = hd_side_line(x, node), line = hd_extra_line(x, &whole, "copy in");
  hd_staging made = {hd_add_temp_tensor(x, line.label, hd_tensor_type(x->program, t), &t->size), *t,
                     pos};
  if (mode & HD_WRITE) {
    HD_TRY(hd_check_target(x, t, pos));
    HD_PUSH(x->brief, *pending, made);
  }
  *t = made.temp;
  return mode & HD_READ ? hd_add_map_line(x, &line, t, pos, hd_tensor_expr(x, &made.view, pos))
                        : HEDDLE_OK;
}

hd_status hd_unstage(hd_expander *x, const hd_node *node, const hd_stagings *pending) {
  for (const hd_staging *s = pending->items; s < pending->items + pending->count; s++) {
    hd_line whole = hd_side_line(x, node), line = hd_extra_line(x, &whole, "copy out");
    HD_TRY(hd_add_map_line(x, &line, &s->view, s->pos, hd_tensor_expr(x, &s->temp, s->pos)));
  }
  return HEDDLE_OK;
}
