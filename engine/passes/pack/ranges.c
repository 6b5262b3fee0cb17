#include "engine/passes/pack/ranges.h"

enum { FREE_RANGES_TRIED = 64 };

bool hd_range_fits_better(const hd_plan *plan, uint32_t range, uint32_t best, uint64_t bytes) {
  if (best == HD_NONE) return true;
  uint64_t own = plan->ranges.items[range].bytes, other = plan->ranges.items[best].bytes;
  return other < bytes ? own > other : own >= bytes && own < other;
}

uint32_t hd_take_free_range(const hd_plan *plan, uint32_t best, uint64_t bytes,
                            hd_ids *free_ranges) {
  uint32_t *taken = NULL;
  for (uint32_t i = free_ranges->count; i-- > 0 && free_ranges->count - i <= FREE_RANGES_TRIED;)
    if (hd_range_fits_better(plan, free_ranges->items[i], best, bytes))
      best = *(taken = &free_ranges->items[i]);
  if (taken) *taken = free_ranges->items[--free_ranges->count];
  return best;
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
