// NVRTC, loaded when it is first needed.
#ifndef HD_TOOLCHAIN_NVRTC_H
#define HD_TOOLCHAIN_NVRTC_H

#include "engine/base/table.h"
#include "engine/toolchain/job.h"

// Text that changes whenever the compiler does. HEDDLE_UNAVAILABLE where there is none.
hd_status hd_nvrtc_identity(hd_arena *arena, const char **out, hd_error *err);

// The folder of the library, once hd_nvrtc_identity has found it.
const char *hd_nvrtc_folder(hd_arena *arena);

// Where the toolkit's headers are, likewise.
hd_strings hd_nvrtc_header_folders(hd_arena *arena);

// The latest compute capability up to `arch` that it compiles for, or 0. This loads the library.
uint32_t hd_nvrtc_nearest_arch(uint32_t arch, hd_arena *arena);

// For code that does not compile: HEDDLE_INVALID, with the compiler's log as the message.
// `users_headers` has the names that no header of headers.h may hide.
hd_status hd_nvrtc_compile(const hd_compile_job *job, const hd_table *users_headers,
                           hd_arena *arena, hd_compiled *out, hd_error *err);

#endif
