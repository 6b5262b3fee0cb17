// Writes a kernel for each step that needs one, and keeps one copy of each distinct text. All go
// into one module, after kernels/element.h and kernels/threads.cuh. O(steps).
#include "engine/codegen/codegen.h"

#include "engine/base/table.h"
#include "engine/codegen/choice_kernel.h"
#include "engine/codegen/map_kernel.h"
#include "engine/codegen/map_key.h"
#include "engine/codegen/reduce_kernel.h"
#include "engine/codegen/sweep_kernel.h"
#include "engine/codegen/writer.h"

extern const char hd_element_text[];  // kernels/element.h
extern const char hd_threads_text[];  // kernels/threads.cuh

// A copy node costs 1 us within a device, 2 us between two and 8 us to or from the host, and can
// join no batch. Past these sizes the copy engines win, or at least leave the SMs free.
enum { MOST_LOCAL_COPY_BYTES = 1 << 20, MOST_REMOTE_COPY_BYTES = 64 << 10 };

typedef struct {
  const hd_program *program;
  bool has_copy_kernels;
  hd_code code;
  hd_text source;
  hd_table function_ids;  // By a kernel's text.
  HD_VEC(const hd_launch *) launches;
  hd_table launch_ids;  // By hd_map_key.
  hd_arena *arena, *scratch;
  hd_arena *brief;  // Cleared for each step.
} generator;

static const hd_launch *add_kernel(generator *g, const char *kind, hd_kernel_source kernel) {
  uint32_t *id = hd_table_name_slot(&g->function_ids, kernel.text, g->scratch);
  if (*id == HD_NONE) {
    *id = g->code.functions.count;
    const char *symbol = hd_format(g->arena, "heddle_%s_%u", kind, g->function_ids.count);
    HD_PUSH(g->arena, g->code.functions, (hd_function){g->program->modules.count, symbol});
    hd_text_printf(&g->source, "\nextern \"C\" __global__ void ");
    if (kernel.blocks_per_sm)
      hd_text_printf(&g->source, "__launch_bounds__(%u, %u) ", kernel.launch.block[0],
                     kernel.blocks_per_sm);
    hd_text_printf(&g->source, "%s%s", symbol, kernel.text);
  }
  kernel.launch.kernel = *id;
  return HD_COPY_ARRAY(g->arena, hd_launch, &kernel.launch, 1);
}

static const hd_launch *generate_map(generator *g, const hd_step *step) {
  hd_arena_clear(g->brief);
  if (step->map->sweeps)
    return add_kernel(g, "sweeps", hd_write_sweep_kernel(g->program, step, g->arena, g->brief));
  hd_bytes key = hd_map_key(g->program, step, g->brief);
  uint32_t *id = hd_table_slot(&g->launch_ids, key.data, key.size, g->scratch);
  if (*id != HD_NONE)
    return hd_rebind_launch(g->launches.items[*id], g->program, step, g->arena, g->brief);
  hd_kernel_source kernel = step->map->reduction
                                ? hd_write_reduce_kernel(g->program, step, g->arena, g->brief)
                                : hd_write_map_kernel(g->program, step, g->arena, g->brief);
  *id = g->launches.count;
  HD_PUSH(g->scratch, g->launches, add_kernel(g, "map", kernel));
  return HD_LAST(g->launches);
}

static const hd_launch *generate_test(generator *g, const hd_step *step, bool steers) {
  hd_arena_clear(g->brief);
  return add_kernel(g, steers ? "steer" : "test",
                    hd_write_test_kernel(g->program, step, steers, g->arena, g->brief));
}

static void generate_steering(generator *g, const hd_plan *plan, uint32_t block, bool is_steered) {
  is_steered = is_steered || hd_choice_is_steerable(plan, block);
  if (is_steered && !g->code.steering) {
    g->code.steering = HD_NEW_ARRAY(g->arena, const hd_launch *, plan->steps.count);
    hd_text_printf(&g->source, "%s", HD_STEERING_PRELUDE);
  }
  uint32_t test = is_steered ? hd_block_test(plan, block) : HD_NONE;
  if (test != HD_NONE) g->code.steering[test] = generate_test(g, &plan->steps.items[test], true);
  if (is_steered && plan->blocks[block].kind == HD_BLOCK_REPEAT && !g->code.counting)
    g->code.counting = add_kernel(g, "count", hd_write_counting_kernel(g->arena, g->brief));
  const hd_items *items = &plan->blocks[block].items;
  for (uint32_t i = 0; i < items->count; i++)
    if (items->items[i].is_block) generate_steering(g, plan, items->items[i].id, is_steered);
}

static bool is_copy_for_kernel(const hd_program *program, const hd_step *step) {
  if (!hd_step_is_copy(step)) return false;
  uint32_t to = step->uses[0].device, from = step->uses[1].device;
  // A kernel would draw managed pages to its device.
  if (to == HD_MANAGED || from == HD_MANAGED) return false;
  bool is_local = to == step->device && from == step->device;
  // The caller may bind other memory, and only a kernel's node can be given the new address.
  const hd_buffer *buffers = program->buffers.items;
  if (is_local && (buffers[step->uses[0].view.buffer].is_callers ||
                   buffers[step->uses[1].view.buffer].is_callers))
    return true;
  return hd_view_bytes(program, &step->uses[0].view) <=
         (is_local ? MOST_LOCAL_COPY_BYTES : MOST_REMOTE_COPY_BYTES);
}

static const hd_launch *generate_copy(generator *g, hd_step step) {
  const hd_view *target = &step.uses[0].view;
  hd_term load = {
      .kind = HD_TERM_LOAD, .type = g->program->buffers.items[target->buffer].type, .id = 1};
  hd_map map = {.formula = {&load, 1}, .unsplit = *target};
  step.map = &map;
  return generate_map(g, &step);
}

static const hd_launch *generate_step(generator *g, const hd_step *step) {
  if (g->has_copy_kernels && is_copy_for_kernel(g->program, step)) return generate_copy(g, *step);
  if (step->kind == HD_STEP_TEST) return generate_test(g, step, false);
  return step->map ? generate_map(g, step) : step->launch;
}

static const hd_launch **generate_steps(generator *g, const hd_steps *steps) {
  const hd_launch **launches = HD_NEW_ARRAY(g->arena, const hd_launch *, steps->count);
  for (uint32_t s = 0; s < steps->count; s++) launches[s] = generate_step(g, &steps->items[s]);
  return launches;
}

hd_generated hd_generate(const hd_plan *plan, const hd_facts *facts, hd_rewrites rewrites,
                         hd_arena *arena) {
  const hd_program *program = plan->program;
  generator g = {.program = program,
                 .has_copy_kernels = rewrites & HD_REWRITE_COPIES,
                 .source = hd_text_new(arena),
                 .arena = arena,
                 .scratch = hd_arena_child(arena)};
  g.brief = hd_arena_child(g.scratch);
  for (uint32_t m = 0; m < program->modules.count; m++)
    HD_PUSH(arena, g.code.modules, facts->modules[m]);
  for (uint32_t k = 0; k < program->kernels.count; k++)
    HD_PUSH(arena, g.code.functions,
            (hd_function){program->kernels.items[k].module,
                          facts->kernels[k] ? facts->kernels[k]->symbol : NULL});
  hd_text_printf(&g.source, "%s%s", hd_element_text, hd_threads_text);
  g.code.steps = generate_steps(&g, &plan->steps);
  g.code.setup = generate_steps(&g, &plan->setup);
  generate_steering(&g, plan, 0, false);

  hd_module module = {.kind = HD_CODE_CUDA, .path = "heddle_map.cu"};
  if (g.function_ids.count) module.code = g.source.chars;
  // NVRTC would otherwise contract a * b + c.
  HD_PUSH(arena, module.options, "--fmad=false");
  hd_arena_clear(g.scratch);
  return (hd_generated){g.code, module};
}
