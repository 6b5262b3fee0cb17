#include "tools/cli/stream/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/cli.h"

static void make_room(range_set *set) {
  if (set->count < set->capacity) return;
  set->capacity = 2 * set->capacity + 4;
  range *items = allocate(set->capacity, sizeof *items);
  if (set->items) memcpy(items, set->items, set->count * sizeof *items);
  free(set->items);
  set->items = items;
}

void add_range(range_set *set, range added) {
  if (added.first >= added.end) return;
  make_room(set);
  size_t from = 0, to;
  while (from < set->count && set->items[from].end < added.first) from++;
  for (to = from; to < set->count && set->items[to].first <= added.end; to++) {
    if (set->items[to].first < added.first) added.first = set->items[to].first;
    if (set->items[to].end > added.end) added.end = set->items[to].end;
    added.checksum += set->items[to].checksum;
  }
  memmove(set->items + from + 1, set->items + to, (set->count - to) * sizeof added);
  set->items[from] = added;
  set->count = set->count + 1 - (to - from);
}

void add_ranges(range_set *set, const range_set *added) {
  for (size_t i = 0; i < added->count; i++) add_range(set, added->items[i]);
}

range take_range(range_set *set, uint64_t most) {
  if (!set->count) return (range){0};
  range taken = set->items[0];
  if (taken.end - taken.first > most)
    return (range){taken.first, .end = set->items[0].first += most};
  memmove(set->items, set->items + 1, --set->count * sizeof taken);
  return taken;
}

uint64_t count_items(const range_set *set) {
  uint64_t count = 0;
  for (size_t i = 0; i < set->count; i++) count += set->items[i].end - set->items[i].first;
  return count;
}

range_set complement(const range_set *set, range whole) {
  range_set rest = {0};
  for (size_t i = 0; i < set->count; i++) {
    add_range(&rest, (range){whole.first, .end = set->items[i].first});
    whole.first = set->items[i].end;
  }
  add_range(&rest, whole);
  return rest;
}

void clear_ranges(range_set *set) {
  free(set->items);
  *set = (range_set){0};
}
