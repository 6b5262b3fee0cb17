// Which products of a PTX function are contracted with their sums into `fma`.
#ifndef HD_PTX_CONTRACTION_H
#define HD_PTX_CONTRACTION_H

#include "engine/ptx/parser.h"

// What becomes of one statement. Statements are named by their places in the body.
typedef struct {
  // It defines a contracted product: it is a `mul`, a division by a reciprocal, or a `mov` or `neg`
  // of such a product. No other statement writes its register.
  bool is_product;
  // For such a `mov` or `neg`, and for an `add` or `sub` that becomes an `fma`: the statement that
  // defines the product that it reads, and the operand that this is. Otherwise HD_NONE.
  uint32_t product, operand;
} hd_contraction;

// By statement. O(length).
const hd_contraction *hd_choose_contractions(const hd_ptx_item *function, hd_arena *arena);

#endif
