// A node that runs on a thread of CUDA's, in the order of its stream.
//
// It runs long after its launch, when the scalars may have changed again. So it reads its arguments
// from pinned memory, which the stream itself changes between one replay and the next.
#include <string.h>

#include "engine/backend/cuda/external.h"
#include "engine/backend/host_call.h"

// One node in one slot.
typedef struct hd_cuda_frame {
  heddle_host_call call;
  const hd_cuda_external *node;
  hd_first_failure *failure;
  uint64_t *words;   // Pinned: the arguments, one after another.
  uint64_t *latest;  // What those will hold once all that is launched has run.
} frame;

static size_t arg_bytes(const hd_arg *arg) {
  return arg->kind == HD_ARG_AGGREGATE ? arg->bytes : sizeof(hd_value);
}

// Each argument is aligned for any type.
static size_t arg_words(const hd_arg *arg) { return (arg_bytes(arg) + 15) / 16 * 2; }

static size_t frame_words(const hd_cuda_external *node) {
  const hd_launch *launch = node->step->launch;
  size_t words = 0;
  for (uint32_t i = 0; i < launch->arg_count; i++) words += arg_words(&launch->args[i]);
  return words;
}

static frame make_frame(hd_cuda_player *p, const hd_cuda_external *node, uint64_t *words,
                        hd_arena *arena) {
  const hd_launch *launch = node->step->launch;
  void **args = HD_NEW_ARRAY(arena, void *, launch->arg_count);
  frame made = {node->call, node, &p->externals->failure, words,
                HD_NEW_ARRAY(arena, uint64_t, frame_words(node))};
  made.call.args = args;
  for (uint32_t i = 0; i < launch->arg_count; words += arg_words(&launch->args[i++]))
    args[i] = words;
  return made;
}

hd_status hd_cuda_open_frames(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  hd_cuda_externals *externals = p->externals;
  uint32_t slot_count = p->layout->slot_count;
  size_t total = 0;
  for (uint32_t i = 0; i < externals->all.count; i++)
    if (externals->all.items[i]->kernel->form == HD_FORM_HOST)
      total += HD_MAX(frame_words(externals->all.items[i]), 1) * slot_count;
  if (!total) return HEDDLE_OK;
  HD_CUDA(p->cuda, err, cudaHostAlloc, (void **)&externals->pinned, total * sizeof(uint64_t),
          cudaHostAllocPortable | cudaHostAllocMapped);
  uint64_t *words = externals->pinned;
  for (uint32_t i = 0; i < externals->all.count; i++) {
    hd_cuda_external *node = externals->all.items[i];
    if (node->kernel->form != HD_FORM_HOST) continue;
    node->frames = HD_NEW_ARRAY(arena, frame, slot_count);
    for (uint32_t slot = 0; slot < slot_count; slot++, words += frame_words(node))
      node->frames[slot] = make_frame(p, node, words, arena);
  }
  return HEDDLE_OK;
}

static frame *frame_of(const hd_cuda_player *p, const hd_cuda_step *ready) {
  return &hd_cuda_external_of(p, ready->step)->frames[p->slot - p->slots];
}

// Word `at` of an argument, with zeros past its end.
static uint64_t arg_word(const hd_arguments *arguments, uint32_t arg, size_t at) {
  size_t bytes = arg_bytes(&arguments->launch->args[arg]);
  uint64_t word = 0;
  if (at * sizeof word < bytes)
    memcpy(&word, (const char *)arguments->pointers[arg] + at * sizeof word,
           HD_MIN(sizeof word, bytes - at * sizeof word));
  return word;
}

void hd_cuda_fill_frame(const hd_cuda_player *p, const hd_cuda_step *ready) {
  const hd_launch *launch = ready->step->launch;
  frame *f = frame_of(p, ready);
  size_t id = 0;
  for (uint32_t arg = 0; arg < launch->arg_count; arg++)
    for (size_t at = 0; at < arg_words(&launch->args[arg]); at++, id++)
      f->words[id] = f->latest[id] = arg_word(&ready->arguments, arg, at);
}

hd_status hd_cuda_update_frame(hd_cuda_player *p, const hd_cuda_step *ready, hd_error *err) {
  const hd_launch *launch = ready->step->launch;
  uint32_t device = hd_cuda_launcher(p, ready->step->device);
  frame *f = frame_of(p, ready);
  size_t id = 0;
  HD_TRY(hd_cuda_use(p, device, err));
  for (uint32_t arg = 0; arg < launch->arg_count; arg++) {
    for (size_t at = 0; at < arg_words(&launch->args[arg]); at++, id++) {
      uint64_t word = arg_word(&ready->arguments, arg, at);
      if (word != f->latest[id])
        HD_TRY(hd_cuda_write_word(p, p->devices[device].stream, &f->words[id], word, err));
      f->latest[id] = word;
    }
  }
  return HEDDLE_OK;
}

// After a failure no host function runs, since its data may be anything. The GPUs' work goes on.
static void run(void *object) {
  const frame *f = object;
  if (hd_has_failed(f->failure)) return;
  int result = hd_host_call_run(f->node->kernel->host, &f->call);
  if (result) hd_failure_note(f->failure, f->node->step->tasks.items[0], result);
}

hd_status hd_cuda_enqueue_host_function(hd_cuda_player *p, const hd_cuda_step *ready,
                                        hd_error *err) {
  HD_CUDA(p->cuda, err, cudaLaunchHostFunc, p->devices[ready->step->device].stream, run,
          frame_of(p, ready));
  return HEDDLE_OK;
}

hd_status hd_cuda_check_host_functions(const hd_cuda_player *p, hd_error *err) {
  if (!p->externals || !hd_has_failed(&p->externals->failure)) return HEDDLE_OK;
  int result;
  uint32_t task = hd_failure_read(&p->externals->failure, &result);
  return hd_fail_in_function(p->plan->program, p->externals->by_task[task]->step, "host function",
                             result, err);
}
