// The user's files that a module is made from. None of this needs a compiler.
#ifndef HD_TOOLCHAIN_SOURCES_H
#define HD_TOOLCHAIN_SOURCES_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"
#include "engine/toolchain/includes.h"

// What the compiler is given for a module of CUDA source: its defines, and then its code.
hd_status hd_module_source(const hd_module *module, hd_arena *arena, const char **out,
                           hd_error *err);

// Nothing for a compiled file, or for one that cannot be read.
hd_includes hd_module_includes(const hd_module *module, hd_arena *arena);

// Its headers, and then any others that the compiler read, apart from the toolkit's and the
// system's. `info` is all zeros where it was not compiled.
hd_strings hd_module_headers(const hd_module *module, const hd_module_info *info, hd_arena *arena);

// Text that is equal for two modules if they are made from the same files, by whatever paths.
const char *hd_module_file_ids(const hd_module *module, hd_arena *arena);

#endif
