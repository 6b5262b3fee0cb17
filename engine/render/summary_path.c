// The critical path is found backwards. From the step that ends last, each move goes to what held
// that step up: one of its sources, or the step before it on its device. O(edges + steps log
// steps).
#include <math.h>

#include "engine/base/heap.h"
#include "engine/render/summary_parts.h"

// Less than this apart is the same time.
static const double SLACK_NS = 0.5;

// ---- Devices

static bool takes_device(const hd_summary *summary, uint32_t step) {
  return summary->steps[step].link == HD_NONE && hd_interval_ns(summary->steps[step].time) > 0;
}

// Steps that run side by side count once.
static void add_busy_times(hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  hd_heap starts = {0};
  for (uint32_t s = 0; s < plan->steps.count; s++)
    if (takes_device(summary, s)) hd_heap_push(&starts, summary->steps[s].time.start_ns, s, arena);
  double counted_ns[HD_MAX_DEVICES] = {0};
  while (starts.count) {
    uint32_t s = hd_heap_pop(&starts), device = plan->steps.items[s].device;
    hd_interval time = summary->steps[s].time;
    summary->devices[device].busy_ns +=
        fmax(time.end_ns - fmax(time.start_ns, counted_ns[device]), 0) * summary->steps[s].rounds;
    counted_ns[device] = fmax(counted_ns[device], time.end_ns);
  }
}

// For each device, the steps that take it, sorted by their ends.
static const hd_ids *sort_by_end(const hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  hd_heap ends = {0};
  for (uint32_t s = 0; s < plan->steps.count; s++)
    if (takes_device(summary, s)) hd_heap_push(&ends, summary->steps[s].time.end_ns, s, arena);
  hd_ids *by_device = HD_NEW_ARRAY(arena, hd_ids, plan->machine.device_count);
  while (ends.count) {
    uint32_t s = hd_heap_pop(&ends);
    HD_PUSH(arena, by_device[plan->steps.items[s].device], s);
  }
  return by_device;
}

// ---- The critical path

// A walk back from the step that ends last.
typedef struct {
  const hd_summary *summary;
  const hd_ids *by_device;
  bool *is_visited;
  uint32_t anchor;  // The last step on the way that takes a device, or HD_NONE.
} walker;

// The last to end on the step's device before the step starts, or HD_NONE.
static uint32_t before_on_device(const walker *w, uint32_t step) {
  const hd_step_summary *steps = w->summary->steps;
  const hd_ids *by_end = &w->by_device[w->summary->plan->steps.items[step].device];
  uint32_t low = 0, high = by_end->count;
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (steps[by_end->items[middle]].time.end_ns <= steps[step].time.start_ns + SLACK_NS)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? by_end->items[low - 1] : HD_NONE;
}

// A copy may wait for the last reader of its target. Placement knew nothing of that wait, so it may
// have assigned the reader after the copy's own consumer, and the path must not go forward in time.
static bool is_assigned_too_late(const walker *w, uint32_t step) {
  const hd_step_summary *steps = w->summary->steps;
  return w->anchor != HD_NONE && takes_device(w->summary, step) &&
         steps[step].block == steps[w->anchor].block &&
         steps[step].time.end_ns > steps[w->anchor].time.start_ns + SLACK_NS;
}

typedef struct {
  uint32_t step;
  double rounds;  // That it has in common with the step that it may hold up.
  double end_ns;
} cause;

// What holds a step up in every round counts for more than what does so once.
static void consider(const walker *w, uint32_t candidate, uint32_t step, cause *best) {
  if (candidate == HD_NONE || w->is_visited[candidate] || is_assigned_too_late(w, candidate))
    return;
  const hd_program *program = w->summary->plan->program;
  uint32_t block = w->summary->steps[step].block;
  uint32_t common = hd_innermost_block(program, w->summary->steps[candidate].block, block);
  cause next = {candidate, hd_block_total_rounds(program, common),
                hd_step_end_ns(w->summary, candidate, block)};
  if (next.rounds != best->rounds ? next.rounds > best->rounds
                                  : next.end_ns > best->end_ns + SLACK_NS)
    *best = next;
}

static uint32_t held_up_by(walker *w, uint32_t step) {
  const hd_ids *sources = &w->summary->plan->sources[step];
  cause best = {.step = HD_NONE};
  w->is_visited[step] = true;
  if (takes_device(w->summary, step)) w->anchor = step;
  for (uint32_t i = 0; i < sources->count; i++) consider(w, sources->items[i], step, &best);
  if (w->anchor == step) consider(w, before_on_device(w, step), step, &best);
  return best.step;
}

static uint32_t last_step(const hd_summary *summary) {
  uint32_t last = HD_NONE;
  for (uint32_t s = 0; s < summary->plan->steps.count; s++)
    if (last == HD_NONE || hd_step_end_ns(summary, s, 0) > hd_step_end_ns(summary, last, 0))
      last = s;
  return last;
}

// A copy counts from when it is ready, and only until its reader or its next round is to start.
static double share_ns(const hd_summary *summary, uint32_t step, double until_ns) {
  const hd_step_summary *own = &summary->steps[step];
  if (own->link == HD_NONE) return hd_interval_ns(own->time) * own->rounds;
  hd_interval block = hd_block_time(summary->plan, own->block);
  double rounds = (double)summary->plan->program->blocks.items[own->block].rounds;
  if (rounds > 1) until_ns = fmin(until_ns, block.start_ns + hd_interval_ns(block) / rounds);
  return fmax(fmin(own->time.end_ns, until_ns) - hd_step_ready_ns(summary, step), 0) * own->rounds;
}

static void find_critical_path(hd_summary *summary, hd_arena *arena) {
  hd_critical_path *path = &summary->critical_path;
  walker w = {summary, sort_by_end(summary, arena),
              HD_NEW_ARRAY(arena, bool, summary->plan->steps.count), HD_NONE};
  hd_ids backwards = {0};
  for (uint32_t s = last_step(summary); s != HD_NONE; s = held_up_by(&w, s))
    if (hd_interval_ns(summary->steps[s].time) > 0) HD_PUSH(arena, backwards, s);
  double *shares_ns = HD_NEW_ARRAY(arena, double, backwards.count);
  double until_ns = summary->plan->makespan_ns;
  for (uint32_t i = 0; i < backwards.count; i++) {
    uint32_t s = backwards.items[i], mirror = backwards.count - 1 - i;
    shares_ns[mirror] = share_ns(summary, s, until_ns);
    *(takes_device(summary, s) ? &path->work_ns : &path->copies_ns) += shares_ns[mirror];
    until_ns = fmin(until_ns, summary->steps[s].time.start_ns);
    HD_PUSH(arena, path->steps, backwards.items[mirror]);
  }
  path->shares_ns = shares_ns;
  path->rest_ns = fmax(summary->plan->makespan_ns - path->work_ns - path->copies_ns, 0);
}

void hd_summarize_path(hd_summary *summary, hd_arena *arena) {
  add_busy_times(summary, arena);
  find_critical_path(summary, arena);
}
