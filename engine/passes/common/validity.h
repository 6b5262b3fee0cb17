// A set of bits for each element of each buffer, such as the devices on which it is up to date.
// Boxes must be the program's views, whole buffers, or unions of fragments found here.
#ifndef HD_PASSES_COMMON_VALIDITY_H
#define HD_PASSES_COMMON_VALIDITY_H

#include "engine/ir/partition.h"
#include "engine/ir/program.h"

typedef uint64_t hd_holders;

static inline hd_holders hd_holder(uint32_t bit) { return (hd_holders)1 << bit; }

typedef struct hd_validity_map hd_validity_map;

typedef struct {
  hd_box box;
  hd_holders holders;
} hd_fragment;

typedef HD_VEC(hd_fragment) hd_fragments;

// The partition of a program's buffers by all its views.
const hd_partition *hd_partition_buffers(const hd_program *program, hd_arena *arena);

// Every element starts with no bits.
hd_validity_map *hd_validity_create(const hd_partition *partition, hd_arena *arena);

// One replaces the bits of the box, and the other adds to them.
void hd_validity_assign(hd_validity_map *h, uint32_t buffer, const hd_box *box, hd_holders holders);
void hd_validity_add(hd_validity_map *h, uint32_t buffer, const hd_box *box, hd_holders holders);

// The fragments of `box` that lack the bit `lacking`, or all its fragments where that is 0. They
// last until the next call of this function.
const hd_fragments *hd_validity_find(hd_validity_map *h, uint32_t buffer, const hd_box *box,
                                     hd_holders lacking);

// hd_validity_undo takes back all changes since the mark. Each mark must be undone, latest first.
uint32_t hd_validity_mark(hd_validity_map *h);
void hd_validity_undo(hd_validity_map *h, uint32_t mark);

typedef HD_VEC(hd_view) hd_views;

// Of all that the block's tasks use in one of `modes`, the parts that have exactly `holders`.
hd_views hd_validity_gather(hd_validity_map *h, const hd_program *program, uint32_t block,
                            hd_mode modes, hd_holders holders, hd_arena *arena);
void hd_validity_assign_all(hd_validity_map *h, const hd_views *views, hd_holders holders);

#endif
