// A set of bits for each element of each buffer, such as the devices on which it is up to date.
// Boxes must be the program's views, whole buffers, or unions of pieces found here.
#ifndef HD_PASSES_HOLDINGS_H
#define HD_PASSES_HOLDINGS_H

#include "engine/ir/partition.h"
#include "engine/ir/program.h"

typedef uint64_t hd_holders;

static inline hd_holders hd_holder(uint32_t bit) { return (hd_holders)1 << bit; }

typedef struct hd_holdings hd_holdings;

typedef struct {
  hd_box box;
  hd_holders holders;
} hd_piece;

typedef HD_VEC(hd_piece) hd_pieces;

// The partition of a program's buffers by all its views.
const hd_partition *hd_partition_buffers(const hd_program *program, hd_arena *arena);

// Every element starts with no bits.
hd_holdings *hd_holdings_create(const hd_partition *partition, hd_arena *arena);

void hd_holdings_assign(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders);
void hd_holdings_add(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders);

// The pieces of `box` that lack the bit `lacking`, or all its pieces where that is 0. They hold
// until the next call of this function.
const hd_pieces *hd_holdings_find(hd_holdings *h, uint32_t buffer, const hd_box *box,
                                  hd_holders lacking);

#endif
