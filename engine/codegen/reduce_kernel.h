// The kernel for one task of a reduction.
#ifndef HD_CODEGEN_REDUCE_KERNEL_H
#define HD_CODEGEN_REDUCE_KERNEL_H

#include "engine/codegen/writer.h"

// As hd_write_map_kernel, for a map that has a reduction.
hd_kernel_source hd_write_reduce_kernel(const hd_program *program, const hd_step *step,
                                        hd_arena *arena, hd_arena *scratch);

#endif
