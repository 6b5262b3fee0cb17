// Makes a replay as few graph launches as it can be.
#ifndef HD_PASSES_REWRITE_UNROLL_H
#define HD_PASSES_REWRITE_UNROLL_H

#include "engine/ir/plan.h"

// Gives `plan` its blocks, and segments that have their pieces but no steps yet. Segments that one
// device launches back to back become one, and with `unrolls` so do the rounds of a short loop.
void hd_join_segments(const hd_plan *original, bool unrolls, hd_arena *arena, hd_plan *plan);

#endif
