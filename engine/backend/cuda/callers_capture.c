// A graph cannot be launched in a capture, so the commands are captured once more, with each round
// of a `repeat` laid out. That is done on spare streams, since one that has joined a capture stays
// in it until the caller ends it; and on a copy of the slot, whose own graphs must stay as they
// are.
#include "engine/backend/cuda/callers_capture.h"

#include <string.h>

#include "engine/backend/cuda/capture.h"
#include "engine/backend/cuda/commands.h"
#include "engine/backend/cuda/devices.h"
#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/kernels.h"

enum { MOST_COMMANDS = 1 << 20 };

typedef struct {
  hd_cuda_executor *p;
  const hd_submission *submission;
  hd_cuda_capturer *capturer;
  cudaGraph_t graph;
} joiner;

// ---- What a capture cannot hold

static hd_status check_buffer(const hd_executable *exe, const hd_command_buffer *buffer,
                              hd_error *err) {
  for (uint32_t id = buffer->first; id < buffer->end; id++) {
    const hd_command *command = &exe->commands.items[id];
    if (command->kind == HD_COMMAND_MESSAGES && !exe->machine.cluster->has_nccl)
      return HD_INVALID(err, HD_NOWHERE,
                        "a replay cannot be captured, since the host sends its messages");
    if (command->kind == HD_COMMAND_CALLBACK && hd_command_kernel(exe, command)->gpu.is_uncaptured)
      return HD_INVALID(err, command->pos,
                        "a replay cannot be captured, since '%s' has a callback that is uncaptured",
                        command->name);
  }
  return HEDDLE_OK;
}

// `turns` is how often a replay starts the block. *total counts commands and command buffers.
static hd_status check_block(const hd_executable *exe, uint32_t id, double turns, double *total,
                             hd_error *err) {
  const hd_control_node *block = &exe->blocks[id];
  if (block->kind == HD_BLOCK_CONDITIONAL && block->graph != HD_NONE && !block->lines)
    return HEDDLE_OK;
  if (block->kind == HD_BLOCK_CONDITIONAL)
    return HD_INVALID(err, block->task->pos, "a replay cannot be captured, since %s",
                      hd_set_count(&block->devices) > 1 ? "this condition concerns several devices"
                                                        : "the host decides this condition");
  turns *= (double)block->rounds;
  for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
       item++) {
    const hd_command_buffer *buffer = item->is_block ? NULL : &exe->buffers.items[item->id];
    HD_TRY(buffer ? check_buffer(exe, buffer, err) : check_block(exe, item->id, turns, total, err));
    *total += turns * (buffer ? HD_MAX(buffer->end - buffer->first, 1) : 1);
  }
  if (*total <= MOST_COMMANDS) return HEDDLE_OK;
  return HD_INVALID(err, block->task ? block->task->pos : HD_NOWHERE,
                    "a replay cannot be captured, since it makes more than %d launches",
                    MOST_COMMANDS);
}

static hd_status check_no_other_capture(const hd_cuda_executor *p, cudaStream_t callers,
                                        hd_error *err) {
  cudaStream_t spare = p->devices[p->exe->lead].spare;
  enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long joined = 0, wanted = 0;
  if (spare)
    HD_CUDA(p->cuda, err, cudaStreamGetCaptureInfo, spare, &status, &joined, NULL, NULL, NULL,
            NULL);
  if (status == cudaStreamCaptureStatusNone) return HEDDLE_OK;
  HD_CUDA(p->cuda, err, cudaStreamGetCaptureInfo, callers, &status, &wanted, NULL, NULL, NULL,
          NULL);
  if (joined == wanted) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "a replay cannot be captured, since the exec is in another capture that has "
                    "not ended");
}

static hd_status check(const hd_cuda_executor *p, const hd_submission *submission, hd_error *err) {
  HD_TRY(check_no_other_capture(p, submission->stream, err));
  HD_TRY(hd_cuda_check_graph_memory(p, submission, err));
  for (uint32_t i = 0; submission->has_copies && i < p->layout->ports.count; i++)
    if (submission->bindings[i].kind == HD_BOUND_PAGEABLE)
      return HD_INVALID(err, HD_NOWHERE,
                        "a replay cannot be captured, since '%s' is bound to pageable memory",
                        p->layout->ports.items[i].buffer->name);
  return check_block(p->exe, 0, 1, &(double){0}, err);
}

// ---- The copy of the slot

static void copy_command(const hd_cuda_slot *slot, hd_arena *arena, hd_cuda_command *ready) {
  const hd_command *command = ready->command;
  const char *bytes = ready->arguments.bytes;
  ready->fixed = NULL;
  ready->graph = 0;
  if (ready->variables)
    ready->variables = HD_COPY_ARRAY(arena, hd_cuda_variables, ready->variables, 1);
  if (!bytes) return;
  ready->arguments = hd_arguments_make(command, arena);
  memcpy(ready->arguments.bytes, bytes, command->arguments.size);
  hd_resolve(&command->arguments, &slot->environment, true, ready->arguments.bytes);
}

static void copy_slot(hd_cuda_executor *p, const hd_submission *submission, hd_arena *arena) {
  hd_cuda_slot *slot = p->slot;
  slot->environment.scalars = submission->scalars;
  slot->environment.bases =
      HD_COPY_ARRAY(arena, char *, slot->environment.bases, p->exe->allocations.count);
  for (uint32_t i = 0; i < p->callers_ports.count; i++) {
    uint32_t port = p->callers_ports.items[i];
    slot->environment.bases[p->layout->ports.items[port].allocation] =
        submission->bindings[port].memory;
  }
  slot->graphs = HD_NEW_ARRAY(arena, hd_cuda_graph, 1);
  slot->commands = HD_COPY_ARRAY(arena, hd_cuda_command, slot->commands, p->exe->commands.count);
  for (uint32_t id = 0; id < p->exe->commands.count; id++)
    copy_command(slot, arena, &slot->commands[id]);
}

// ---- The replay

// Makes the lead's stream follow all the others, and leaves it current.
static hd_status gather_streams(hd_cuda_executor *p, hd_error *err) {
  HD_FOR_SET (d, &p->exe->devices) HD_TRY(hd_cuda_tie(p, d, p->exe->lead, err));
  return hd_cuda_use(p, p->exe->lead, err);
}

static hd_status add_copies(const joiner *j, bool are_inputs, hd_error *err) {
  hd_cuda_executor *p = j->p;
  size_t node_count = 0;
  for (uint32_t i = 0; j->submission->has_copies && i < p->layout->ports.count; i++) {
    const hd_port *port = &p->layout->ports.items[i];
    const hd_binding *binding = &j->submission->bindings[i];
    const hd_host_copies *copies = hd_port_copies(port);
    if (!hd_binding_is_copied(binding) || (port->buffer->role == HEDDLE_INPUT) != are_inputs)
      continue;
    for (const hd_host_copy *c = copies->items; c < copies->items + copies->count; c++) {
      uint32_t d = c->use->place < HD_HOST ? c->use->place : p->exe->lead;
      char *own = hd_use_pointer(c->use, p->slot->environment.bases),
           *bound = binding->memory + c->host_offset;
      HD_TRY(hd_cuda_use(p, d, err));
      HD_TRY(hd_cuda_enqueue_copy(p, p->devices[d].stream, &c->nest, c->element_bytes,
                                  are_inputs ? own : bound, are_inputs ? bound : own, &node_count,
                                  err));
    }
  }
  return HEDDLE_OK;
}

// Other replays change the tables and the frames, so the graph writes its own values to them.
static hd_status add_start(joiner *j, hd_error *err) {
  hd_cuda_executor *p = j->p;
  cudaStream_t stream = p->devices[p->exe->lead].stream;
  HD_TRY(hd_cuda_patch_arg_tables(p, err));
  for (const hd_cuda_command *c = p->slot->commands; c < p->slot->commands + p->exe->commands.count;
       c++)
    if (c->command->kind == HD_COMMAND_HOST_CALL && c->command->arguments.varies)
      HD_TRY(hd_cuda_update_frame(p, c, err));
  HD_TRY(add_copies(j, true, err));
  HD_TRY(gather_streams(p, err));
  enum cudaStreamCaptureStatus status;
  const cudaGraphNode_t *ends = NULL;
  for (size_t count = 2; count > 1;) {
    count = 0;
    HD_CUDA(p->cuda, err, cudaStreamGetCaptureInfo, stream, &status, NULL, &j->graph, &ends, NULL,
            &count);
    if (count > 1)
      HD_TRY(hd_cuda_add_to_capture(p, stream, NULL, err));
    else
      hd_cuda_capture_after(j->capturer, j->graph, count ? ends[0] : NULL);
  }
  return HEDDLE_OK;
}

static hd_status add_block(const joiner *j, uint32_t id, hd_arena *arena, hd_error *err) {
  const hd_control_node *block = &j->p->exe->blocks[id];
  if (block->kind == HD_BLOCK_CONDITIONAL) {
    cudaGraphNode_t *end =
        hd_cuda_device_end(j->capturer, j->p->exe->graphs.items[block->graph].device);
    hd_cuda_site site = {j->graph, *end, .owner = 0};
    HD_TRY(hd_cuda_capture_conditional_at(j->p, j->capturer, id, &site, arena, err));
    *end = site.tail;
    return HEDDLE_OK;
  }
  for (uint64_t round = 0; block->items.count && round < block->rounds; round++)
    for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
         item++)
      HD_TRY(item->is_block ? add_block(j, item->id, arena, err)
                            : hd_cuda_capture_next_buffer(j->capturer, item->id));
  return HEDDLE_OK;
}

static hd_status add_replay(void *context, hd_arena *arena, hd_error *err) {
  joiner *j = context;
  hd_cuda_executor *p = j->p;
  copy_slot(p, j->submission, arena);
  j->capturer = hd_cuda_make_capturer(p, arena, err);
  HD_TRY(hd_cuda_use_context(p, p->primary, err));
  HD_TRY(hd_cuda_record(p, j->submission->stream, p->callers_event, err));
  HD_FOR_SET (d, &p->exe->devices) {
    HD_TRY(hd_cuda_use(p, d, err));
    HD_TRY(hd_cuda_wait_event(p, p->devices[d].stream, p->callers_event, err));
  }
  HD_TRY(add_start(j, err));
  HD_TRY(add_block(j, 0, arena, err));
  HD_TRY(hd_cuda_gather_devices(j->capturer));
  HD_TRY(add_copies(j, false, err));
  HD_TRY(gather_streams(p, err));
  const hd_cuda_device *lead = &p->devices[p->exe->lead];
  HD_TRY(hd_cuda_record(p, lead->stream, lead->tie, err));
  HD_TRY(hd_cuda_use_context(p, p->primary, err));
  return hd_cuda_wait_event(p, j->submission->stream, lead->tie, err);
}

hd_status hd_cuda_join_capture(hd_cuda_executor *p, const hd_submission *submission,
                               hd_error *err) {
  HD_TRY(check(p, submission, err));
  HD_FOR_SET (d, &p->exe->devices)
    if (!p->devices[d].spare) HD_TRY(hd_cuda_create_stream(p, d, &p->devices[d].spare, err));
  p->slot = &p->slots[submission->slot];
  p->slot->is_in_callers_graph = true;
  const hd_cuda_slot own = *p->slot;
  struct hd_cuda_stamper *stamper = p->stamper;
  p->stamper = NULL;
  hd_cuda_swap_streams(p);
  hd_status status = hd_arena_run(add_replay, &(joiner){p, .submission = submission}, NULL, err);
  hd_cuda_swap_streams(p);
  p->stamper = stamper;
  *p->slot = own;
  return status;
}

static hd_status capture_alone(hd_cuda_executor *p, const hd_submission *submission,
                               cudaGraph_t *out, hd_error *err) {
  HD_CUDA(p->cuda, err, cudaStreamBeginCapture, submission->stream,
          cudaStreamCaptureModeThreadLocal);
  hd_status status = hd_cuda_join_capture(p, submission, err);
  (void)hd_cuda_use_context(p, p->primary, NULL);
  cudaError_t ended = p->cuda->cudaStreamEndCapture(submission->stream, out);
  if (status == HEDDLE_OK)
    return ended ? hd_cuda_fail(p->cuda, ended, "cudaStreamEndCapture", err) : HEDDLE_OK;
  if (ended)
    (void)p->cuda->cudaGetLastError();
  else
    p->cuda->cudaGraphDestroy(*out);
  return status;
}

hd_status hd_cuda_make_graph(hd_cuda_executor *p, const hd_submission *submission, void **out,
                             hd_error *err) {
  hd_submission own = *submission;
  cudaStream_t stream;
  cudaGraph_t graph = NULL;
  HD_TRY(hd_cuda_use_context(p, p->primary, err));
  HD_CUDA(p->cuda, err, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  own.stream = stream;
  hd_status status = capture_alone(p, &own, &graph, err);
  p->cuda->cudaStreamDestroy(stream);
  *out = status == HEDDLE_OK ? graph : NULL;
  return status;
}
