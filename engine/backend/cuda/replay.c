// The hot path. A plain replay costs one graph launch for each segment, and the records and waits
// between them. Scalars, bindings, traces and the caller's stream cost only where they are used.
#include "engine/backend/cuda/replay.h"

#include <string.h>

#include "engine/backend/cuda/arg_tables.h"
#include "engine/backend/cuda/bound_copies.h"
#include "engine/backend/cuda/callers_stream.h"
#include "engine/backend/cuda/choices.h"
#include "engine/backend/cuda/completion.h"
#include "engine/backend/cuda/diagnosis.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/kernels.h"
#include "engine/backend/cuda/steps.h"
#include "engine/backend/cuda/tracing.h"
#include "engine/backend/failure.h"

// These return whether the slot has changed.
static bool take_scalars(hd_cuda_player *p, const hd_cue *cue) {
  size_t bytes = p->plan->program->scalars.count * sizeof(hd_value);
  if (!memcmp(p->slot->scalars, cue->scalars, bytes)) return false;
  memcpy(p->slot->scalars, cue->scalars, bytes);
  return true;
}

static bool take_addresses(hd_cuda_player *p, const hd_cue *cue) {
  bool has_changed = false;
  for (uint32_t i = 0; i < p->callers_ports.count; i++) {
    uint32_t port = p->callers_ports.items[i];
    char **base = &p->slot->bases[p->layout->ports.items[port].allocation];
    has_changed |= *base != cue->bindings[port].memory;
    *base = cue->bindings[port].memory;
  }
  return has_changed;
}

// Setting a node's arguments affects later launches only, which is what latches them.
static hd_status update_arguments(hd_cuda_player *p, const hd_cue *cue, hd_error *err) {
  const hd_cuda_slot *slot = p->slot;
  bool has_new_scalars = take_scalars(p, cue), has_moved = take_addresses(p, cue);
  if (!has_new_scalars && !has_moved) return HEDDLE_OK;
  for (uint32_t i = 0; i < slot->varying_steps.count; i++) {
    hd_cuda_step *step = &slot->steps[slot->varying_steps.items[i]];
    bool has_changed =
        has_new_scalars && hd_arguments_update(&step->arguments, slot->scalars, &p->registers);
    has_changed |= has_moved && hd_arguments_move(&step->arguments, step->step->uses, slot->bases);
    if (has_changed && hd_launch_form(p->plan->program, step->step->launch) == HD_FORM_HOST) {
      HD_TRY(hd_cuda_update_frame(p, step, err));
      continue;
    }
    if (!has_changed || p->capture == HEDDLE_CAPTURE_NONE || step->is_loose) continue;
    struct cudaKernelNodeParams kernel = hd_cuda_kernel_params(p, step);
    HD_TRY(hd_cuda_use(p, step->step->device, err));
    HD_CUDA(p->cuda, err, cudaGraphExecKernelNodeSetParams, slot->graphs[step->graph].exec,
            hd_cuda_kernel_node(step), &kernel);
  }
  return hd_cuda_patch_arg_tables(p, err);
}

static hd_status wait_for(hd_cuda_player *p, cudaStream_t stream, const hd_waits *waits,
                          hd_error *err) {
  for (uint32_t i = 0; i < waits->count; i++)
    HD_TRY(hd_cuda_wait_event(p, stream, p->events[waits->items[i].event], err));
  return HEDDLE_OK;
}

static hd_status record(hd_cuda_player *p, cudaStream_t stream, uint32_t event, hd_error *err) {
  return event == HD_NONE ? HEDDLE_OK : hd_cuda_record(p, stream, p->events[event], err);
}

static hd_status launch_graph(hd_cuda_player *p, uint32_t id, cudaStream_t stream, hd_error *err) {
  if (p->slot->graphs[id].exec)
    HD_CUDA(p->cuda, err, cudaGraphLaunch, p->slot->graphs[id].exec, stream);
  return HEDDLE_OK;
}

// The start of the next step tells that this one has ended, unless that one waits.
static hd_status launch_step(hd_cuda_player *p, uint32_t id, bool is_last, cudaStream_t stream,
                             hd_error *err) {
  const hd_step *step = &p->plan->steps.items[id];
  size_t node_count = 0;
  HD_TRY(wait_for(p, stream, &step->waits, err));
  HD_TRY(hd_cuda_note_progress(p, id, false, err));
  bool is_stamped = p->stamper && hd_step_is_stamped(step);
  if (is_stamped) HD_TRY(hd_cuda_stamp_step(p, id, false, &node_count, err));
  HD_TRY(hd_cuda_enqueue(p, &p->slot->steps[id], &node_count, err));
  if (is_stamped) HD_TRY(hd_cuda_stamp_step(p, id, true, &node_count, err));
  if (is_last || step[1].waits.count) HD_TRY(hd_cuda_note_progress(p, id, true, err));
  return record(p, stream, step->record, err);
}

static hd_status launch_segment(hd_cuda_player *p, uint32_t id, hd_error *err) {
  const hd_segment *segment = &p->plan->segments.items[id];
  cudaStream_t stream = p->devices[segment->device].stream;
  HD_TRY(hd_cuda_use(p, segment->device, err));
  HD_TRY(wait_for(p, stream, &segment->waits, err));
  bool captures = p->capture != HEDDLE_CAPTURE_NONE,
       is_one_graph = captures && !p->has_loose_steps[id];
  if (is_one_graph) HD_TRY(launch_graph(p, id, stream, err));
  for (uint32_t s = segment->first; !is_one_graph && s < segment->end; s++)
    HD_TRY(captures && !p->slot->steps[s].is_loose
               ? launch_graph(p, hd_cuda_stretch(p, s), stream, err)
               : launch_step(p, s, s + 1 == segment->end, stream, err));
  return record(p, stream, segment->record, err);
}

// Graphs over all devices follow each other on one stream, so they need no events.
static hd_status launch_whole(hd_cuda_player *p, uint32_t id, hd_error *err) {
  if (!p->slot->graphs[id].exec) return HEDDLE_OK;
  HD_TRY(hd_cuda_use(p, p->lead, err));
  HD_CUDA(p->cuda, err, cudaGraphLaunch, p->slot->graphs[id].exec, p->devices[p->lead].stream);
  return HEDDLE_OK;
}

// Its graph is of its own device, wherever the others are launched.
static hd_status launch_steered(hd_cuda_player *p, uint32_t id, hd_error *err) {
  uint32_t first = p->plan->blocks[id].first, device = p->plan->segments.items[first].device;
  HD_TRY(hd_cuda_tie(p, hd_cuda_launcher(p, device), device, err));
  HD_TRY(hd_cuda_use(p, device, err));
  HD_CUDA(p->cuda, err, cudaGraphLaunch, p->slot->graphs[first].exec, p->devices[device].stream);
  return hd_cuda_tie(p, device, hd_cuda_launcher(p, device), err);
}

static hd_status launch_block(hd_cuda_player *p, uint32_t id, bool holds, hd_error *err);

static hd_status launch_round(hd_cuda_player *p, uint32_t id, hd_error *err) {
  const hd_plan_block *blocks = p->plan->blocks;
  const hd_item *items = blocks[id].items.items;
  bool holds = true;
  for (const hd_item *item = items; item < items + blocks[id].items.count; item++) {
    if (!item->is_block) {
      HD_TRY(
          (p->capture == HEDDLE_CAPTURE_WHOLE ? launch_whole : launch_segment)(p, item->id, err));
      continue;
    }
    if (blocks[item->id].kind == HD_BLOCK_ELSE)
      holds = !holds;
    else if (blocks[id].kind == HD_BLOCK_CHOICE)
      HD_TRY(hd_cuda_read_verdict(p, id, &holds, err));
    HD_TRY(launch_block(p, item->id, holds, err));
  }
  return HEDDLE_OK;
}

// `holds` says whether it starts.
static hd_status launch_block(hd_cuda_player *p, uint32_t id, bool holds, hd_error *err) {
  if (p->slot->is_steered[id]) return launch_steered(p, id, err);
  const hd_plan_block *block = &p->plan->blocks[id];
  bool is_while = block->kind == HD_BLOCK_WHILE;
  for (uint64_t round = 0; holds && round < block->rounds; round++) {
    HD_TRY(launch_round(p, id, err));
    if (is_while) HD_TRY(hd_cuda_read_verdict(p, id, &holds, err));
  }
  bool has_failed = is_while && holds && !block->continues_at_max;
  return has_failed ? hd_fail_at_max(p->plan, id, err) : HEDDLE_OK;
}

static hd_status hold_devices(hd_cuda_player *p, const hd_cue *cue, hd_error *err) {
  if (!cue->stream && cue->follows <= p->finished) return HEDDLE_OK;
  HD_FOR_BITS (d, p->open_devices) {
    HD_TRY(hd_cuda_use(p, d, err));
    HD_TRY(hd_cuda_follow_cue(p, p->devices[d].stream, cue, err));
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_launch(hd_cuda_player *p, const hd_cue *cue, hd_error *err) {
  HD_TRY(hd_cuda_check_reports(p, err));
  if (cue->stream) HD_TRY(hd_cuda_record_callers_stream(p, cue->stream, err));
  HD_TRY(hd_cuda_mark_latest(p, err));
  if (cue->has_copies && !p->first_with_copies) p->first_with_copies = cue->replay;
  if (p->first_with_copies && cue->replay >= p->first_with_copies + HD_END_EVENT_COUNT)
    HD_TRY(hd_cuda_wait(p, cue->replay - HD_END_EVENT_COUNT, UINT64_MAX, err));
  p->slot = &p->slots[cue->slot];
  HD_TRY(update_arguments(p, cue, err));
  HD_TRY(hold_devices(p, cue, err));
  HD_TRY(hd_cuda_copy_inputs(p, cue, err));
  if (p->stamper) HD_TRY(hd_cuda_stamp_replay(p, cue->replay, err));
  HD_TRY(launch_round(p, 0, err));
  if (p->first_with_copies) HD_TRY(hd_cuda_copy_outputs(p, cue, err));
  p->launched = cue->replay;
  return cue->stream ? hd_cuda_hold_callers_stream(p, cue->stream, err) : HEDDLE_OK;
}
