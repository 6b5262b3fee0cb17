// The figures of an H100, which is a device of speed 1.
#ifndef HD_PASSES_COMMON_RATES_H
#define HD_PASSES_COMMON_RATES_H

#include "engine/ir/formula.h"

static const double HD_LATENCY_NS = 900;     // Of a node in a chain.
static const double HD_ISSUE_NS = 200;       // Of a node among many side by side.
static const double HD_BYTES_PER_NS = 3000;  // Read plus written.
static const double HD_OPERATIONS_PER_NS = 15000;
enum { HD_MAP_BLOCK_THREADS = 256, HD_EARLY_LAUNCH_ARCH = 90 };

// What an HD_TERM_OP costs for each element, where an addition is 1.
static inline double hd_term_operations(const hd_term *term) {
  enum { MATH_OPERATIONS = 16, RAND_OPERATIONS = 48, COMPLEX_FACTOR = 4 };
  if (term->op == HD_OP_RAND) return RAND_OPERATIONS;
  double count = hd_op_describe(term->op)->op_class == HD_CLASS_MATH ? MATH_OPERATIONS : 1;
  return hd_type_is_complex(term->type) ? COMPLEX_FACTOR * count : count;
}

#endif
