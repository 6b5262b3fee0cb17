// The condition of a `while`, or of an `if` that is decided at run time.
#include "engine/passes/expand/expander.h"

static hd_status require_single_elements(hd_expander *x, const hd_expr *expr) {
  if (!(expr->uses & HD_USES_VIEW)) return HEDDLE_OK;
  if (expr->kind != HD_EXPR_VIEW) {
    for (uint32_t i = 0; i < expr->arg_count; i++)
      HD_TRY(require_single_elements(x, expr->args[i]));
    return HEDDLE_OK;
  }
  hd_view view;
  HD_TRY(hd_evaluate_view(&x->env, expr, &view, x->err));
  if (hd_box_volume(&view.box) == 1) return HEDDLE_OK;
  heddle_shape shape = hd_view_shape(&view);
  return HD_INVALID(x->err, expr->pos,
                    "a condition reads single elements, but this view of '%s' has the shape %s; "
                    "index it, or 'reduce' it first",
                    x->program->buffers.items[view.buffer].name, hd_shape_format(&shape, x->brief));
}

hd_status hd_make_condition(hd_expander *x, const hd_node *node, hd_task *out) {
  HD_TRY(require_single_elements(x, node->control));
  *out = hd_bare_task(x, node, HD_TASK_CONDITION);
  hd_map *map = HD_NEW(x->arena, hd_map);
  map->unsplit = hd_add_temp(x, hd_format(x->brief, "predicate of %s", out->name), node->pos,
                             HEDDLE_BOOL, &(heddle_shape){0});
  hd_operands operands = {0};
  hd_operands_add(&operands, map->unsplit, HD_WRITE, node->pos, x->brief);
  HD_TRY(hd_lower(&x->env, node->control, HEDDLE_BOOL, &operands, x->brief, &map->formula, x->err));
  map->formula = hd_keep_formula(x, map->formula);
  out->map = map;
  out->access_count = operands.accesses.count;
  out->accesses = HD_COPY_ARRAY(x->arena, hd_access, operands.accesses.items, out->access_count);
  return HEDDLE_OK;
}
