// Drops edges that others imply, from a DAG whose vertices come in order. It knows the nearest
// vertices before each, and the stretch from the start that precedes it whole, so it takes O(1) an
// edge and leaves some.
#ifndef HD_PASSES_REWRITE_PRUNE_H
#define HD_PASSES_REWRITE_PRUNE_H

#include "engine/base/arena.h"

typedef struct {
  __uint128_t nearest;   // Bit i: whether the vertex i + 1 places earlier precedes it.
  uint32_t settled_end;  // All before this do.
} hd_ancestry;

// Sorts the sources of vertex `id` from the latest, removes repeated and implied ones, and returns
// its ancestry. `known` holds that of each vertex before it.
hd_ancestry hd_prune(const hd_ancestry *known, uint32_t id, hd_ids *sources);

#endif
