// Tasks keep the times that placement assigned them. It times no copies, so here each starts once
// its sources have ended and its link is free. Fills and joins take no time. O(edges log steps).
#include <math.h>

#include "engine/base/heap.h"
#include "engine/base/table.h"
#include "engine/render/summary_parts.h"

uint32_t hd_innermost_block(const hd_program *program, uint32_t a, uint32_t b) {
  const hd_control_block *blocks = program->blocks.items;
  while (a != b) {
    uint32_t *deeper = blocks[a].depth > blocks[b].depth ? &a : &b;
    *deeper = blocks[*deeper].parent;
  }
  return a;
}

double hd_step_end_ns(const hd_summary *summary, uint32_t step, uint32_t block) {
  const hd_program *program = summary->plan->program;
  const hd_step_summary *seen = &summary->steps[step];
  double end_ns = seen->time.end_ns;
  uint32_t common = hd_innermost_block(program, seen->block, block);
  for (uint32_t b = seen->block; b != common; b = program->blocks.items[b].parent)
    end_ns += hd_interval_ns(hd_block_time(summary->plan, b)) *
              (1 - 1 / fmax((double)program->blocks.items[b].rounds, 1));
  return end_ns;
}

static bool is_assigned(const hd_step *step) {
  return step->tasks.count && !hd_step_is_crossing(step);
}

static hd_interval assigned_time(const hd_plan *plan, const hd_step *step) {
  hd_interval time = {INFINITY, 0};
  for (uint32_t i = 0; i < step->tasks.count; i++) {
    const hd_assignment *assignment = &plan->assignments[step->tasks.items[i]];
    time = (hd_interval){fmin(time.start_ns, assignment->start_ns),
                         fmax(time.end_ns, assignment->end_ns)};
  }
  return time;
}

// The round that is shown stands for all, so it does not wait for what comes before its loop.
double hd_step_ready_ns(const hd_summary *summary, uint32_t step) {
  const hd_plan *plan = summary->plan;
  const hd_program *program = plan->program;
  uint32_t block = summary->steps[step].block;
  double latest_ns = 0;
  for (uint32_t b = block; b; b = program->blocks.items[b].parent)
    latest_ns = fmax(latest_ns, hd_block_time(plan, b).start_ns);
  for (uint32_t i = 0; i < plan->sources[step].count; i++) {
    uint32_t source = plan->sources[step].items[i];
    uint32_t common = hd_innermost_block(program, summary->steps[source].block, block);
    if (hd_block_total_rounds(program, common) == summary->steps[step].rounds)
      latest_ns = fmax(latest_ns, hd_step_end_ns(summary, source, block));
  }
  return latest_ns;
}

// When each link is next free, to the copies of each block.
typedef struct {
  hd_table ids;
  HD_VEC(double) free_ns;
} link_times;

static hd_interval take_link(const hd_summary *summary, uint32_t step, double start_ns,
                             link_times *times, hd_arena *arena) {
  const hd_step_summary *own = &summary->steps[step];
  if (own->link == HD_NONE) return (hd_interval){start_ns, start_ns};
  uint32_t key[] = {own->link, own->block},
           *id = hd_table_slot(&times->ids, key, sizeof key, arena);
  if (*id == HD_NONE) {
    *id = times->free_ns.count;
    HD_PUSH(arena, times->free_ns, 0);
  }
  const hd_link_summary *link = &summary->links.items[own->link];
  const hd_view *view = &summary->plan->steps.items[step].uses[1].view;
  double *free_ns = &times->free_ns.items[*id];
  start_ns = fmax(start_ns, *free_ns);
  *free_ns =
      start_ns + 1e9 * (double)hd_view_bytes(summary->plan->program, view) / link->bytes_per_second;
  return (hd_interval){start_ns, *free_ns + link->latency_ns};
}

void hd_summarize_times(hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  uint32_t *waiting = HD_NEW_ARRAY(arena, uint32_t, plan->steps.count);
  hd_ids *followers = HD_NEW_ARRAY(arena, hd_ids, plan->steps.count);
  link_times times = {0};
  hd_heap ready = {0};
  for (uint32_t s = 0; s < plan->steps.count; s++) {
    if (is_assigned(&plan->steps.items[s])) {
      summary->steps[s].time = assigned_time(plan, &plan->steps.items[s]);
      continue;
    }
    for (uint32_t i = 0; i < plan->sources[s].count; i++) {
      uint32_t source = plan->sources[s].items[i];
      if (is_assigned(&plan->steps.items[source])) continue;
      HD_PUSH(arena, followers[source], s);
      waiting[s]++;
    }
    if (!waiting[s]) hd_heap_push(&ready, hd_step_ready_ns(summary, s), s, arena);
  }
  while (ready.count) {
    double start_ns = ready.items[0].key;
    uint32_t s = hd_heap_pop(&ready);
    summary->steps[s].time = take_link(summary, s, start_ns, &times, arena);
    for (uint32_t i = 0; i < followers[s].count; i++) {
      uint32_t next = followers[s].items[i];
      if (!--waiting[next]) hd_heap_push(&ready, hd_step_ready_ns(summary, next), next, arena);
    }
  }
}

hd_interval hd_block_time(const hd_plan *plan, uint32_t block) {
  if (!block) return (hd_interval){0, plan->makespan_ns};
  const hd_assignment *assignment = &plan->assignments[plan->program->blocks.items[block].task];
  return (hd_interval){assignment->start_ns, assignment->end_ns};
}
