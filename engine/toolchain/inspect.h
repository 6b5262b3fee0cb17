// What Heddle reads itself from cubins, fatbins and sources.
#ifndef HD_TOOLCHAIN_INSPECT_H
#define HD_TOOLCHAIN_INSPECT_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"
#include "engine/ptx/analyses.h"

// These add entries and variables to *info, and give false for a malformed file.
bool hd_inspect_cubin(hd_bytes cubin, hd_arena *arena, hd_module_info *info);
bool hd_inspect_fatbin(hd_bytes fatbin, hd_arena *arena, hd_module_info *info);

// Whether the driver can run the code on a GPU of that compute capability.
bool hd_cubin_runs_on(hd_bytes cubin, uint32_t arch);
bool hd_fatbin_runs_on(hd_bytes fatbin, uint32_t arch);

// Sets `has_initial_value` for each constant whose declaration gives one.
void hd_find_initializers(const hd_module *module, hd_arena *arena, hd_module_info *info);

// Adds what its mangled name tells to its parameters.
void hd_find_param_types(hd_kernel_info *entry, hd_arena *arena);

#endif
