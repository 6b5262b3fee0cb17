// A `while`, or an `if` that is decided at run time: a block that holds a test and the branches.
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

static hd_status make_test(hd_expander *x, const hd_node *node, hd_task *out) {
  HD_TRY(require_single_elements(x, node->control));
  *out = hd_bare_task(x, node, HD_TASK_TEST);
  hd_map *map = HD_NEW(x->arena, hd_map);
  map->unsplit = hd_add_temp(x, hd_format(x->brief, "verdict of %s", out->name), node->pos,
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

static hd_status add_loop(hd_expander *x, const hd_node *node, hd_task test) {
  int64_t max;
  HD_TRY(hd_evaluate_integer(&x->env, node->max, "'max'", 0, INT64_MAX, &max, x->err));
  hd_open_block(x, node,
                (hd_block){.kind = HD_BLOCK_WHILE,
                           .rounds = (uint64_t)max,
                           .continues_at_max = node->continues_at_max});
  HD_TRY(hd_expand_list(x, &node->body));
  hd_add_task(x, test);
  hd_close_block(x);
  return HEDDLE_OK;
}

static hd_status add_branch(hd_expander *x, const hd_node *node, hd_block_kind kind) {
  hd_open_block(x, node, (hd_block){.kind = kind, .rounds = 1});
  HD_TRY(hd_expand_list(x, kind == HD_BLOCK_THEN ? &node->body : &node->otherwise));
  hd_close_block(x);
  return HEDDLE_OK;
}

hd_status hd_expand_choice(hd_expander *x, const hd_node *node) {
  hd_task test;
  HD_TRY(make_test(x, node, &test));
  hd_open_block(x, node, (hd_block){.kind = HD_BLOCK_CHOICE, .rounds = 1});
  hd_add_task(x, test);
  if (node->kind == HD_NODE_WHILE) {
    HD_TRY(add_loop(x, node, test));
  } else {
    HD_TRY(add_branch(x, node, HD_BLOCK_THEN));
    HD_TRY(add_branch(x, node, HD_BLOCK_ELSE));
  }
  hd_close_block(x);
  return HEDDLE_OK;
}
