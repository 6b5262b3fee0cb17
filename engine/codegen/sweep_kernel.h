// The kernel for a map that runs several sweeps of a stencil: see hd_sweeps.
#ifndef HD_CODEGEN_SWEEP_KERNEL_H
#define HD_CODEGEN_SWEEP_KERNEL_H

#include "engine/codegen/writer.h"

// As hd_write_map_kernel.
hd_kernel_source hd_write_sweep_kernel(const hd_program *program, const hd_step *step,
                                       hd_arena *arena, hd_arena *scratch);

#endif
