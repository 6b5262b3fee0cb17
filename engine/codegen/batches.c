// Gives each batch a wrapper and rows, and each merged kernel its code. Batches of the same kernels
// in the same form share a wrapper, and the rounds of an unrolled loop share rows.
#include "engine/codegen/batches.h"

#include "engine/codegen/merged_kernel.h"
#include "engine/codegen/rows.h"

// The module of wrappers for one compute capability.
typedef struct {
  uint32_t arch;
  uint32_t id;       // Among the modules of the executable.
  uint32_t patcher;  // A function.
  hd_wrapper_module source;
} target;

typedef struct {
  hd_executable *exe;
  HD_VEC(target) targets;
  HD_VEC(hd_wrapper_info) wrappers;
  hd_table wrapper_ids, first_steps, merged_ids;
  hd_text tables[HD_MAX_DEVICES];
  hd_arena *arena, *scratch;
  hd_arena *brief;  // Cleared for each batch.
} generator;

static uint32_t add_function(generator *g, const target *t, const char *symbol) {
  HD_PUSH(g->arena, g->exe->functions, (hd_function){t->id, symbol});
  return g->exe->functions.count - 1;
}

static target *target_for(generator *g, uint32_t device) {
  uint32_t arch = g->exe->machine.devices[device].arch;
  for (uint32_t i = 0; i < g->targets.count; i++)
    if (g->targets.items[i].arch == arch) return &g->targets.items[i];
  target t = {
      arch,
      g->exe->modules.count + g->targets.count,
      0,
      {.text = hd_text_new(g->arena), .has_lines = !g->exe->machine.backend.runs_machine_code}};
  t.patcher = add_function(g, &t, "heddle_patch");
  hd_add_patcher(&t.source, "heddle_patch");
  HD_PUSH(g->scratch, g->targets, t);
  return &HD_LAST(g->targets);
}

// The functions that the batch's members launch, sorted and without repeats.
static hd_ids functions_of(const generator *g, const hd_command *batch) {
  hd_ids found = {0};
  for (uint32_t m = 0; m < batch->members.count; m++) {
    uint32_t function = g->exe->steps.items[batch->members.items[m].step].launch->kernel, at = 0;
    while (at < found.count && found.items[at] < function) at++;
    if (at < found.count && found.items[at] == function) continue;
    HD_PUSH(g->brief, found, function);
    for (uint32_t i = found.count - 1; i > at; i--) found.items[i] = found.items[i - 1];
    found.items[at] = function;
  }
  return found;
}

static hd_body body_of(const generator *g, uint32_t id, uint32_t device) {
  const hd_function *function = &g->exe->functions.items[id];
  const hd_ptx *ptx =
      hd_image_for(&g->exe->modules.items[function->module], g->exe->machine.devices[device].arch)
          ->parsed;
  return (hd_body){ptx, hd_ptx_find(ptx, function->symbol), function->module,
                   !g->exe->legality[id].to_chaining};
}

// Profilers show this name, so it keeps that of the first kernel.
static const char *name_after(const generator *g, const char *kind, uint32_t number,
                              uint32_t function) {
  const char *first = g->exe->functions.items[function].symbol;
  return hd_format(g->arena, "heddle_%s_%u_%s", kind, number, first + (*first == '%'));
}

static void write_wrapper(generator *g, uint32_t device, hd_wrapper_info info) {
  hd_wrapper wrapper = {.form = info.form};
  info.functions.items =
      HD_COPY_ARRAY(g->scratch, uint32_t, info.functions.items, info.functions.count);
  info.offsets = HD_NEW_ARRAY(g->scratch, hd_ids, info.functions.count);
  for (uint32_t i = 0; i < info.functions.count; i++) {
    HD_PUSH(g->brief, wrapper.bodies, body_of(g, info.functions.items[i], device));
    info.offsets[i] = hd_row_offsets(&HD_LAST(wrapper.bodies), g->scratch);
  }
  const char *symbol = name_after(g, "batch", g->wrappers.count, info.functions.items[0]);
  target *t = target_for(g, device);
  hd_add_wrapper(&t->source, &wrapper, symbol, g->brief);
  info.function = add_function(g, t, symbol);
  info.row_bytes = hd_wrapper_row_bytes(&wrapper, g->brief);
  HD_PUSH(g->scratch, g->wrappers, info);
}

static const hd_wrapper_info *wrapper_for(generator *g, const hd_command *batch) {
  hd_wrapper_info info = {.form = hd_batch_form(g->exe, batch),
                          .functions = functions_of(g, batch)};
  info.form.overlap = batch->overlap;
  const hd_wrapper_form *form = &info.form;
  hd_text key = hd_text_new(g->brief);
  hd_text_printf(&key, "%u %d %u %d%d%d%d", g->exe->machine.devices[batch->device].arch,
                 form->layout, form->threads, form->has_deep_grids, form->has_mixed_blocks,
                 form->has_chains, form->overlap);
  for (uint32_t i = 0; i < info.functions.count; i++)
    hd_text_printf(&key, " %u", info.functions.items[i]);
  uint32_t *id = hd_table_name_slot(&g->wrapper_ids, key.chars, g->scratch);
  if (*id != HD_NONE) return &g->wrappers.items[*id];
  *id = g->wrappers.count;
  write_wrapper(g, batch->device, info);
  return &HD_LAST(g->wrappers);
}

// The first command with the same members, which may be this one.
static uint32_t first_alike(generator *g, uint32_t s) {
  const hd_command *batch = &g->exe->commands.items[s];
  hd_ids key = {0};
  HD_PUSH(g->brief, key, batch->overlap);
  for (uint32_t i = 0; i < batch->members.count; i++)
    HD_PUSH(g->brief, key,
            2 * batch->members.items[i].step + batch->members.items[i].continues_lane);
  uint32_t *first =
      hd_table_slot(&g->first_steps, key.items, key.count * sizeof *key.items, g->scratch);
  return *first == HD_NONE ? (*first = s) : *first;
}

static void generate_batch(generator *g, uint32_t id) {
  hd_command *batch = &g->exe->commands.items[id];
  hd_arena_clear(g->brief);
  const hd_command *alike = &g->exe->commands.items[first_alike(g, id)];
  const hd_launch *launch = alike->launch;
  batch->row_bytes = alike->row_bytes;
  if (!launch) {
    const hd_wrapper_info *wrapper = wrapper_for(g, batch);
    hd_launch made = hd_add_rows(g->exe, batch, wrapper, &g->tables[batch->device]);
    batch->row_bytes = wrapper->row_bytes;
    launch = HD_COPY_ARRAY(g->arena, hd_launch, &made, 1);
  }
  hd_set_launch(g->exe, launch, g->arena, batch);
}

static void generate_merged(generator *g, hd_command *command) {
  const hd_merged_kernel *kernel = command->merged->kernel;
  target *t = target_for(g, command->device);
  const uintptr_t key[] = {(uintptr_t)kernel, t->arch, command->overlap};
  uint32_t *function = hd_table_slot(&g->merged_ids, key, sizeof key, g->scratch);
  if (*function == HD_NONE) {
    hd_arena_clear(g->brief);
    const char *symbol =
        name_after(g, "merged", g->merged_ids.count - 1, kernel->bodies[0].function);
    hd_body *bodies = HD_NEW_ARRAY(g->brief, hd_body, kernel->body_count);
    for (uint32_t m = 0; m < kernel->body_count; m++)
      bodies[m] = body_of(g, kernel->bodies[m].function, command->device);
    hd_add_merged_kernel(&t->source, kernel, bodies, command->overlap, symbol, g->brief);
    *function = add_function(g, t, symbol);
  }
  hd_set_merged_launch(g->exe, *function, g->arena, command);
}

// A map that computes with floats has other NaNs and math functions in C than in PTX.
static bool has_same_bits_in_ptx(const hd_map *map) {
  for (uint32_t i = 0; map && i < map->formula.count; i++)
    if (!hd_type_is_integer(map->formula.terms[i].type)) return false;
  return true;
}

// Where there is no machine code, host functions and most maps are not run from PTX.
static bool needs_wrapper(const hd_executable *exe, const hd_command *command) {
  if (!hd_command_is_wrapped(command)) return false;
  for (uint32_t m = 0; !exe->machine.backend.runs_machine_code && m < command->members.count; m++) {
    hd_member member = command->members.items[m];
    const hd_command *step = hd_member_step(exe, member);
    const hd_kernel *kernel = hd_command_kernel(exe, step);
    if (member.is_reshaped ? !has_same_bits_in_ptx(step->map) : !kernel || kernel->host)
      return false;
  }
  return true;
}

hd_assemblies hd_generate_batches(hd_arena *arena, hd_executable *exe) {
  generator g = {.exe = exe, .arena = arena, .scratch = hd_arena_child(arena)};
  g.brief = hd_arena_child(g.scratch);
  for (uint32_t d = 0; d < exe->machine.device_count; d++) g.tables[d] = hd_text_new(arena);
  for (uint32_t id = 0; id < exe->commands.count; id++) {
    if (!needs_wrapper(exe, &exe->commands.items[id])) continue;
    if (exe->commands.items[id].kind == HD_COMMAND_BATCH)
      generate_batch(&g, id);
    else
      generate_merged(&g, &exe->commands.items[id]);
  }
  for (uint32_t d = 0; d < exe->machine.device_count; d++) {
    exe->tables[d].bytes = g.tables[d].chars;
    exe->tables[d].size = g.tables[d].length;
    if (g.tables[d].length) exe->patchers[d] = target_for(&g, d)->patcher;
  }
  hd_assemblies made = {0};
  for (const target *t = g.targets.items; t < g.targets.items + g.targets.count; t++)
    HD_PUSH(arena, made, (hd_assembly){t->arch, hd_finish_wrappers(&t->source, t->arch)});
  hd_arena_clear(g.scratch);
  return made;
}
