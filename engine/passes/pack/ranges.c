#include "engine/passes/pack/ranges.h"

bool hd_range_fits_better(const hd_plan *plan, uint32_t range, uint32_t best, uint64_t bytes) {
  if (best == HD_NONE) return true;
  uint64_t own = plan->ranges.items[range].bytes, other = plan->ranges.items[best].bytes;
  return other < bytes ? own > other : own >= bytes && own < other;
}

void hd_give_range(uint32_t range, hd_arena *arena, hd_plan *plan, hd_allocation *allocation) {
  allocation->range = range == HD_NONE ? plan->ranges.count : range;
  if (range == HD_NONE) HD_PUSH(arena, plan->ranges, (hd_memory_range){.place = allocation->place});
  uint64_t *bytes = &plan->ranges.items[allocation->range].bytes;
  *bytes = HD_MAX(*bytes, allocation->bytes);
}

void hd_lay_out_pools(hd_plan *plan) {
  for (uint32_t b = 0; b < plan->ranges.count; b++) {
    hd_memory_range *range = &plan->ranges.items[b];
    range->pool_offset = plan->pool_bytes[range->place];
    plan->pool_bytes[range->place] += hd_round_up(range->bytes, HD_ALIGNMENT);
  }
}
