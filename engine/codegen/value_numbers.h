// Value numbering for predicated bodies. It shows where one guard implies another, which the
// assembler does not see.
#ifndef HD_CODEGEN_VALUE_NUMBERS_H
#define HD_CODEGEN_VALUE_NUMBERS_H

#include "engine/codegen/wrapper_body.h"

// Equal numbers stand for equal values. 0 is the predicate that the thread's block is to run.
typedef struct {
  hd_table expressions, registers;  // The second has those of one body.
  hd_ids outers;                    // By number: for `outer && condition`, the first; else HD_NONE.
  hd_arena *arena;
} hd_value_numbers;

hd_value_numbers hd_value_numbers_make(hd_arena *arena);

// Notes an instruction's results. They are new values unless it `is_pure`: it only computes, in
// every thread.
void hd_number_results(hd_value_numbers *v, const hd_copier *copier, const hd_ptx_statement *s,
                       bool is_pure);

// Where `outer` holds, and the statement's guard does, or with `is_negated` does not.
uint32_t hd_number_guard(hd_value_numbers *v, uint32_t outer, const hd_ptx_statement *s,
                         bool is_negated);
uint32_t hd_number_either(hd_value_numbers *v, uint32_t a, uint32_t b);

bool hd_guard_implies(const hd_value_numbers *v, uint32_t guard, uint32_t other);

#endif
