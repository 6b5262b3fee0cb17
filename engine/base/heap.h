// A priority queue of ids: the lowest key first, ties by id. All zeros is an empty one.
#ifndef HD_BASE_HEAP_H
#define HD_BASE_HEAP_H

#include "engine/base/arena.h"

typedef struct {
  double key;
  uint32_t id;
} hd_heap_item;

typedef HD_VEC(hd_heap_item) hd_heap;

void hd_heap_push(hd_heap *heap, double key, uint32_t id, hd_arena *arena);
// The heap must not be empty.
uint32_t hd_heap_pop(hd_heap *heap);

#endif
