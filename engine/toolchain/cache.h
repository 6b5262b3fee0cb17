// Compiled kernels on disk: in $HEDDLE_CACHE_DIR, else $XDG_CACHE_HOME/heddle, else
// ~/.cache/heddle. A cache that is damaged or cannot be written only costs time.
#ifndef HD_TOOLCHAIN_CACHE_H
#define HD_TOOLCHAIN_CACHE_H

#include "engine/toolchain/nvrtc.h"

// As hd_nvrtc_compile.
hd_status hd_compile_cached(const hd_compile_job *job, hd_arena *arena, hd_compiled *out,
                            hd_error *err);

#endif
