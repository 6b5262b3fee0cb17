// Graph to program: unrolls `for`, expands each `call` in place, decides a constant `if`, and makes
// each `repeat` a block. O(tasks), whatever the number of rounds.
#include <inttypes.h>

#include "engine/passes/expand/control.h"
#include "engine/passes/passes.h"

static hd_status expand_list(hd_expander *x, const hd_nodes *nodes);

static hd_status expand_iteration(hd_expander *x, const hd_node *node, int64_t value) {
  uint32_t outer_device = x->device;
  hd_env_iterate(&x->env, node, value);
  HD_PUSH(x->scratch, x->indices, value);
  HD_TRY(hd_evaluate_device(x, node->device, &x->device));
  HD_TRY(expand_list(x, &node->body));
  x->indices.count--;
  x->device = outer_device;
  return HEDDLE_OK;
}

static hd_status expand_for(hd_expander *x, const hd_node *node) {
  hd_range range;
  HD_TRY(hd_evaluate_range(&x->env, node, &range, x->err));
  double outer_position = x->band_position;
  if (!x->indices.count) x->has_even_parts = false;
  for (int64_t turn = 0; turn < range.length; turn++) {
    int64_t i = range.start + turn * range.step;
    if (range.length > 1) x->band_position = ((double)turn + 0.5) / (double)range.length;
    hd_status status = expand_iteration(x, node, i);
    if (status != HEDDLE_OK)
      return HD_FAIL(x->err, status, x->err->pos, "%s (where %s = %" PRId64 ")",
                     hd_error_message(x->err), x->env.graph->variables.items[node->variable].name,
                     i);
  }
  x->band_position = outer_position;
  return HEDDLE_OK;
}

static hd_status expand_call(hd_expander *x, const hd_node *node) {
  uint32_t first_task = x->program->tasks.count;
  hd_status status = hd_enter_call(x, node);
  if (status == HEDDLE_OK) status = expand_list(x, &node->body);
  if (status == HEDDLE_OK) status = hd_leave_call(x, node, first_task);
  return hd_name_call(status, x->env.graph, node, x->err);
}

static hd_status expand_if(hd_expander *x, const hd_node *node) {
  if (node->control->uses & HD_USES_RUN_TIME) return hd_expand_branches(x, node, expand_list);
  hd_number condition;
  HD_TRY(hd_evaluate(&x->env, node->control, &condition, x->err));
  return expand_list(x, condition.real != 0 ? &node->body : &node->otherwise);
}

// It has no `default`, so that the compiler asks for each new kind of node.
static hd_status expand_kind(hd_expander *x, const hd_node *node) {
  switch (node->kind) {
    case HD_NODE_KERNEL: return hd_expand_kernel(x, node);
    case HD_NODE_GEMM: return hd_expand_gemm(x, node);
    case HD_NODE_FFT: return hd_expand_fft(x, node);
    case HD_NODE_FOR: return expand_for(x, node);
    case HD_NODE_REPEAT: return hd_expand_repeat(x, node, expand_list);
    case HD_NODE_IF: return expand_if(x, node);
    case HD_NODE_WHILE: return hd_expand_while(x, node, expand_list);
    case HD_NODE_CALL: return expand_call(x, node);
    case HD_NODE_REDUCE:
    case HD_NODE_COPY:
    case HD_NODE_MAP: break;
  }
  return hd_expand_lines(x, node);
}

// Shares a node's `cost` equally among its tasks that have none yet, counting one in an inner loop
// once for each round. The parts that Heddle has chosen divide what their whole would have had.
static hd_status apply_cost(hd_expander *x, const hd_node *node, hd_task_range range) {
  hd_program *program = x->program;
  if (node->cost_is_list && node->cost_ns.count != program->device_count) {
    x->devices_wanted = node->cost_ns.count;
    return HD_INVALID(x->err, node->cost_pos,
                      "this lists %u times, but the machine has %u device%s", node->cost_ns.count,
                      program->device_count, program->device_count == 1 ? "" : "s");
  }
  if (!node->cost_ns.count) return HEDDLE_OK;
  hd_task *first = program->tasks.items + range.first, *end = program->tasks.items + range.end;
  double *share_ns = HD_NEW_ARRAY(x->arena, double, program->device_count), launches = 0;
  for (hd_task *task = first; task < end; task++) {
    if (!hd_task_has_work(task) || task->kind == HD_TASK_CONDITION || task->cost_ns ||
        task->stage != HD_STAGE_FIRST)
      continue;
    task->cost_ns = share_ns;
    task->cost_is_for_speed_1 = !node->cost_is_list;
    launches +=
        hd_block_total_rounds(program, task->block) * (task->part_share ? task->part_share : 1);
  }
  launches /= hd_block_total_rounds(program, x->block);
  for (uint32_t d = 0; d < program->device_count && launches > 0; d++)
    share_ns[d] = node->cost_ns.items[node->cost_is_list ? d : 0] / launches;
  for (hd_task *task = first; task < end; task++) {
    if (task->cost_ns != share_ns || !task->part_share) continue;
    double *own_ns = HD_NEW_ARRAY(x->arena, double, program->device_count);
    for (uint32_t d = 0; d < program->device_count; d++) own_ns[d] = share_ns[d] * task->part_share;
    task->cost_ns = own_ns;
  }
  return HEDDLE_OK;
}

static hd_status expand_node(hd_expander *x, const hd_node *node) {
  hd_program *program = x->program;
  uint32_t outer_device = x->device;
  hd_task_range range = {.first = program->tasks.count};
  const hd_node *outer_node = x->node;
  x->node = node;
  hd_arena_clear(x->brief);
  hd_forget_results(x);
  hd_env_enter(&x->env, node);
  if (node->kind != HD_NODE_FOR) HD_TRY(hd_evaluate_device(x, node->device, &x->device));
  HD_TRY(expand_kind(x, node));
  // What comes after a node with no work still comes after all that the node came after.
  bool is_empty =
      program->tasks.count == range.first || HD_LAST(program->tasks).kind == HD_TASK_BLOCK;
  if (is_empty && node->is_named && node->after.count)
    hd_add_task(x, hd_bare_task(x, node, HD_TASK_NOTHING));
  range.end = program->tasks.count;
  x->node = outer_node;
  x->device = outer_device;
  HD_TRY(apply_cost(x, node, range));
  HD_TRY(hd_names_add(x, node, range, false));
  return hd_names_refer(x, node, range);
}

static hd_status expand_list(hd_expander *x, const hd_nodes *nodes) {
  for (uint32_t i = 0; i < nodes->count; i++) HD_TRY(expand_node(x, nodes->items[i]));
  return HEDDLE_OK;
}

static hd_status expand_graph(hd_expander *x, const hd_graph *graph,
                              const hd_overrides *overrides) {
  HD_PUSH(x->arena, x->program->blocks,
          (hd_control_block){.rounds = 1, .parent = HD_NONE, .task = HD_NONE});
  x->env = (hd_env){graph, x->program, .measure = hd_measure_view, .arena = x->scratch,
                    .brief = x->brief};
  HD_TRY(hd_env_start(&x->env, overrides, x->err));
  HD_TRY(hd_expand_declarations(x, overrides));
  HD_TRY(hd_check_expansion(x, &graph->nodes));
  HD_TRY(expand_list(x, &graph->nodes));
  HD_TRY(hd_names_resolve(x));
  x->program->blocks.items[0].end = x->program->tasks.count;
  return HEDDLE_OK;
}

hd_status hd_expand(const hd_graph *graph, const hd_overrides *overrides, uint32_t device_count,
                    hd_arena *arena, hd_expansion *out, hd_error *err) {
  hd_program *program = HD_NEW(arena, hd_program);
  *program = (hd_program){.source = hd_copy_source(&graph->source, arena),
                          .name = hd_strdup(arena, graph->name),
                          .description = hd_strdup(arena, graph->description),
                          .device_count = device_count};
  hd_arena *scratch = hd_arena_child(arena);
  hd_expander x = {.program = program,
                   .entries = overrides->entries,
                   .splits = overrides->splits,
                   .device = HD_NONE,
                   .band_position = -1,
                   .names = hd_names_create(scratch),
                   .task_names = hd_task_names_create(graph, scratch),
                   .arena = arena,
                   .scratch = scratch,
                   .brief = hd_arena_child(scratch),
                   .err = err};
  hd_status status = expand_graph(&x, graph, overrides);
  *out = (hd_expansion){program, x.devices_wanted};
  hd_arena_clear(scratch);
  return status;
}
