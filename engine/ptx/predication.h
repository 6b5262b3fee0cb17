// If-conversion: an entry with no loop as one line of code, in which a predicate for each basic
// block stands for the branches.
#ifndef HD_PTX_PREDICATION_H
#define HD_PTX_PREDICATION_H

#include "engine/ptx/parser.h"

typedef struct {
  uint32_t first, end;           // Its statements, without its jump.
  const hd_ptx_statement *jump;  // The `bra`, `ret` or `exit` that ends it, or NULL.
  // The blocks that it jumps to and falls into. The count of blocks stands for the exit, and
  // HD_NONE for no such edge.
  uint32_t target, next;
  uint32_t leader;  // The first block that runs for just the same threads, which may be itself.
} hd_ptx_block;

typedef struct {
  HD_VEC(hd_ptx_block) blocks;  // Those that can be reached. Every edge goes forward.
  // By statement: an earlier one sets a register that it does. Any other that only computes may run
  // in all threads.
  bool *overwrites;
  hd_ids sites;  // As in hd_legality.
} hd_ptx_predicated;

// False for an entry that is large, or has a loop or anything but arithmetic, plain loads and
// stores, and plain barriers that all threads reach.
bool hd_ptx_predicate(const hd_ptx_item *entry, hd_arena *arena, hd_ptx_predicated *out);

// Of a register that is declared outside all inner braces of such an entry: 16, 32 or 64, or else
// 0.
uint32_t hd_ptx_register_bits(const hd_ptx_item *entry, const char *name);

// As __syncthreads() is.
bool hd_ptx_is_plain_barrier(const hd_ptx_statement *s);
// Whether it is a load or a store that may be of global memory.
bool hd_ptx_is_site(const hd_ptx_statement *s);

#endif
