// One compilation, whichever compiler does it.
#ifndef HD_TOOLCHAIN_JOB_H
#define HD_TOOLCHAIN_JOB_H

#include "engine/base/file.h"
#include "engine/base/text.h"

typedef struct {
  const char *path;  // Names the source in messages.
  const char *source;
  hd_strings options;
  hd_strings entries;  // The C++ names of kernels, whose symbols are wanted.
  bool is_users;       // The source must mean what it does to nvcc.
} hd_compile_job;

typedef struct {
  hd_bytes ptx;
  hd_bytes cubin;      // Empty where the options ask for a virtual architecture.
  hd_strings symbols;  // By entry.
  hd_strings headers;  // The paths of all that were read, and perhaps more...
  bool lacks_headers;  // ...unless this is set.
} hd_compiled;

#endif
