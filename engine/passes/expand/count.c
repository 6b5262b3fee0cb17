// Counts what a graph will expand to, in no memory, so that one past the limit is refused before
// any of it is made. O(nodes after expansion, up to the limit).
#include "engine/passes/expand/expander.h"

// The fuzzer builds with a lower one.
#ifndef HD_MAX_INSTANCES
#define HD_MAX_INSTANCES 4000000
#endif

typedef struct {
  hd_env *env;
  uint64_t count;
  hd_pos cause;  // The innermost loop or split that was open when counting stopped.
} counter;

// Each of these returns false to stop: past the limit, or at a fault that expansion will report.
static bool count_list(counter *c, const hd_nodes *nodes);

static bool add(counter *c, uint64_t count) {
  c->count += count;
  return c->count <= HD_MAX_INSTANCES;
}

static bool stop_at(counter *c, hd_pos pos) {
  if (!c->cause.line) c->cause = pos;
  return false;
}

static bool count_for(counter *c, const hd_node *node) {
  hd_range range;
  if (hd_evaluate_range(c->env, node, &range, NULL) != HEDDLE_OK) return false;
  if (!add(c, (uint64_t)range.length)) return stop_at(c, node->pos);
  for (int64_t turn = 0; turn < range.length; turn++) {
    hd_env_enter(c->env, node, range.start + turn * range.step);
    if (!count_list(c, &node->body)) return stop_at(c, node->pos);
  }
  return true;
}

static bool count_controlled(counter *c, const hd_node *node) {
  hd_number control;
  if (node->kind == HD_NODE_WHILE || node->control->uses & HD_USES_RUN_TIME)
    return count_list(c, &node->body) && count_list(c, &node->otherwise);
  if (node->kind == HD_NODE_IF)
    return hd_evaluate(c->env, node->control, &control, NULL) == HEDDLE_OK &&
           count_list(c, control.real != 0 ? &node->body : &node->otherwise);
  int64_t rounds;
  return hd_evaluate_integer(c->env, node->control, "", 0, INT64_MAX, &rounds, NULL) == HEDDLE_OK &&
         (!rounds || count_list(c, &node->body));
}

static bool count_work(counter *c, const hd_node *node) {
  uint64_t lines = HD_MAX(node->lines.count, 1);
  int64_t parts;
  if (!node->split ||
      hd_evaluate_integer(c->env, node->split, "", 1, INT32_MAX, &parts, NULL) != HEDDLE_OK)
    return add(c, lines - 1);
  if (add(c, lines * (uint64_t)parts)) return true;
  return parts > HD_MAX_INSTANCES ? stop_at(c, node->split->pos) : false;
}

static bool count_node(counter *c, const hd_node *node) {
  if (!add(c, 1)) return false;
  if (node->kind == HD_NODE_FOR) return count_for(c, node);
  return node->control ? count_controlled(c, node) : count_work(c, node);
}

static bool count_list(counter *c, const hd_nodes *nodes) {
  for (uint32_t i = 0; i < nodes->count; i++)
    if (!count_node(c, nodes->items[i])) return false;
  return true;
}

hd_status hd_check_expansion(hd_expander *x, const hd_nodes *nodes) {
  counter c = {.env = &x->env};
  for (uint32_t i = 0; i < nodes->count; i++) {
    if (count_node(&c, nodes->items[i])) continue;
    if (c.count <= HD_MAX_INSTANCES) break;
    return HD_INVALID(x->err, c.cause.line ? c.cause : nodes->items[i]->pos,
                      "the graph expands to more than %d nodes; 'repeat' runs its nodes many times "
                      "without expanding them",
                      HD_MAX_INSTANCES);
  }
  return HEDDLE_OK;
}
