// CUDA source for the built-in operations.
#ifndef HD_CODEGEN_CODEGEN_H
#define HD_CODEGEN_CODEGEN_H

#include "engine/ir/executable.h"
#include "engine/ir/plan.h"
#include "engine/ir/rewrites.h"

// Gives launches to the maps and conditions of an executable that runs the plan one to one. Returns
// the module that they are in, which is to follow the executable's; its `code` is NULL if there are
// none.
//
// Maps that differ only in their addresses and constants share one kernel, as do those of similar
// size. A large one has another kernel where its operands are not aligned with each other. With
// `has_copy_kernels`, small copies become maps.
hd_module hd_generate(const hd_plan *plan, bool has_copy_kernels, bool has_graphs, hd_arena *arena,
                      hd_executable *exe);

#endif
