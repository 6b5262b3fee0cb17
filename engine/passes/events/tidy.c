// A wait that holds up all of a segment anyway is cheaper on its stream than inside its graph.
#include "engine/passes/passes.h"

// Moves to the segment each wait that all its first steps have. `counts` is by event, and all zeros
// before and after.
static void hoist_waits(hd_plan *plan, hd_segment *segment, uint32_t *counts, hd_arena *arena) {
  hd_step *first = plan->steps.items + segment->first, *end = plan->steps.items + segment->end;
  uint32_t root_count = 0;
  for (const hd_step *step = first; step < end; step++) {
    root_count += !step->preds.count;
    for (uint32_t i = 0; !step->preds.count && i < step->waits.count; i++)
      counts[step->waits.items[i].event]++;
  }
  uint32_t already = segment->waits.count;
  for (hd_step *step = first; step < end; step++) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < step->waits.count; i++) {
      hd_wait wait = step->waits.items[i];
      if (counts[wait.event] != root_count)
        step->waits.items[kept++] = wait;
      else if (step == first)
        HD_PUSH(arena, segment->waits, wait);
    }
    step->waits.count = kept;
  }
  for (const hd_step *step = first; step < end; step++)
    for (uint32_t i = 0; i < step->waits.count; i++) counts[step->waits.items[i].event] = 0;
  for (uint32_t i = already; i < segment->waits.count; i++)
    counts[segment->waits.items[i].event] = 0;
}

// Returns, for each old id and for the old count, how many segments before it are kept.
static uint32_t *drop_idle_segments(hd_plan *plan, hd_arena *arena) {
  uint32_t *ids = HD_NEW_ARRAY(arena, uint32_t, plan->segments.count + 1), kept = 0;
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    const hd_segment *segment = &plan->segments.items[id];
    if (segment->first < segment->end || segment->waits.count || segment->record != HD_NONE)
      plan->segments.items[kept++] = *segment;
    ids[id + 1] = kept;
  }
  plan->segments.count = kept;
  return ids;
}

// A conditional has both its branches, even if they are empty.
static bool is_needed(const hd_plan *plan, uint32_t block) {
  return plan->blocks[block].items.count > 0 ||
         hd_is_branch(plan->program->blocks.items[block].kind);
}

static void renumber_block(hd_plan *plan, hd_plan_block *block, const uint32_t *ids) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < block->items.count; i++) {
    hd_item item = block->items.items[i];
    if (item.is_block ? is_needed(plan, item.id) : ids[item.id] < ids[item.id + 1])
      block->items.items[kept++] = (hd_item){item.is_block, item.is_block ? item.id : ids[item.id]};
  }
  block->items.count = kept;
  block->first = ids[block->first];
  block->end = ids[block->end];
}

void hd_tidy(hd_arena *arena, hd_plan *plan) {
  hd_arena *scratch = hd_arena_child(arena);
  uint32_t *counts = HD_NEW_ARRAY(scratch, uint32_t, plan->event_segments.count);
  for (uint32_t id = 0; id < plan->segments.count; id++)
    hoist_waits(plan, &plan->segments.items[id], counts, arena);
  const uint32_t *ids = drop_idle_segments(plan, scratch);
  for (uint32_t b = plan->program->blocks.count; b-- > 0;)
    renumber_block(plan, &plan->blocks[b], ids);
  for (uint32_t e = 0; e < plan->event_segments.count; e++)
    plan->event_segments.items[e] = ids[plan->event_segments.items[e]];
  hd_arena_clear(scratch);
}
