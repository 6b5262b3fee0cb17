#include "engine/backend/cuda/steps.h"

#include "engine/backend/cuda/calls.h"
#include "engine/backend/cuda/copies.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/kernels.h"
#include "engine/backend/ranges.h"

// A merged copy is one flat copy, as long as those of all its members.
static hd_walk walk_of_copy(const hd_plan *plan, const hd_step *step, hd_arena *arena) {
  hd_walk walk = hd_walk_make(plan->program, step->uses, 2, NULL, arena);
  for (uint32_t i = 1; i < step->members.count; i++)
    walk.volume +=
        hd_box_volume(&plan->original->steps.items[step->members.items[i].step].uses[0].view.box);
  if (step->kind == HD_STEP_MERGED_COPY) walk.extents[0] = (int64_t)walk.volume;
  return walk;
}

bool hd_cuda_is_loose(const hd_cuda_player *p, const hd_step *step, const hd_launch *launch) {
  const hd_program *program = p->plan->program;
  bool has_fixed_addresses =
      !launch || launch->symbol_count || hd_launch_form(program, step->launch) == HD_FORM_CALLBACK;
  return hd_launch_is_uncaptured(program, step->launch) ||
         (has_fixed_addresses && hd_step_uses_callers(p->layout, step));
}

const char *hd_cuda_explain_loose(const hd_cuda_player *p, const hd_step *step, hd_arena *arena) {
  const hd_program *program = p->plan->program;
  return hd_format(arena, "'%s' %s", hd_step_name(program, step, arena),
                   hd_launch_is_uncaptured(program, step->launch)
                       ? "has a callback that is called each time"
                       : "uses a buffer in place, and cannot do so in a CUDA graph");
}

hd_status hd_cuda_prepare(hd_cuda_player *p, const hd_step *step, const hd_launch *launch,
                          hd_arena *arena, hd_cuda_step *out, hd_error *err) {
  *out = (hd_cuda_step){
      .step = step, .is_early = step->is_early, .is_loose = hd_cuda_is_loose(p, step, launch)};
  if (step->kind == HD_STEP_MERGED_COPY || (hd_step_is_copy(step) && !launch))
    out->walk = walk_of_copy(p->plan, step, arena);
  if (step->call) return hd_cuda_prepare_call(p, arena, out, err);
  if (!launch) return HEDDLE_OK;
  out->arguments = hd_arguments_make(launch, step->uses, p->slot->bases, arena);
  hd_arguments_update(&out->arguments, p->slot->scalars, &p->registers);
  for (uint32_t i = 0; step->kind == HD_STEP_BATCH && i < HD_TABLE_ARG_COUNT; i++)
    out->arguments.values[i].u64 += (uintptr_t)p->slot->tables[step->device];
  hd_kernel_form form = hd_launch_form(p->plan->program, step->launch);
  if (form == HD_FORM_CALLBACK) return hd_cuda_prepare_callback(p, out, arena, err);
  if (form == HD_FORM_HOST) {
    hd_cuda_fill_frame(p, out);
    return HEDDLE_OK;
  }
  HD_TRY(hd_cuda_load_kernel(p, step, launch, arena, err));
  HD_TRY(hd_cuda_use(p, step->device, err));
  return hd_cuda_find_variables(p, out, arena, err);
}

static hd_status enqueue(hd_cuda_player *p, const hd_cuda_step *ready, size_t *node_count,
                         hd_error *err) {
  const hd_step *step = ready->step;
  if (ready->walk.rank) {
    hd_type type = p->plan->program->buffers.items[step->uses[0].view.buffer].type;
    return hd_cuda_enqueue_copy(p, p->devices[step->device].stream, &ready->walk,
                                hd_type_size(type), hd_use_pointer(&step->uses[0], p->slot->bases),
                                hd_use_pointer(&step->uses[1], p->slot->bases), node_count, err);
  }
  hd_kernel_form form = hd_launch_form(p->plan->program, step->launch);
  if (step->call || form == HD_FORM_CALLBACK)
    return hd_cuda_enqueue_call(p, ready, node_count, err);
  if (!ready->arguments.launch) return HEDDLE_OK;
  ++*node_count;
  if (form == HD_FORM_HOST) return hd_cuda_enqueue_host_function(p, ready, err);
  if (ready->variables) return hd_cuda_enqueue_with_variables(p, ready, node_count, err);
  return hd_cuda_enqueue_kernel(p, ready, err);
}

hd_status hd_cuda_enqueue(hd_cuda_player *p, const hd_cuda_step *ready, size_t *node_count,
                          hd_error *err) {
  uint32_t id = p->range_names ? hd_cuda_step_id(p, ready->step) : HD_NONE;
  if (id != HD_NONE) hd_range_open(p->range_names[id], 0);
  hd_status status = enqueue(p, ready, node_count, err);
  if (id != HD_NONE) hd_range_close();
  return status;
}
