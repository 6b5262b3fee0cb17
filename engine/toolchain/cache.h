// Compiled kernels on disk: in $HEDDLE_CACHE_DIR, else $XDG_CACHE_HOME/heddle, else
// ~/.cache/heddle. A cache that is damaged or cannot be written only costs time.
#ifndef HD_TOOLCHAIN_CACHE_H
#define HD_TOOLCHAIN_CACHE_H

#include <time.h>

#include "engine/toolchain/job.h"

typedef struct {
  const char *path;     // NULL where there is no cache.
  bool covers_headers;  // It changes with every header that the job could read.
} hd_cache_key;

// `compiler` is text that changes whenever the compiler does.
hd_cache_key hd_cache_key_of(const hd_compile_job *job, const char *compiler, hd_arena *arena);

// False where there is no entry, or it is damaged, or one of its headers has changed.
bool hd_cache_load(hd_cache_key key, hd_arena *scratch, hd_arena *arena, hd_compiled *out);

// The entry holds while `headers` stay as they are. None is made if one changed after `start`.
void hd_cache_store(hd_cache_key key, const hd_compiled *compiled, hd_strings headers,
                    struct timespec start, hd_arena *arena);

#endif
