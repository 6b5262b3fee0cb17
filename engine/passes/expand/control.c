// A loop with a `swap` has a copy of its nodes for each *turn* of its period. Where the run decides
// its rounds, a temp counts the turns, and a branch picks the copy.
#include "engine/passes/expand/control.h"

#include "engine/passes/expand/lines.h"
#include "engine/passes/expand/ranges.h"
#include "engine/passes/expand/swap.h"

// A temp of one element that a loop keeps for itself.
typedef struct {
  uint32_t buffer;  // HD_NONE where it has no need of it.
  const char *word;
} variable;

typedef struct {
  hd_expander *x;
  const hd_node *node;
  hd_list_expander expand_list;
  uint32_t period;
  variable left, turn, goes_on;
} loop;

// ---- Conditions

static hd_status require_single_elements(hd_expander *x, const hd_expr *expr) {
  if (!(expr->uses & HD_USES_VIEW)) return HEDDLE_OK;
  if (!hd_expr_is_view(expr)) {
    for (uint32_t i = 0; i < expr->arg_count; i++)
      HD_TRY(require_single_elements(x, expr->args[i]));
    return HEDDLE_OK;
  }
  hd_tensor *t = HD_NEW(x->brief, hd_tensor);
  HD_TRY(hd_evaluate_tensor(&x->env, expr, t, x->err));
  hd_box box = hd_box_of_shape(&t->size.shape);
  if (hd_box_volume(&box) == 1 && !hd_extents_vary(&t->size)) return HEDDLE_OK;
  return HD_INVALID(x->err, expr->pos,
                    "a condition reads single elements, but this view of '%s' has the shape %s; "
                    "index it, or reduce it, as with any() or all()",
                    x->program->buffers.items[t->view.buffer].name,
                    hd_extents_format(&t->size, x->brief));
}

static hd_status prepare_condition(hd_expander *x, const hd_node *node, const hd_expr *expr) {
  hd_forget_results(x);
  HD_TRY(hd_add_results(x, &(hd_line){node, .label = {node->name, node->pos}}, expr));
  return require_single_elements(x, expr);
}

// The task is not added, but those of its reductions are.
static hd_status make_condition(hd_expander *x, const hd_node *node, const hd_expr *expr,
                                hd_task *out) {
  HD_TRY(prepare_condition(x, node, expr));
  *out = hd_bare_task(x, node, HD_TASK_CONDITION);
  hd_view view = hd_add_temp(x, hd_format(x->brief, "predicate of %s", out->name), node->pos,
                             HEDDLE_BOOL, &(heddle_shape){0});
  hd_tensor predicate = hd_tensor_of(x->program, &view);
  hd_frame frame = hd_frame_start(x->program, &predicate.size, NULL, node->pos, x->brief);
  HD_TRY(hd_lower_map(&x->env, expr, &predicate, &frame, x->err));
  hd_map map = hd_finish_map(x, &frame, &view, out->name);
  out->map = HD_COPY_ARRAY(x->arena, hd_map, &map, 1);
  out->access_count = frame.operands.accesses.count;
  out->accesses =
      HD_COPY_ARRAY(x->arena, hd_access, frame.operands.accesses.items, out->access_count);
  return HEDDLE_OK;
}

static hd_status open_conditional(hd_expander *x, const hd_node *node, const hd_expr *expr,
                                  hd_task *condition) {
  HD_TRY(make_condition(x, node, expr, condition));
  hd_open_block(x, node, (hd_control_block){.kind = HD_BLOCK_CONDITIONAL, .rounds = 1});
  hd_add_task(x, *condition);
  return HEDDLE_OK;
}

static hd_status open_then(hd_expander *x, const hd_node *node, const hd_expr *expr) {
  hd_task condition;
  HD_TRY(open_conditional(x, node, expr, &condition));
  hd_open_block(x, node, (hd_control_block){.kind = HD_BLOCK_THEN, .rounds = 1});
  return HEDDLE_OK;
}

static void open_else(hd_expander *x, const hd_node *node) {
  hd_close_block(x);
  hd_open_block(x, node, (hd_control_block){.kind = HD_BLOCK_ELSE, .rounds = 1});
}

static void close_conditional(hd_expander *x) {
  hd_close_block(x);
  hd_close_block(x);
}

hd_status hd_expand_branches(hd_expander *x, const hd_node *node, hd_list_expander expand_list) {
  HD_TRY(open_then(x, node, node->control));
  HD_TRY(expand_list(x, &node->body));
  open_else(x, node);
  HD_TRY(expand_list(x, &node->otherwise));
  close_conditional(x);
  return HEDDLE_OK;
}

// ---- A loop's own variables

static variable add_variable(const loop *l, const char *word, hd_type type) {
  const char *name = hd_format(l->x->brief, "%s of %s", word, hd_task_name(l->x, l->node->name));
  return (variable){hd_add_temp(l->x, name, l->node->pos, type, &(heddle_shape){0}).buffer, word};
}

static const hd_expr *value_of(const loop *l, variable v) {
  hd_tensor t = hd_tensor_of(l->x->program, &(hd_view){.buffer = v.buffer});
  return hd_tensor_expr(l->x, &t, l->node->pos);
}

static const hd_expr *number(const loop *l, int64_t value) {
  return hd_make_integer(value, l->node->pos, l->x->brief);
}

static const hd_expr *apply(const loop *l, hd_op op, variable v, int64_t value) {
  return hd_make_op(op, value_of(l, v), number(l, value), NULL, l->x->brief);
}

// Each assignment has a name of its own.
static hd_status assign(const loop *l, variable v, const hd_expr *value) {
  hd_line line = {l->node,
                  .label = {hd_format(l->x->brief, "%s, %s", l->node->name, v.word), l->node->pos}};
  uint32_t outer = hd_open_name_scope(l->x);
  HD_TRY(hd_add_map_line(l->x, &line, value_of(l, v)->tensor, l->node->pos, value));
  l->x->name_scope = outer;
  return HEDDLE_OK;
}

// Under the names as they are now.
static hd_status note_condition(const loop *l) {
  if (l->goes_on.buffer == HD_NONE) return HEDDLE_OK;
  uint32_t outer = hd_open_name_scope(l->x);
  HD_TRY(prepare_condition(l->x, l->node, l->node->control));
  l->x->name_scope = outer;
  return assign(l, l->goes_on, l->node->control);
}

// ---- Loops

static hd_status add_turn(const loop *l) {
  uint32_t outer = l->period > 1 ? hd_open_name_scope(l->x) : l->x->name_scope;
  HD_TRY(l->expand_list(l->x, &l->node->body));
  l->x->name_scope = outer;
  hd_swap_names(&l->x->env, l->node);
  return HEDDLE_OK;
}

// The check of temps cannot see that a turn runs only after those before it.
static hd_status add_turns_from(const loop *l, uint32_t turn) {
  hd_expander *x = l->x;
  bool is_last = turn + 1 == l->period;
  uint32_t first = x->program->tasks.count;
  if (!is_last) HD_TRY(open_then(x, l->node, apply(l, HD_OP_EQ, l->turn, turn)));
  HD_TRY(add_turn(l));
  HD_TRY(note_condition(l));
  for (uint32_t t = first; turn && t < x->program->tasks.count; t++)
    x->program->tasks.items[t].may_read_gaps = true;
  if (l->period > 1) HD_TRY(assign(l, l->turn, number(l, is_last ? 0 : turn + 1)));
  if (is_last) return HEDDLE_OK;
  open_else(x, l->node);
  HD_TRY(add_turns_from(l, turn + 1));
  close_conditional(x);
  return HEDDLE_OK;
}

static const hd_expr *condition_of(const loop *l) {
  return l->left.buffer != HD_NONE      ? apply(l, HD_OP_GT, l->left, 0)
         : l->goes_on.buffer != HD_NONE ? value_of(l, l->goes_on)
                                        : l->node->control;
}

static hd_status add_while(loop *l, uint64_t most_rounds) {
  hd_expander *x = l->x;
  hd_task condition;
  if (l->period > 1) HD_TRY(assign(l, l->turn = add_variable(l, "turn", HEDDLE_I32), number(l, 0)));
  HD_TRY(note_condition(l));
  HD_TRY(open_conditional(x, l->node, condition_of(l), &condition));
  hd_open_block(x, l->node,
                (hd_control_block){.kind = HD_BLOCK_WHILE,
                                   .rounds = most_rounds,
                                   .continues_at_max = l->node->continues_at_max});
  HD_TRY(add_turns_from(l, 0));
  if (l->left.buffer != HD_NONE) HD_TRY(assign(l, l->left, apply(l, HD_OP_SUB, l->left, 1)));
  if (condition_of(l)->reduction_count) {
    uint32_t outer = hd_open_name_scope(x);
    const char *name = condition.name;
    HD_TRY(make_condition(x, l->node, l->node->control, &condition));
    condition.name = name;
    x->name_scope = outer;
  }
  hd_add_task(x, condition);
  close_conditional(x);
  for (uint32_t turn = 1; turn < l->period; turn++) {
    HD_TRY(open_then(x, l->node, apply(l, HD_OP_EQ, l->turn, turn)));
    HD_TRY(hd_swap_contents(x, l->node, turn));
    open_else(x, l->node);
    close_conditional(x);
  }
  return HEDDLE_OK;
}

static hd_status start_loop(hd_expander *x, const hd_node *node, hd_list_expander expand_list,
                            loop *out) {
  variable none = {.buffer = HD_NONE};
  *out = (loop){x, node, expand_list, hd_swap_period(node), none, none, none};
  return hd_check_swaps(x, node);
}

hd_status hd_expand_while(hd_expander *x, const hd_node *node, hd_list_expander expand_list) {
  loop l;
  int64_t max;
  HD_TRY(start_loop(x, node, expand_list, &l));
  HD_TRY(hd_evaluate_integer(&x->env, node->max, "'max'", 0, INT64_MAX, &max, x->err));
  if (l.period > 1) l.goes_on = add_variable(&l, "condition", HEDDLE_BOOL);
  return add_while(&l, (uint64_t)max);
}

static hd_status add_varying_repeat(loop *l) {
  hd_expander *x = l->x;
  int64_t most;
  HD_TRY(hd_find_most(&x->env, l->node->control, "the number of rounds", HD_UNBOUNDED - 1, &most,
                      x->err));
  if (!most) return HEDDLE_OK;
  l->left = add_variable(l, "rounds left", HEDDLE_I64);
  HD_TRY(assign(l, l->left, hd_make_position(l->node->control, x->brief)));
  return add_while(l, (uint64_t)most);
}

hd_status hd_expand_repeat(hd_expander *x, const hd_node *node, hd_list_expander expand_list) {
  loop l;
  int64_t rounds;
  HD_TRY(start_loop(x, node, expand_list, &l));
  if (node->control->uses & HD_USES_RUN_TIME) return add_varying_repeat(&l);
  HD_TRY(hd_evaluate_integer(&x->env, node->control, "the number of rounds", 0, INT64_MAX, &rounds,
                             x->err));
  if (rounds >= l.period) {
    hd_open_block(
        x, node,
        (hd_control_block){.kind = HD_BLOCK_REPEAT, .rounds = (uint64_t)rounds / l.period});
    for (uint32_t turn = 0; turn < l.period; turn++) HD_TRY(add_turn(&l));
    hd_close_block(x);
  }
  uint32_t left = (uint32_t)(rounds % l.period);
  for (uint32_t turn = 0; left && turn < l.period; turn++)
    if (turn < left)
      HD_TRY(add_turn(&l));
    else
      hd_swap_names(&x->env, node);
  return hd_swap_contents(x, node, left);
}
