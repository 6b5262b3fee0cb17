// What the PTX of a plan's kernels shows: how far each may be rewritten, and its parsed text.
#ifndef HD_CODEGEN_READING_H
#define HD_CODEGEN_READING_H

#include "engine/ir/executable.h"
#include "engine/ir/leeway.h"
#include "engine/ir/ptx.h"

typedef struct {
  hd_leeway *leeway;       // By function. It holds on all of the machine's devices.
  const hd_ptx **modules;  // [module * device_count + device]; NULL where there is no PTX.
} hd_reading;

// Reads the functions that the executable's steps launch. A generated module that has not been
// compiled, as for cpu devices, is taken to allow everything.
hd_reading hd_read_code(const hd_executable *exe, hd_arena *arena);

#endif
