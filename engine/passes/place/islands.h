// Parts of a graph that share no data can run on different devices with nothing crossing. A list
// scheduler misses that when it has sent the first tasks of one part to several devices.
#ifndef HD_PASSES_PLACE_ISLANDS_H
#define HD_PASSES_PLACE_ISLANDS_H

#include "engine/passes/place/problem.h"

// By vertex: its pin, or the device of its part. The longest parts are dealt out first, each to
// where it ends soonest. NULL for a graph of one part.
uint32_t *hd_deal_islands(const hd_problem *problem, hd_arena *arena);

#endif
