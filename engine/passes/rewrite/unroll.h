// Makes a replay as few graph launches as it can be.
#ifndef HD_PASSES_REWRITE_UNROLL_H
#define HD_PASSES_REWRITE_UNROLL_H

#include "engine/ir/executable.h"
#include "engine/ir/plan.h"

// Gives `exe` its blocks, and command buffers that have their segments but no commands yet. Those
// that one device launches back to back become one, and with `unrolls` so do the rounds of a short
// loop.
void hd_join_segments(const hd_plan *plan, const hd_executable *lowered, bool unrolls,
                      hd_arena *arena, hd_executable *exe);

#endif
