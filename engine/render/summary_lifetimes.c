// An allocation is needed from its first use to its last. O(uses).
#include <math.h>

#include "engine/render/summary_parts.h"

// What is needed in a round of a loop, and also outside it, is needed in all its rounds.
static hd_lifetime seen_from(const hd_plan *plan, hd_lifetime life, uint32_t outer) {
  for (; life.block != outer; life.block = plan->program->blocks.items[life.block].parent) {
    if (!hd_is_loop(plan->program->blocks.items[life.block].kind)) continue;
    hd_interval rounds = hd_block_time(plan, life.block);
    life.time = (hd_interval){rounds.start_ns, fmax(rounds.end_ns, life.time.end_ns)};
  }
  return life;
}

static void keep_alive(hd_summary *summary, const hd_use *uses, uint32_t count, hd_lifetime need) {
  const hd_plan *plan = summary->plan;
  for (uint32_t i = 0; i < count; i++) {
    if (uses[i].address.allocation == HD_NONE) continue;
    hd_lifetime *life = &summary->lifetimes[uses[i].address.allocation];
    if (life->block == HD_NONE) *life = need;
    uint32_t common = hd_innermost_block(plan->program, life->block, need.block);
    hd_interval a = seen_from(plan, *life, common).time, b = seen_from(plan, need, common).time;
    *life = (hd_lifetime){common, {fmin(a.start_ns, b.start_ns), fmax(a.end_ns, b.end_ns)}};
  }
}

void hd_summarize_lifetimes(hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  summary->lifetimes = HD_NEW_ARRAY(arena, hd_lifetime, plan->allocations.count);
  for (uint32_t a = 0; a < plan->allocations.count; a++) summary->lifetimes[a].block = HD_NONE;
  for (uint32_t s = 0; s < plan->steps.count; s++)
    keep_alive(summary, plan->steps.items[s].uses, plan->steps.items[s].use_count,
               (hd_lifetime){summary->steps[s].block, summary->steps[s].time});
  for (uint32_t b = 0; b < plan->block_count; b++)
    keep_alive(
        summary, plan->blocks[b].assumed.items, plan->blocks[b].assumed.count,
        (hd_lifetime){b ? plan->program->blocks.items[b].parent : 0, hd_block_time(plan, b)});
  keep_alive(summary, plan->results.items, plan->results.count,
             (hd_lifetime){0, {plan->makespan_ns, plan->makespan_ns}});
}
