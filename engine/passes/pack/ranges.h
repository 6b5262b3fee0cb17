// What both ways of packing do with memory ranges.
#ifndef HD_PASSES_PACK_RANGES_H
#define HD_PASSES_PACK_RANGES_H

#include "engine/ir/plan.h"

// The smallest that is large enough is best, and else the largest. `best` may be HD_NONE.
bool hd_range_fits_better(const hd_plan *plan, uint32_t range, uint32_t best, uint64_t bytes);
// Returns `best`, or a better one from among the latest free ranges, which is then no longer free.
uint32_t hd_take_free_range(const hd_plan *plan, uint32_t best, uint64_t bytes,
                            hd_ids *free_ranges);
// With HD_NONE, the allocation gets a new one.
void hd_give_range(uint32_t range, hd_arena *arena, hd_plan *plan, hd_allocation *allocation);
void hd_lay_out_pools(hd_arena *arena, hd_plan *plan);

#endif
