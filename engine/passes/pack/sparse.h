// Finds the pages of an allocation that its uses touch.
#ifndef HD_PASSES_PACK_SPARSE_H
#define HD_PASSES_PACK_SPARSE_H

#include "engine/ir/memory.h"

typedef struct {
  const hd_buffer *buffer;
  const hd_allocation *allocation;
  int32_t *changes;  // By page: how many more pieces of uses have it than have the one before.
  uint64_t page_count;
} hd_page_counter;

// False for an allocation that is too small to be sparse, or may not be.
bool hd_count_pages(const hd_buffer *buffer, const hd_allocation *allocation, hd_arena *arena,
                    hd_page_counter *out);

// `is_solid` takes all from the box's first element to its last.
void hd_touch_pages(hd_page_counter *counter, const hd_box *box, bool is_solid);

// None unless they save a quarter of the memory.
hd_page_ranges hd_find_mappings(const hd_page_counter *counter, hd_arena *arena);

#endif
