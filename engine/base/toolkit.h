// The CUDA Toolkit's shared libraries, which are loaded only when they are needed.
#ifndef HD_BASE_TOOLKIT_H
#define HD_BASE_TOOLKIT_H

#include <limits.h>

#include "engine/base/arena.h"

typedef struct {
  char text[PATH_MAX];
} hd_toolkit_path;

// Looks for `file` under $CUDA_HOME, on $LD_LIBRARY_PATH, in the toolkit of the build and under
// /usr/local/cuda. Only then does it ask the loader, which loads the file.
bool hd_toolkit_find(const char *file, hd_toolkit_path *out);

// A handle for dlsym, or NULL.
void *hd_toolkit_open(const char *file);

// Text that changes whenever the library does, or NULL where there is none. It serves as a cache
// key without loading the library, which would take longer than the rest of a warm start.
const char *hd_toolkit_identity(const char *file, hd_arena *arena);

#endif
