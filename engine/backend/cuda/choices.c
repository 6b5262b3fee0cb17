// The host's side of choices. A test stores its verdict in pinned memory, where the host polls for
// it: that is sooner than a copy and an event, and waits for nothing else on the stream.
#include "engine/backend/cuda/choices.h"

#include <sched.h>
#include <string.h>

#include "engine/backend/cuda/external.h"
#include "engine/backend/cuda/steps.h"
#include "engine/backend/cuda/waits.h"
#include "engine/backend/failure.h"

enum { POLLS_PER_QUERY = 1 << 14 };

hd_status hd_cuda_prepare_report(hd_cuda_player *p, uint32_t block, hd_arena *arena,
                                 hd_error *err) {
  uint32_t test = p->choices->tests[block];
  const hd_launch *launch = p->code->steps[test];
  HD_TRY(
      hd_cuda_prepare(p, &p->plan->steps.items[test], launch, arena, &p->slot->steps[test], err));
  p->slot->steps[test].arguments.values[launch->arg_count - 1].u64 =
      (uintptr_t)&p->choices->verdicts[block];
  return HEDDLE_OK;
}

static hd_status make_choices(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  uint32_t count = p->plan->block_count;
  hd_cuda_choices *choices = p->choices = HD_NEW(arena, hd_cuda_choices);
  choices->tests = hd_new_ids(arena, count);
  HD_CUDA(p->cuda, err, cudaHostAlloc, (void **)&choices->verdicts, count * sizeof(uint32_t),
          cudaHostAllocPortable | cudaHostAllocMapped);
  memset(choices->verdicts, 0, count * sizeof(uint32_t));
  return HEDDLE_OK;
}

hd_status hd_cuda_open_choices(hd_cuda_player *p, hd_arena *arena, hd_error *err) {
  const hd_plan *plan = p->plan;
  uint32_t count = plan->block_count, first = 0;
  while (first < count && plan->blocks[first].kind != HD_BLOCK_CHOICE) first++;
  if (first == count) return HEDDLE_OK;
  if (!p->choices) HD_TRY(make_choices(p, arena, err));
  for (uint32_t b = first; b < count; b++) {
    p->choices->tests[b] = hd_block_test(plan, b);
    if (p->choices->tests[b] != HD_NONE) HD_TRY(hd_cuda_prepare_report(p, b, arena, err));
  }
  return HEDDLE_OK;
}

void hd_cuda_release_choices(hd_cuda_player *p) {
  if (!p->choices) return;
  if (p->choices->verdicts) p->cuda->cudaFreeHost(p->choices->verdicts);
  for (uint32_t d = 0; d < HD_MAX_DEVICES; d++)
    if (p->choices->counts[d]) p->cuda->cudaFree(p->choices->counts[d]);
}

hd_status hd_cuda_check_reports(const hd_cuda_player *p, hd_error *err) {
  uint32_t block = p->choices ? __atomic_load_n(p->choices->verdicts, __ATOMIC_RELAXED) : 0;
  HD_TRY(hd_cuda_check_host_functions(p, err));
  return block ? hd_fail_at_max(p->plan, block, err) : HEDDLE_OK;
}

// After a fault no verdict comes, and only the streams say so.
static hd_status check_progress(hd_cuda_player *p, uint32_t block, hd_error *err) {
  uint32_t device = hd_cuda_launcher(p, p->slot->steps[p->choices->tests[block]].step->device);
  HD_TRY(hd_cuda_use(p, device, err));
  cudaError_t result = p->cuda->cudaStreamQuery(p->devices[device].stream);
  if (result == cudaErrorNotReady) {
    sched_yield();
    return hd_cuda_check_devices(p, err);
  }
  if (result != cudaSuccess) return hd_cuda_fail(p->cuda, result, "waiting for a condition", err);
  if (__atomic_load_n(&p->choices->verdicts[block], __ATOMIC_ACQUIRE)) return HEDDLE_OK;
  return HD_FAIL(err, HEDDLE_DEVICE, HD_NOWHERE, "a condition's test ended with no result");
}

hd_status hd_cuda_read_verdict(hd_cuda_player *p, uint32_t block, bool *holds, hd_error *err) {
  uint32_t *word = &p->choices->verdicts[block], verdict;
  for (uint32_t polls = 1; (verdict = __atomic_load_n(word, __ATOMIC_ACQUIRE)) == HD_UNDECIDED;
       polls++)
    if (polls % POLLS_PER_QUERY == 0) HD_TRY(check_progress(p, block, err));
  __atomic_store_n(word, HD_UNDECIDED, __ATOMIC_SEQ_CST);
  *holds = verdict == HD_DECIDED_YES;
  return hd_cuda_check_reports(p, err);
}
