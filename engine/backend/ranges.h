// NVTX ranges, in the domain "heddle", for Nsight and other tools that attach to the process.
#ifndef HD_BACKEND_RANGES_H
#define HD_BACKEND_RANGES_H

#include "engine/ir/executable.h"

// By command, the name of its range. NULL unless a tool listens, so that a replay need not ask.
const char *const *hd_range_names(const hd_executable *exe, hd_arena *arena);

// These nest on each thread, and do nothing unless a tool listens. A `replay` of 0 is none.
void hd_range_open(const char *name, uint64_t replay);
void hd_range_close(void);

#endif
