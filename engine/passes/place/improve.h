// Ways to a better schedule from a good one. All are deterministic, and bounded in effort.
#ifndef HD_PASSES_PLACE_IMPROVE_H
#define HD_PASSES_PLACE_IMPROVE_H

#include "engine/passes/place/schedule.h"

// The schedule's devices, with the work of like devices exchanged whole so that those which talk
// most get the best links. NULL if that gains nothing.
uint32_t *hd_rearrange_devices(const hd_problem *problem, const hd_schedule *schedule,
                               hd_arena *arena);

// The schedule's devices, with conditionals that span several brought together on one; NULL if none
// is. Without `moves_work`, only conditions move, to join branches that are on one device already.
uint32_t *hd_gather_conditionals(const hd_problem *problem, const hd_schedule *schedule,
                                 bool moves_work, hd_arena *arena);

// Local search over the order and the devices. Never worse than `start`.
// `effort` scales the number of tries.
hd_schedule hd_search(const hd_problem *problem, const double *ranks_ns, const hd_schedule *start,
                      double effort, hd_arena *arena);

// The next of a fixed sequence of numbers below `bound`.
static inline uint32_t hd_draw(uint64_t *state, uint32_t bound) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)((*state >> 32) * bound >> 32);
}

#endif
