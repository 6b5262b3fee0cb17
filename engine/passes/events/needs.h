// What steps and segments must wait for on other devices, before it is known which waits imply
// others.
#ifndef HD_PASSES_EVENTS_NEEDS_H
#define HD_PASSES_EVENTS_NEEDS_H

#include "engine/passes/common/hazards.h"
#include "engine/passes/passes.h"

// Step `step` of the segment has to end first or, for HD_NONE, all of the segment.
typedef struct {
  uint32_t segment, step;
} hd_need;

typedef HD_VEC(hd_need) hd_needs;

typedef struct {
  hd_plan *plan;
  const hd_crossings *crossings;
  hd_needs *of_steps, *of_segments;
  hd_arena *arena;
} hd_need_table;

// Those within one round. It also gives the middle segment of each bypass its device.
hd_need_table hd_find_needs(const hd_crossings *crossings, hd_arena *arena, hd_plan *plan);

// Adds what each round of block `id` needs of the round before. `hazards` are of the plan's steps.
// Clears `brief`.
void hd_add_carried_needs(hd_need_table *t, hd_hazards *hazards, uint32_t id, hd_arena *brief);

#endif
