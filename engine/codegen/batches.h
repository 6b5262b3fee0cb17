// Device code for the batches and merged kernels of a rewritten executable. Pure text: nothing is
// compiled here.
#ifndef HD_CODEGEN_BATCHES_H
#define HD_CODEGEN_BATCHES_H

#include "engine/ir/code_info.h"
#include "engine/ir/executable.h"

// By function: how far it may be rewritten on all of the machine's devices. A generated module that
// has not been compiled, as for cpu devices, is taken to allow everything.
hd_legality *hd_find_legality(const hd_executable *exe, hd_arena *arena);

// PTX for one compute capability.
typedef struct {
  uint32_t arch;
  const char *text;
} hd_assembly;

typedef HD_VEC(hd_assembly) hd_assemblies;

// Gives them their launches, and the batches their tables. Returns the modules that they are in,
// which are to follow the executable's.
hd_assemblies hd_generate_batches(hd_arena *arena, hd_executable *exe);

#endif
