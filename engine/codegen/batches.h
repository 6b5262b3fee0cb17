// Device code for a rewritten plan. Pure text: nothing is compiled here.
#ifndef HD_CODEGEN_BATCHES_H
#define HD_CODEGEN_BATCHES_H

#include "engine/codegen/reading.h"

// PTX for one compute capability.
typedef struct {
  uint32_t arch;
  const char *text;
} hd_assembly;

typedef struct {
  hd_code code;  // Complete once each of `modules` is assembled and added to it.
  HD_VEC(hd_assembly) modules;
} hd_batch_code;

// `original` is the code of plan->original.
hd_batch_code hd_generate_batches(const hd_plan *plan, const hd_code *original,
                                  const hd_reading *reading, hd_arena *arena);

#endif
