// Compiles or reads kernels, and gives their module info. Needs no GPU and no driver.
#ifndef HD_TOOLCHAIN_TOOLCHAIN_H
#define HD_TOOLCHAIN_TOOLCHAIN_H

#include "engine/ir/code_info.h"
#include "engine/ir/machine.h"
#include "engine/ir/program.h"

// Builds a module for each kind of device in the machine. Where `program` is not NULL, the module
// is its `module_id`, and kernels[k] gets the entry of each kernel k that is in it.
// HEDDLE_UNAVAILABLE if it needs NVRTC and there is none.
hd_status hd_build_module(const hd_module *module, const hd_program *program, uint32_t module_id,
                          const hd_machine *machine, hd_arena *arena, hd_module_info *out,
                          const hd_kernel_info **kernels, hd_error *err);

// Gives one of a module's images other PTX. Unless the driver assembles it, its machine code stays
// the old one until hd_assemble_image.
void hd_set_image_ptx(const char *text, hd_arena *arena, hd_image *image);
hd_status hd_assemble_image(const hd_module *module, hd_arena *arena, hd_image *image,
                            hd_error *err);

// PTX to a cubin, through NVRTC and the compile cache. The driver could do it too, but only with a
// GPU, and only if it is as new as the toolkit.

// Assembles a module with 64-bit addresses for its `.target`. `most_registers` is NULL, or the
// value of -maxrregcount. HEDDLE_UNAVAILABLE where there is no NVRTC; HEDDLE_INVALID for bad PTX.
hd_status hd_assemble(const char *ptx, const char *most_registers, hd_arena *arena, hd_bytes *cubin,
                      hd_error *err);

#endif
