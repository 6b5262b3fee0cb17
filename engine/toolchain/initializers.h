// PTX leaves out an initial value that is all zeros, so only the source tells `__constant__ int
// debug = 0;` from a constant that host code was to fill.
#ifndef HD_TOOLCHAIN_INITIALIZERS_H
#define HD_TOOLCHAIN_INITIALIZERS_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"

// Sets `has_initial_value` for each constant whose declaration gives one.
void hd_find_initializers(const hd_module *module, hd_arena *arena, hd_module_info *info);

#endif
