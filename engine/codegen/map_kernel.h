// The kernel for one map or fill.
#ifndef HD_CODEGEN_MAP_KERNEL_H
#define HD_CODEGEN_MAP_KERNEL_H

#include "engine/codegen/writer.h"

// The launch goes in `arena`, the text in `scratch`.
hd_kernel_source hd_write_map_kernel(const hd_program *program, const hd_step *step,
                                     hd_arena *arena, hd_arena *scratch);

#endif
