// A binary heap: O(log n) for each operation.
#include "engine/base/heap.h"

static bool before(hd_heap_item a, hd_heap_item b) {
  return a.key < b.key || (a.key == b.key && a.id < b.id);
}

void hd_heap_push(hd_heap *heap, double key, uint32_t id, hd_arena *arena) {
  hd_heap_item item = {key, id};
  HD_PUSH(arena, *heap, item);
  uint32_t at = heap->count - 1;
  for (; at > 0 && before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
    heap->items[at] = heap->items[(at - 1) / 2];
  heap->items[at] = item;
}

uint32_t hd_heap_pop(hd_heap *heap) {
  uint32_t first = heap->items[0].id, at = 0;
  hd_heap_item item = heap->items[--heap->count];
  for (uint32_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
    if (child + 1 < heap->count && before(heap->items[child + 1], heap->items[child])) child++;
    if (!before(heap->items[child], item)) break;
    heap->items[at] = heap->items[child];
  }
  heap->items[at] = item;
  return first;
}
