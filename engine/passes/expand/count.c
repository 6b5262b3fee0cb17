// Counts what a graph will expand to, in no memory, so that one past the limit is refused before
// any of it is made. O(nodes after expansion, up to the limit).
#include "engine/passes/expand/swap.h"

// The fuzzer builds with a lower one.
#ifndef HD_MAX_INSTANCES
#define HD_MAX_INSTANCES 4000000
#endif

typedef struct {
  hd_expander *x;
  hd_env *env;
  hd_buffer *locals;  // They stand in for the temps of calls.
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
    hd_env_iterate(c->env, node, range.start + turn * range.step);
    if (!count_list(c, &node->body)) return stop_at(c, node->pos);
  }
  return true;
}

static bool count_copies(counter *c, const hd_nodes *nodes, uint64_t count) {
  while (count--)
    if (!count_list(c, nodes)) return false;
  return true;
}

static bool count_call(counter *c, const hd_node *node) {
  for (uint32_t id = node->first_local; id < node->first_local + node->local_count; id++) {
    const hd_buffer_decl *decl = &c->env->graph->locals.items[id];
    c->locals[id] = (hd_buffer){.name = decl->name, .type = decl->type};
    if (hd_size_buffer(c->x, decl, &c->locals[id]) != HEDDLE_OK) return false;
  }
  return add(c, node->local_count) && count_list(c, &node->body);
}

static bool count_controlled(counter *c, const hd_node *node) {
  hd_number control;
  int64_t period = hd_swap_period(node);
  if (node->kind == HD_NODE_WHILE || node->control->uses & HD_USES_RUN_TIME)
    return count_copies(c, &node->body, (uint64_t)period) && count_list(c, &node->otherwise);
  if (node->kind == HD_NODE_IF)
    return hd_evaluate(c->env, node->control, &control, NULL) == HEDDLE_OK &&
           count_list(c, control.real != 0 ? &node->body : &node->otherwise);
  int64_t rounds;
  return hd_evaluate_integer(c->env, node->control, "", 0, INT64_MAX, &rounds, NULL) == HEDDLE_OK &&
         count_copies(c, &node->body,
                      (uint64_t)(rounds % period + (rounds >= period ? period : 0)));
}

static bool count_work(counter *c, const hd_node *node) {
  uint64_t lines = HD_MAX(node->lines.count, 1);
  for (uint32_t i = 0; i < node->lines.count; i++)
    lines += node->lines.items[i].value->reduction_count;
  int64_t parts;
  if (!node->split ||
      hd_evaluate_integer(c->env, node->split, "", 1, INT32_MAX, &parts, NULL) != HEDDLE_OK)
    return add(c, lines - 1);
  if (add(c, lines * (uint64_t)parts)) return true;
  return parts > HD_MAX_INSTANCES ? stop_at(c, node->split->pos) : false;
}

static bool count_node(counter *c, const hd_node *node) {
  if (!add(c, 1)) return false;
  hd_arena_clear(c->env->brief);
  hd_env_enter(c->env, node);
  if (node->kind == HD_NODE_FOR) return count_for(c, node);
  if (node->kind == HD_NODE_CALL) return count_call(c, node);
  return node->control ? count_controlled(c, node) : count_work(c, node);
}

static bool count_list(counter *c, const hd_nodes *nodes) {
  for (uint32_t i = 0; i < nodes->count; i++)
    if (!count_node(c, nodes->items[i])) return false;
  return true;
}

static hd_status check(counter c, const hd_nodes *nodes) {
  for (uint32_t i = 0; i < nodes->count; i++) {
    if (count_node(&c, nodes->items[i])) continue;
    if (c.count <= HD_MAX_INSTANCES) break;
    return HD_INVALID(c.x->err, c.cause.line ? c.cause : nodes->items[i]->pos,
                      "the graph expands to more than %d nodes; 'repeat' runs its nodes many times "
                      "without expanding them",
                      HD_MAX_INSTANCES);
  }
  return HEDDLE_OK;
}

hd_status hd_check_expansion(hd_expander *x, const hd_nodes *nodes) {
  const hd_graph *graph = x->env.graph;
  hd_program shapes = *x->program;
  shapes.buffers.items =
      HD_NEW_ARRAY(x->scratch, hd_buffer, graph->buffers.count + graph->locals.count);
  for (uint32_t b = 0; b < graph->buffers.count; b++)
    shapes.buffers.items[b] = x->program->buffers.items[b];
  x->env.program = &shapes;
  x->env.is_in_branch = true;
  hd_status status =
      check((counter){x, &x->env, .locals = shapes.buffers.items + graph->buffers.count}, nodes);
  x->env.program = x->program;
  x->env.is_in_branch = false;
  return status;
}
