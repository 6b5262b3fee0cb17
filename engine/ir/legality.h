// What may be done to a compiled function without changing what it computes.
#ifndef HD_IR_LEGALITY_H
#define HD_IR_LEGALITY_H

#include <stdint.h>

// Each reason is NULL, or a clause for the user such as "it uses the instruction 'tex'".
typedef struct {
  const char *to_rewriting;  // Of any kind.
  const char *to_batching;   // It may still be launched early.
  const char *to_chaining;
  uint32_t shared_bytes;     // Static.
  uint32_t statement_count;  // A measure of the size of its code.
} hd_legality;

#endif
