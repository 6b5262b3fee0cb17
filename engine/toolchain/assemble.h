// PTX to a cubin, through NVRTC and the compile cache. The driver could do it too, but only with a
// GPU, and only if it is as new as the toolkit.
#ifndef HD_TOOLCHAIN_ASSEMBLE_H
#define HD_TOOLCHAIN_ASSEMBLE_H

#include "engine/ir/code_info.h"

// Assembles a module with 64-bit addresses for its `.target`. `most_registers` is NULL, or the
// value of -maxrregcount. HEDDLE_UNAVAILABLE where there is no NVRTC; HEDDLE_INVALID for bad PTX.
hd_status hd_assemble(const char *ptx, const char *most_registers, hd_arena *arena, hd_bytes *cubin,
                      hd_error *err);

#endif
