// Ways to a better schedule from a good one. All are deterministic, and bounded in effort.
#ifndef HD_PASSES_PLACE_IMPROVE_H
#define HD_PASSES_PLACE_IMPROVE_H

#include "engine/passes/place/problem.h"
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

// Parts of a graph that share no data can run on different devices with nothing crossing. A list
// scheduler misses that when it has sent the first tasks of one part to several devices.

// By vertex: its pin, or the device of its part. The longest parts are dealt out first, each to
// where it ends soonest. NULL for a graph of one part.
uint32_t *hd_deal_islands(const hd_problem *problem, hd_arena *arena);

// Why each task is where it is, in the user's terms.

// How a placement as a whole came about.
typedef enum { HD_FROM_ONE_DEVICE, HD_FROM_BANDS, HD_FROM_SEARCH, HD_FROM_MEMORY } hd_origin;

void hd_give_reasons(const hd_problem *problem, hd_origin origin, hd_arena *arena,
                     hd_assignment *assignments);

#endif
