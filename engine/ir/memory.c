#include "engine/ir/memory.h"

uint64_t hd_mapped_bytes(const hd_page_ranges *mappings, uint64_t bytes) {
  uint64_t sum = 0;
  for (uint32_t i = 0; i < mappings->count; i++)
    sum += mappings->items[i].end - mappings->items[i].first;
  return mappings->count ? sum : bytes;
}

const hd_page_range *hd_mapping_at(const hd_page_ranges *mappings, uint64_t offset) {
  uint32_t lo = 0, hi = mappings->count;
  while (lo < hi) {
    uint32_t middle = (lo + hi) / 2;
    if (mappings->items[middle].first <= offset)
      lo = middle + 1;
    else
      hi = middle;
  }
  return lo ? &mappings->items[lo - 1] : NULL;
}
