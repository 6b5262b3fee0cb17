// Every worker goes through all the launches of a replay, runs its own and counts the others. So it
// knows how many records of an event were launched before a wait, and binds the wait as CUDA does.
#include "engine/backend/cpu/worker.h"

#include <sched.h>
#include <time.h>

static uint32_t random_below(hd_worker *w, uint32_t bound) {
  w->random = w->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  w->random += !w->random;
  return (uint32_t)(w->random >> 33) % bound;
}

static void dawdle(hd_worker *w) {
  uint32_t choice = random_below(w, 16);
  if (choice == 0) nanosleep(&(struct timespec){.tv_nsec = 1000L * random_below(w, 200)}, NULL);
  if (choice < 4) sched_yield();
}

static void wait_for(hd_worker *w, const hd_waits *waits) {
  for (uint32_t i = 0; i < waits->count; i++) {
    uint32_t event = waits->items[i].event;
    uint32_t records = w->launch_counts[w->stage->plan->event_segments.items[event]];
    hd_counter_wait(&w->stage->events[event], records, UINT64_MAX);
  }
}

static void record(hd_worker *w, uint32_t event) {
  if (event != HD_NONE) hd_counter_raise(&w->stage->events[event]);
}

// After a failure the work is skipped, but the events go on, so that no device is left waiting.
static void run_step(hd_worker *w, uint32_t id) {
  hd_stage *stage = w->stage;
  hd_job *job = &stage->jobs[id];
  wait_for(w, &job->step->waits);
  if (w->random) dawdle(w);
  uint64_t failure = __atomic_load_n(&stage->failure, __ATOMIC_RELAXED);
  int result = failure ? 0 : hd_job_run(stage->plan->program, job, w->scalars, &w->workspace);
  if (result)
    __atomic_compare_exchange_n(&stage->failure, &failure,
                                (uint64_t)(id + 1) << 32 | (uint32_t)result, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  record(w, job->step->record);
}

// A GPU may run a segment's steps in any order that their edges allow.
static void run_shuffled(hd_worker *w, const hd_segment *segment) {
  hd_stage *stage = w->stage;
  uint32_t *ready = stage->ready + segment->first, count = 0;
  for (uint32_t s = segment->first; s < segment->end; s++) {
    stage->waiting[s] = stage->jobs[s].step->preds.count;
    if (!stage->waiting[s]) ready[count++] = s;
  }
  while (count) {
    uint32_t *chosen = &ready[random_below(w, count)], id = *chosen;
    *chosen = ready[--count];
    run_step(w, id);
    const hd_ids *successors = &stage->successors[id];
    for (uint32_t i = 0; i < successors->count; i++)
      if (--stage->waiting[successors->items[i]] == 0) ready[count++] = successors->items[i];
  }
}

static void run_segment(hd_worker *w, uint32_t id) {
  const hd_segment *segment = &w->stage->plan->segments.items[id];
  if (segment->device == w->device) {
    wait_for(w, &segment->waits);
    if (w->random)
      run_shuffled(w, segment);
    else
      for (uint32_t s = segment->first; s < segment->end; s++) run_step(w, s);
    record(w, segment->record);
  }
  w->launch_counts[id]++;
}

static void run_block(hd_worker *w, uint32_t id) {
  const hd_plan *plan = w->stage->plan;
  const hd_plan_block *block = &plan->blocks[id];
  for (uint64_t round = 0; round < plan->program->blocks.items[id].rounds; round++)
    for (uint32_t i = 0; i < block->items.count; i++)
      (block->items.items[i].is_block ? run_block : run_segment)(w, block->items.items[i].id);
}

void *hd_worker_main(void *worker) {
  hd_worker *w = worker;
  hd_stage *stage = w->stage;
  for (uint64_t replay = 1;; replay++) {
    hd_counter_wait(&stage->launched, (uint32_t)replay, UINT64_MAX);
    if (stage->is_stopping) return NULL;
    w->scalars = stage->queue + replay % HD_QUEUE_LENGTH * stage->plan->program->scalars.count;
    run_block(w, 0);
    hd_counter_raise(&w->finished);
  }
}
