// Source to code: from the cache, else by NVRTC, else by nvcc.
#ifndef HD_TOOLCHAIN_COMPILE_H
#define HD_TOOLCHAIN_COMPILE_H

#include "engine/toolchain/job.h"

// For code that does not compile: HEDDLE_INVALID, with one compiler's log as the message.
// HEDDLE_UNAVAILABLE where there is no NVRTC, and HEDDLE_IO where nvcc cannot be run.
hd_status hd_compile_cached(const hd_compile_job *job, hd_arena *arena, hd_compiled *out,
                            hd_error *err);

#endif
