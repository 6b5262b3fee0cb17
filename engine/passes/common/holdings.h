// A set of bits for each element of each buffer, such as the devices on which it is up to date.
// Boxes must be the program's views, whole buffers, or unions of pieces found here.
#ifndef HD_PASSES_COMMON_HOLDINGS_H
#define HD_PASSES_COMMON_HOLDINGS_H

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

// One replaces the bits of the box, and the other adds to them.
void hd_holdings_assign(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders);
void hd_holdings_add(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders);

// The pieces of `box` that lack the bit `lacking`, or all its pieces where that is 0. They last
// until the next call of this function.
const hd_pieces *hd_holdings_find(hd_holdings *h, uint32_t buffer, const hd_box *box,
                                  hd_holders lacking);

// hd_holdings_undo takes back all changes since the mark. Each mark must be undone, latest first.
uint32_t hd_holdings_mark(hd_holdings *h);
void hd_holdings_undo(hd_holdings *h, uint32_t mark);

typedef HD_VEC(hd_view) hd_views;

// Of all that the block's tasks use in one of `modes`, the parts that have exactly `holders`.
hd_views hd_holdings_gather(hd_holdings *h, const hd_program *program, uint32_t block,
                            hd_mode modes, hd_holders holders, hd_arena *arena);
void hd_holdings_assign_all(hd_holdings *h, const hd_views *views, hd_holders holders);

#endif
