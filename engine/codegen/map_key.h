// A key that tells which maps can share a kernel. Writing a kernel takes some 200,000 instructions,
// and most maps of a large graph differ from an earlier one only in their offsets and constants.
#ifndef HD_CODEGEN_MAP_KEY_H
#define HD_CODEGEN_MAP_KEY_H

#include "engine/ir/plan.h"

// Equal for two steps only if their kernels have the same text, and their launches differ at most
// where hd_rebind_launch changes them. The step is a map or a reduction, but not of several sweeps.
hd_bytes hd_map_key(const hd_program *program, const hd_step *step, hd_arena *arena);

#endif
