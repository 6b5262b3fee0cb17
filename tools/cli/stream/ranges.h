// Sets of item numbers.
#ifndef HEDDLE_STREAM_RANGES_H
#define HEDDLE_STREAM_RANGES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t first, end;
  // Of written items: the sum of their bytes' hashes. Ranges that join add theirs up, and a part
  // that is taken from one has none.
  uint64_t checksum;
} range;

// In order, and none touches the next. All zeros is an empty set.
typedef struct {
  range *items;
  size_t count, capacity;
} range_set;

void add_range(range_set *set, range added);
void add_ranges(range_set *set, const range_set *added);
// Removes up to `most` consecutive numbers from the front. Empty if there are none.
range take_range(range_set *set, uint64_t most);
uint64_t count_items(const range_set *set);
// The parts of `whole` that are not in `set`, which lies within it.
range_set complement(const range_set *set, range whole);
void clear_ranges(range_set *set);

#endif
