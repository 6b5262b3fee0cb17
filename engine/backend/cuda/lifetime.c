// All that can be done before the first launch is done here: code is loaded, memory taken, and
// every slot's graphs are captured. A failure at any point leaves a player that `release` can undo.
#include "engine/backend/cuda/lifetime.h"

#include "engine/backend/cuda/arg_tables.h"
#include "engine/backend/cuda/bound_copies.h"
#include "engine/backend/cuda/capture.h"
#include "engine/backend/cuda/choices.h"
#include "engine/backend/cuda/devices.h"
#include "engine/backend/cuda/diagnosis.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/steps.h"
#include "engine/backend/cuda/tracing.h"

// A loose step has to be launched between graphs, so one graph cannot hold all the devices.
static void find_loose_steps(hd_cuda_player *p, hd_arena *arena) {
  const hd_plan *plan = p->plan;
  for (uint32_t i = 0; i < p->layout->ports.count; i++)
    if (p->layout->ports.items[i].allocation != HD_NONE) HD_PUSH(arena, p->callers_ports, i);
  p->has_loose_steps = HD_NEW_ARRAY(arena, bool, plan->segments.count);
  p->graph_count = plan->segments.count;
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    for (uint32_t s = plan->segments.items[id].first; s < plan->segments.items[id].end; s++) {
      if (!hd_cuda_is_loose(p, &plan->steps.items[s], p->code->steps[s])) continue;
      p->has_loose_steps[id] = true;
      p->graph_count = hd_cuda_stretch(p, plan->steps.count);
      if (p->capture != HEDDLE_CAPTURE_WHOLE) continue;
      p->capture = HEDDLE_CAPTURE_DEVICE;
      const char *why = hd_cuda_explain_loose(p, &plan->steps.items[s], arena);
      hd_cuda_add_notice(p, hd_format(arena, "%s, so each device has graphs of its own", why),
                         arena);
    }
  }
}

static hd_status prepare_steps(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  const hd_plan *plan = p->plan;
  hd_cuda_slot *slot = p->slot;
  slot->steps = HD_NEW_ARRAY(arena, hd_cuda_step, plan->steps.count);
  for (uint32_t s = 0; s < plan->steps.count; s++) {
    const hd_step *step = &plan->steps.items[s];
    HD_TRY(hd_cuda_prepare(p, step, p->code->steps[s], arena, &slot->steps[s], err));
    const hd_arguments *arguments = &slot->steps[s].arguments;
    if (arguments->launch && step->kind != HD_STEP_BATCH &&
        (arguments->uses_scalars || hd_step_uses_callers(p->layout, step)))
      HD_PUSH(arena, slot->varying_steps, s);
  }
  return HEDDLE_OK;
}

static hd_status make_slot(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  const hd_program *program = p->plan->program;
  p->slot->is_steered = HD_NEW_ARRAY(arena, bool, p->plan->block_count);
  p->slot->scalars = HD_NEW_ARRAY(arena, hd_value, program->scalars.count);
  for (uint32_t i = 0; i < program->scalars.count; i++)
    p->slot->scalars[i] = program->scalars.items[i].init;
  HD_TRY(hd_cuda_upload_arg_tables(p, arena, err));
  HD_TRY(prepare_steps(p, arena, err));
  HD_TRY(hd_cuda_open_choices(p, arena, err));
  return p->capture == HEDDLE_CAPTURE_NONE ? HEDDLE_OK : hd_cuda_capture(p, arena, err);
}

static hd_status run_setup(hd_cuda_player *p, uint32_t slot, hd_arena *arena, hd_error *err) {
  size_t node_count = 0;
  p->slot = &p->slots[slot];
  for (uint32_t s = 0; s < p->plan->setup.count; s++) {
    hd_cuda_step fill;
    if (!hd_slot_needs_fill(p->layout, slot, &p->plan->setup.items[s])) continue;
    HD_TRY(hd_cuda_prepare(p, &p->plan->setup.items[s], p->code->setup[s], arena, &fill, err));
    HD_TRY(hd_cuda_enqueue(p, &fill, &node_count, err));
  }
  return HEDDLE_OK;
}

static hd_status make(hd_cuda_player *p, hd_stamps *stamps, hd_arena *arena, hd_error *err) {
  p->registers = hd_registers_create(hd_most_terms(p->layout->plan), arena);
  find_loose_steps(p, arena);
  hd_cuda_make_copier(p, arena);
  HD_TRY(hd_cuda_open_devices(p, arena, err));
  HD_TRY(hd_cuda_open_progress(p, err));
  HD_TRY(hd_cuda_open_stamper(p, stamps, arena, err));
  HD_TRY(hd_cuda_open_externals(p, arena, err));
  for (p->slot = p->slots; p->slot < p->slots + p->layout->slot_count; p->slot++)
    HD_TRY(make_slot(p, arena, err));
  for (uint32_t slot = 0; slot < p->layout->slot_count; slot++)
    HD_TRY(run_setup(p, slot, arena, err));
  HD_FOR_BITS (d, p->open_devices) {
    HD_TRY(hd_cuda_use(p, d, err));
    HD_CUDA(p->cuda, err, cudaStreamSynchronize, p->devices[d].stream);
  }
  return HEDDLE_OK;
}

static void release_graphs(const hd_cuda_player *p, const hd_cuda_slot *slot) {
  for (uint32_t i = 0; slot->graphs && i < p->graph_count; i++) {
    if (slot->graphs[i].exec) p->cuda->cudaGraphExecDestroy(slot->graphs[i].exec);
    if (slot->graphs[i].graph) p->cuda->cudaGraphDestroy(slot->graphs[i].graph);
  }
}

// Results are ignored: after a fault every call fails, and there is nothing better to do.
static void release(void *player) {
  hd_cuda_player *p = player;
  if (!p->primary) return;
  // When memory ran out while it was made, our context is still current and the caller's is noted.
  CUcontext callers = p->callers_at_create;
  if (p->is_made) (void)hd_cuda_enter(p, &callers, NULL);
  hd_cuda_drain_devices(p);
  hd_cuda_release_copier(p);
  (void)hd_cuda_use_context(p, p->primary, NULL);
  for (uint32_t slot = 0; slot < p->layout->slot_count; slot++) release_graphs(p, &p->slots[slot]);
  if (p->watcher) p->cuda->cudaStreamDestroy(p->watcher);
  if (p->progress_words) p->cuda->cudaFreeHost(p->progress_words);
  hd_cuda_release_choices(p);
  hd_cuda_release_stamper(p);
  hd_cuda_release_externals(p);
  hd_cuda_close_devices(p, callers);
}

hd_status hd_cuda_create(const hd_playbill *bill, const hd_layout *layout, hd_arena *arena,
                         void **out, hd_error *err) {
  hd_cuda_player *p = *out = HD_NEW(arena, hd_cuda_player);
  p->layout = layout;
  p->plan = bill->launched;
  p->code = bill->code;
  p->capture = bill->capture;
  p->range_names = bill->range_names;
  p->slots = HD_NEW_ARRAY(arena, hd_cuda_slot, layout->slot_count);
  HD_TRY(hd_cuda_check_externals(p->plan, err));
  HD_TRY(hd_cuda_open(&p->cuda, err));
  HD_TRY(hd_cuda_enter(p, &p->callers_at_create, err));
  hd_arena_defer(arena, release, p);
  hd_status status = make(p, bill->stamps, arena, err);
  p->is_made = true;
  return hd_cuda_leave(p, p->callers_at_create, status);
}
