// The hot path. A plain replay costs one graph launch for each command buffer, and the records and
// waits between them. Scalars, bindings, traces and the caller's stream cost only where they are
// used.
#include "engine/backend/cuda/entry_points.h"

#include <string.h>

#include "engine/backend/cuda/bound_copies.h"
#include "engine/backend/cuda/callers_capture.h"
#include "engine/backend/cuda/callers_stream.h"
#include "engine/backend/cuda/commands.h"
#include "engine/backend/cuda/completion.h"
#include "engine/backend/cuda/diagnosis.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/flags.h"
#include "engine/backend/cuda/kernels.h"
#include "engine/backend/cuda/predicates.h"
#include "engine/backend/cuda/recapture.h"
#include "engine/backend/cuda/tracing.h"
#include "engine/backend/cuda/waits.h"
#include "engine/backend/failure.h"

// These return whether the slot has changed.
static bool take_scalars(hd_cuda_executor *p, const hd_submission *submission) {
  size_t bytes = p->exe->program->scalars.count * sizeof(hd_value);
  if (!memcmp(p->slot->scalars, submission->scalars, bytes)) return false;
  memcpy(p->slot->scalars, submission->scalars, bytes);
  return true;
}

static bool take_addresses(hd_cuda_executor *p, const hd_submission *submission) {
  bool has_changed = false;
  for (uint32_t i = 0; i < p->callers_ports.count; i++) {
    uint32_t port = p->callers_ports.items[i];
    char **base = &p->slot->environment.bases[p->layout->ports.items[port].allocation];
    has_changed |= *base != submission->bindings[port].memory;
    *base = submission->bindings[port].memory;
  }
  return has_changed;
}

// Setting a node's arguments affects later launches only, which is what latches them.
static hd_status update_command(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err) {
  const hd_command *command = ready->command;
  bool has_changed =
      hd_resolve(&command->arguments, &p->slot->environment, true, ready->arguments.bytes);
  if (command->kind == HD_COMMAND_HOST_CALL) return hd_cuda_update_frame(p, ready, err);
  if (!has_changed || ready->graph == HD_NONE) return HEDDLE_OK;
  if (ready->fixed && ready->fixed->child) ready->fixed->has_changed = true;
  const hd_cuda_graph *graph = &p->slot->graphs[ready->graph];
  if (graph->is_stale || (ready->fixed && ready->fixed->child)) return HEDDLE_OK;
  struct cudaKernelNodeParams kernel = hd_cuda_kernel_params(p, ready);
  HD_TRY(hd_cuda_use(p, command->device, err));
  HD_CUDA(p->cuda, err, cudaGraphExecKernelNodeSetParams, graph->exec, hd_cuda_kernel_node(ready),
          &kernel);
  return HEDDLE_OK;
}

static hd_status update_arguments(hd_cuda_executor *p, const hd_submission *submission,
                                  hd_error *err) {
  const hd_cuda_slot *slot = p->slot;
  bool has_new_scalars = take_scalars(p, submission), has_moved = take_addresses(p, submission);
  if (!has_new_scalars && !has_moved && !slot->is_in_callers_graph) return HEDDLE_OK;
  if (has_moved) hd_cuda_find_moved(p);
  for (uint32_t i = 0; i < slot->varying_commands.count; i++)
    HD_TRY(update_command(p, slot->varying_commands.items[i], err));
  HD_TRY(hd_cuda_recapture(p, err));
  return hd_cuda_patch_arg_tables(p, err);
}

static hd_status wait_for(hd_cuda_executor *p, cudaStream_t stream, const hd_waits *waits,
                          hd_error *err) {
  for (uint32_t i = 0; i < waits->count; i++)
    HD_TRY(hd_cuda_wait_event(p, stream, p->events[waits->items[i].event], err));
  return HEDDLE_OK;
}

static hd_status record(hd_cuda_executor *p, cudaStream_t stream, uint32_t event, hd_error *err) {
  return event == HD_NONE ? HEDDLE_OK : hd_cuda_record(p, stream, p->events[event], err);
}

static hd_status launch_graph(hd_cuda_executor *p, uint32_t id, hd_error *err) {
  uint32_t device = p->exe->graphs.items[id].device;
  HD_TRY(hd_cuda_use(p, device, err));
  HD_CUDA(p->cuda, err, cudaGraphLaunch, p->slot->graphs[id].exec, p->devices[device].stream);
  return HEDDLE_OK;
}

// The start of the next command tells that this one has ended, unless that one waits.
static hd_status launch_command(hd_cuda_executor *p, uint32_t id, bool is_last, cudaStream_t stream,
                                hd_error *err) {
  const hd_command *command = &p->exe->commands.items[id];
  size_t node_count = 0;
  HD_TRY(wait_for(p, stream, &command->waits, err));
  HD_TRY(hd_cuda_note_progress(p, id, false, err));
  bool is_stamped = p->stamper && hd_command_is_stamped(command);
  if (is_stamped) HD_TRY(hd_cuda_stamp_command(p, id, false, &node_count, err));
  HD_TRY(hd_cuda_enqueue(p, &p->slot->commands[id], &node_count, err));
  if (is_stamped) HD_TRY(hd_cuda_stamp_command(p, id, true, &node_count, err));
  if (is_last || command[1].waits.count) HD_TRY(hd_cuda_note_progress(p, id, true, err));
  return record(p, stream, command->record, err);
}

static hd_status launch_buffer(hd_cuda_executor *p, uint32_t id, hd_error *err) {
  const hd_command_buffer *buffer = &p->exe->buffers.items[id];
  bool starts_graph = buffer->graph != HD_NONE && p->exe->graphs.items[buffer->graph].first == id;
  // Graphs over all devices follow each other on one stream, so they need no events.
  if (p->exe->capture == HEDDLE_CAPTURE_WHOLE)
    return starts_graph ? launch_graph(p, buffer->graph, err) : HEDDLE_OK;
  cudaStream_t stream = p->devices[buffer->device].stream;
  HD_TRY(hd_cuda_use(p, buffer->device, err));
  HD_TRY(wait_for(p, stream, &buffer->waits, err));
  if (starts_graph) HD_TRY(launch_graph(p, buffer->graph, err));
  for (uint32_t c = buffer->first; !starts_graph && c < buffer->end; c++)
    HD_TRY(launch_command(p, c, c + 1 == buffer->end, stream, err));
  return record(p, stream, buffer->record, err);
}

// Its graph is of its own device, wherever the others are launched.
static hd_status launch_conditional(hd_cuda_executor *p, uint32_t graph, hd_error *err) {
  uint32_t device = p->exe->graphs.items[graph].device;
  HD_TRY(hd_cuda_tie(p, hd_cuda_launcher(p, device), device, err));
  HD_TRY(launch_graph(p, graph, err));
  return hd_cuda_tie(p, device, hd_cuda_launcher(p, device), err);
}

static hd_status launch_line(hd_cuda_executor *p, uint32_t id, hd_error *err) {
  const hd_device_graph *graph = &p->exe->graphs.items[id];
  cudaStream_t stream = p->devices[graph->device].stream;
  HD_TRY(hd_cuda_use(p, graph->device, err));
  HD_TRY(wait_for(p, stream, &graph->waits, err));
  HD_TRY(launch_graph(p, id, err));
  for (uint32_t i = 0; i < graph->records.count; i++)
    HD_TRY(record(p, stream, graph->records.items[i], err));
  return HEDDLE_OK;
}

// Streams may share a hardware queue, so all execs must put their lines on all devices in one
// order.
static hd_status launch_lines(hd_cuda_executor *p, uint32_t block, hd_error *err) {
  const hd_executable *exe = p->exe;
  hd_status status = HEDDLE_OK;
  pthread_mutex_lock(&hd_cuda_line_order);
  for (uint32_t id = exe->blocks[block].graph;
       status == HEDDLE_OK && id < exe->graphs.count && exe->graphs.items[id].block == block; id++)
    status = launch_line(p, id, err);
  pthread_mutex_unlock(&hd_cuda_line_order);
  if (status != HEDDLE_OK) hd_cuda_cancel_waits(p, 0);
  return status;
}

static hd_status launch_block(hd_cuda_executor *p, uint32_t id, bool holds, hd_error *err);

static hd_status launch_round(hd_cuda_executor *p, uint32_t id, hd_error *err) {
  const hd_control_node *blocks = p->exe->blocks;
  const hd_item *items = blocks[id].items.items;
  bool holds = true;
  for (const hd_item *item = items; item < items + blocks[id].items.count; item++) {
    if (!item->is_block) {
      HD_TRY(launch_buffer(p, item->id, err));
      continue;
    }
    if (blocks[item->id].kind == HD_BLOCK_ELSE)
      holds = !holds;
    else if (blocks[id].kind == HD_BLOCK_CONDITIONAL)
      HD_TRY(hd_cuda_read_predicate(p, id, &holds, err));
    HD_TRY(launch_block(p, item->id, holds, err));
  }
  return HEDDLE_OK;
}

// `holds` says whether it starts.
static hd_status launch_block(hd_cuda_executor *p, uint32_t id, bool holds, hd_error *err) {
  const hd_control_node *block = &p->exe->blocks[id];
  if (block->lines) return launch_lines(p, id, err);
  if (block->graph != HD_NONE) return launch_conditional(p, block->graph, err);
  bool is_while = block->kind == HD_BLOCK_WHILE;
  for (uint64_t round = 0; holds && round < block->rounds; round++) {
    HD_TRY(launch_round(p, id, err));
    if (is_while) HD_TRY(hd_cuda_read_predicate(p, id, &holds, err));
  }
  bool has_failed = is_while && holds && !block->continues_at_max;
  return has_failed ? hd_fail_as_reported(p->exe, id, err) : HEDDLE_OK;
}

static hd_status hold_devices(hd_cuda_executor *p, const hd_submission *submission, hd_error *err) {
  if (!submission->stream && submission->follows <= p->finished) return HEDDLE_OK;
  HD_FOR_SET (d, &p->exe->devices) {
    HD_TRY(hd_cuda_use(p, d, err));
    HD_TRY(hd_cuda_follow_submission(p, p->devices[d].stream, submission, err));
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_launch(hd_cuda_executor *p, const hd_submission *submission, hd_error *err) {
  HD_TRY(hd_cuda_check_reports(p, err));
  if (submission->stream)
    HD_TRY(hd_cuda_record_callers_stream(p, submission->stream, submission->is_captured, err));
  if (*submission->is_captured) return hd_cuda_join_capture(p, submission, err);
  HD_TRY(hd_cuda_check_graph_memory(p, submission, err));
  HD_TRY(hd_cuda_mark_latest(p, err));
  if (submission->has_copies && !p->first_with_copies) p->first_with_copies = submission->replay;
  if (p->first_with_copies && submission->replay >= p->first_with_copies + HD_END_EVENT_COUNT)
    HD_TRY(hd_cuda_wait(p, submission->replay - HD_END_EVENT_COUNT, UINT64_MAX, err));
  p->slot = &p->slots[submission->slot];
  HD_TRY(update_arguments(p, submission, err));
  HD_TRY(hold_devices(p, submission, err));
  HD_TRY(hd_cuda_copy_inputs(p, submission, err));
  if (p->stamper) HD_TRY(hd_cuda_stamp_replay(p, submission->replay, err));
  HD_TRY(launch_round(p, 0, err));
  if (p->first_with_copies) HD_TRY(hd_cuda_copy_outputs(p, submission, err));
  p->launched = submission->replay;
  return submission->stream ? hd_cuda_hold_callers_stream(p, submission->stream, err) : HEDDLE_OK;
}
