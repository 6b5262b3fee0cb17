// Maps and copies in C. Nothing here allocates.
#ifndef HD_KERNELS_MAP_H
#define HD_KERNELS_MAP_H

#include "engine/ir/formula.h"
#include "engine/ir/loop_nest.h"

enum { HD_BLOCK_ELEMENTS = 512 };

// Room for one thread to work out formulas in: a block of values for each term.
typedef struct {
  hd_value *values;
  const void **results;  // By term: its register, or the operand itself where that can be read.
} hd_registers;

hd_registers hd_registers_create(uint32_t most_terms, hd_arena *arena);

// The value of a formula that reads only constants and scalars.
hd_value hd_formula_value(const hd_formula *formula, const hd_value *scalars,
                          const hd_registers *registers);

// A formula, and all that it is worked out over.
typedef struct {
  const hd_formula *formula;
  const hd_loop_nest *nest;
  char *const *operands;  // By use: its first element.
  uint32_t operand_count;
  const hd_value *scalars;
  const hd_registers *registers;
  uint32_t *report;  // As HD_ARG_REPORT.
} hd_evaluation;

// The formula's values for up to HD_BLOCK_ELEMENTS elements of the loop nest, good until the next
// call. The first call must start at element 0, and no later one may be longer.
const void *hd_evaluate_block(const hd_evaluation *evaluation, uint64_t first, size_t count);

// Writes all the targets of a map. Of a reduction, it writes all but the first: see hd_reduce_run.
void hd_map_run(const hd_map *map, const hd_evaluation *evaluation);

// From access 1 to access 0.
void hd_copy_run(const hd_loop_nest *nest, char *to, const char *from, size_t element_bytes);

#endif
