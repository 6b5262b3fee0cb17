// Gives each batch a wrapper and rows. Batches of the same kernels in the same form share a
// wrapper, and the rounds of an unrolled loop share rows.
#include "engine/codegen/batches.h"

#include "engine/codegen/rows.h"

// The module of wrappers for one compute capability.
typedef struct {
  uint32_t arch;
  uint32_t id;       // Among the modules of the code.
  uint32_t patcher;  // A function.
  hd_wrapper_module source;
} target;

typedef struct {
  const hd_plan *plan;
  const hd_code *original;
  const hd_reading *reading;
  hd_code code;
  HD_VEC(target) targets;
  HD_VEC(hd_wrapper_info) wrappers;
  hd_table wrapper_ids, first_steps;
  hd_arg_table_builder tables[HD_MAX_DEVICES];
  hd_arena *arena, *scratch;
  hd_arena *brief;  // Cleared for each batch.
} generator;

static uint32_t add_function(generator *g, const target *t, const char *symbol) {
  HD_PUSH(g->arena, g->code.functions, (hd_function){t->id, symbol});
  return g->code.functions.count - 1;
}

static target *target_for(generator *g, uint32_t device) {
  uint32_t arch = g->plan->machine.devices[device].arch;
  for (uint32_t i = 0; i < g->targets.count; i++)
    if (g->targets.items[i].arch == arch) return &g->targets.items[i];
  target t = {arch, g->code.modules.count + g->targets.count, 0, {.text = hd_text_new(g->arena)}};
  t.patcher = add_function(g, &t, "heddle_patch");
  hd_add_patcher(&t.source, "heddle_patch");
  HD_PUSH(g->scratch, g->targets, t);
  return &HD_LAST(g->targets);
}

// The functions that the batch's members launch, sorted and without repeats.
static hd_ids functions_of(const generator *g, const hd_step *batch) {
  hd_ids found = {0};
  for (uint32_t m = 0; m < batch->members.count; m++) {
    uint32_t function = g->original->steps[batch->members.items[m].step]->kernel, at = 0;
    while (at < found.count && found.items[at] < function) at++;
    if (at < found.count && found.items[at] == function) continue;
    HD_PUSH(g->brief, found, function);
    for (uint32_t i = found.count - 1; i > at; i--) found.items[i] = found.items[i - 1];
    found.items[at] = function;
  }
  return found;
}

static void write_wrapper(generator *g, uint32_t device, hd_wrapper_info info) {
  hd_wrapper wrapper = {.form = info.form};
  info.functions.items =
      HD_COPY_ARRAY(g->scratch, uint32_t, info.functions.items, info.functions.count);
  info.offsets = HD_NEW_ARRAY(g->scratch, hd_ids, info.functions.count);
  for (uint32_t i = 0; i < info.functions.count; i++) {
    uint32_t id = info.functions.items[i];
    const hd_function *function = &g->original->functions.items[id];
    const hd_ptx *ptx =
        g->reading->modules[(size_t)function->module * g->plan->machine.device_count + device];
    HD_PUSH(g->brief, wrapper.bodies,
            (hd_body){ptx, hd_ptx_find(ptx, function->symbol), function->module,
                      !g->reading->leeway[id].to_chaining});
    info.offsets[i] = hd_row_offsets(&HD_LAST(wrapper.bodies), g->scratch);
  }
  // Profilers show this name, so it keeps that of the first kernel.
  const char *first = g->original->functions.items[info.functions.items[0]].symbol;
  const char *symbol =
      hd_format(g->arena, "heddle_batch_%u_%s", g->wrappers.count, first + (*first == '%'));
  target *t = target_for(g, device);
  hd_add_wrapper(&t->source, &wrapper, symbol, g->brief);
  info.function = add_function(g, t, symbol);
  info.row_bytes = hd_wrapper_row_bytes(&wrapper, g->brief);
  HD_PUSH(g->scratch, g->wrappers, info);
}

// If each launch lets the next start at once, several queue up on the SMs. That hides the start of
// a launch that has a few blocks for each SM, or several bodies' code to fetch. Any other launch is
// only slowed down by the blocks that wait beside it.
static bool hands_over_late(const generator *g, const hd_step *batch, uint32_t body_count) {
  enum { CROWDED_THREADS_PER_SM = 1536 };
  uint64_t blocks = 0, threads = 0, sm_count = g->plan->machine.devices[batch->device].sm_count;
  for (uint32_t m = 0; m < batch->members.count; m++) {
    if (batch->members.items[m].continues_lane) continue;
    const hd_launch *launch = g->original->steps[batch->members.items[m].step];
    blocks += hd_launch_block_count(launch);
    threads += hd_launch_block_count(launch) * hd_launch_thread_count(launch);
  }
  return body_count == 1 && (blocks <= sm_count || threads > sm_count * CROWDED_THREADS_PER_SM);
}

static const hd_wrapper_info *wrapper_for(generator *g, const hd_step *batch) {
  hd_wrapper_info info = {.form = hd_batch_form(batch, g->original),
                          .functions = functions_of(g, batch)};
  info.form.hands_over_late = batch->overlaps && hands_over_late(g, batch, info.functions.count);
  const hd_wrapper_form *form = &info.form;
  hd_text key = hd_text_new(g->brief);
  hd_text_printf(&key, "%u %d %u %d%d%d%d%d", g->plan->machine.devices[batch->device].arch,
                 form->layout, form->threads, form->has_deep_grids, form->has_mixed_blocks,
                 form->has_chains, form->overlaps, form->hands_over_late);
  for (uint32_t i = 0; i < info.functions.count; i++)
    hd_text_printf(&key, " %u", info.functions.items[i]);
  uint32_t *id = hd_table_name_slot(&g->wrapper_ids, key.chars, g->scratch);
  if (*id != HD_NONE) return &g->wrappers.items[*id];
  *id = g->wrappers.count;
  write_wrapper(g, batch->device, info);
  return &HD_LAST(g->wrappers);
}

// The first step with the same members, which may be this one.
static uint32_t first_alike(generator *g, uint32_t s) {
  const hd_step *batch = &g->plan->steps.items[s];
  hd_ids key = {0};
  HD_PUSH(g->brief, key, batch->overlaps);
  for (uint32_t i = 0; i < batch->members.count; i++)
    HD_PUSH(g->brief, key,
            2 * batch->members.items[i].step + batch->members.items[i].continues_lane);
  uint32_t *first =
      hd_table_slot(&g->first_steps, key.items, key.count * sizeof *key.items, g->scratch);
  return *first == HD_NONE ? (*first = s) : *first;
}

static const hd_launch *generate_step(generator *g, uint32_t s) {
  const hd_step *step = &g->plan->steps.items[s];
  if (step->kind != HD_STEP_BATCH)
    return step->members.count == 1 ? g->original->steps[step->members.items[0].step] : NULL;
  hd_arena_clear(g->brief);
  uint32_t first = first_alike(g, s);
  if (first != s) return g->code.steps[first];
  hd_launch launch =
      hd_add_rows(g->plan, step, g->original, wrapper_for(g, step), &g->tables[step->device]);
  return HD_COPY_ARRAY(g->arena, hd_launch, &launch, 1);
}

// Tests are never batched, but their steps have new numbers.
static const hd_launch **renumber_steering(const generator *g) {
  const hd_steps *steps = &g->plan->steps;
  const hd_launch **steering = HD_NEW_ARRAY(g->arena, const hd_launch *, steps->count);
  for (uint32_t s = 0; s < steps->count; s++)
    if (steps->items[s].kind == HD_STEP_TEST)
      steering[s] = g->original->steering[steps->items[s].members.items[0].step];
  return steering;
}

static void finish_table(generator *g, uint32_t device) {
  const hd_arg_table_builder *table = &g->tables[device];
  if (!table->bytes.length) return;
  g->code.tables[device] = (hd_arg_table){
      {table->bytes.chars, table->bytes.length}, table->fields, target_for(g, device)->patcher};
}

hd_batch_code hd_generate_batches(const hd_plan *plan, const hd_code *original,
                                  const hd_reading *reading, hd_arena *arena) {
  generator g = {.plan = plan,
                 .original = original,
                 .reading = reading,
                 .code = *original,
                 .arena = arena,
                 .scratch = hd_arena_child(arena)};
  g.brief = hd_arena_child(g.scratch);
  // With no spare capacity, the first push copies each list, and leaves the original's alone.
  g.code.modules.capacity = g.code.modules.count;
  g.code.functions.capacity = g.code.functions.count;
  g.code.steps = HD_NEW_ARRAY(arena, const hd_launch *, plan->steps.count);
  if (original->steering) g.code.steering = renumber_steering(&g);
  for (uint32_t d = 0; d < plan->machine.device_count; d++) g.tables[d].bytes = hd_text_new(arena);
  for (uint32_t s = 0; s < plan->steps.count; s++) g.code.steps[s] = generate_step(&g, s);
  for (uint32_t d = 0; d < plan->machine.device_count; d++) finish_table(&g, d);
  hd_batch_code made = {g.code, {0}};
  for (uint32_t i = 0; i < g.targets.count; i++) {
    const target *t = &g.targets.items[i];
    HD_PUSH(arena, made.modules, (hd_assembly){t->arch, hd_finish_wrappers(&t->source, t->arch)});
  }
  hd_arena_clear(g.scratch);
  return made;
}
