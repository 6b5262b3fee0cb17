// Finds the function that a kernel's `entry` names.
#ifndef HD_TOOLCHAIN_ENTRIES_H
#define HD_TOOLCHAIN_ENTRIES_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"

// The __global__ functions of a module.
typedef struct {
  const char *origin;  // What messages call the module.
  const hd_module_info *info;
  const char **names;  // By entry, as C++ writes them.
} hd_entries;

hd_entries hd_list_entries(const char *origin, const hd_module_info *info, hd_arena *arena);

// `wanted` is a symbol, or a C++ name that just one function has. `k` also names `k<float>`.
hd_status hd_find_entry(const hd_entries *entries, const hd_kernel *kernel, const char *wanted,
                        hd_arena *arena, const hd_kernel_info **out, hd_error *err);

// The error for a kernel whose `entry` names no function, or several. It says what would do.
hd_status hd_fail_entry(const hd_entries *entries, const hd_kernel *kernel, hd_arena *arena,
                        hd_error *err);

#endif
