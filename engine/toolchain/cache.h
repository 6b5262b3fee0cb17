// Compiled kernels on disk: in $HEDDLE_CACHE_DIR, else $XDG_CACHE_HOME/heddle, else
// ~/.cache/heddle. A cache that is damaged or cannot be written only costs time.
#ifndef HD_TOOLCHAIN_CACHE_H
#define HD_TOOLCHAIN_CACHE_H

#include <time.h>

#include "engine/toolchain/includes.h"

// The path of the job's entry, or NULL where there is no cache. `compiler` is text that changes
// whenever the compiler does.
const char *hd_cache_path(const hd_compile_job *job, const hd_includes *includes,
                          const char *compiler, hd_arena *arena);

// False where there is no entry, or it is damaged, or one of its headers has changed.
bool hd_cache_load(const char *path, hd_arena *scratch, hd_arena *arena, hd_compiled *out);

// The entry holds while its headers stay as they are. None is made if one changed after `start`.
void hd_cache_store(const char *path, const hd_compiled *compiled, struct timespec start,
                    hd_arena *arena);

#endif
