// Reductions in C, in the order that engine/ir/reduction.h lays down. Nothing here allocates.
#ifndef HD_KERNELS_REDUCE_H
#define HD_KERNELS_REDUCE_H

#include "kernels/map.h"

// Writes the first target, of `type`, of a map that has a reduction. The loop nest is over its
// domain.
void hd_reduce_run(const hd_map *map, hd_type type, const hd_evaluation *evaluation);

#endif
