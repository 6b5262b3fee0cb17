// Adds terms to a formula, with the types that C's rules give them.
#ifndef HD_PASSES_EXPAND_TERMS_H
#define HD_PASSES_EXPAND_TERMS_H

#include "engine/ir/expr.h"
#include "engine/ir/formula.h"

// A term, or a number that has none yet because its neighbour may decide its type.
typedef struct {
  uint32_t term;  // HD_NONE for a number.
  hd_type type;   // A number's is the one that C would give it as a literal.
  hd_number number;
  bool is_literal;
  hd_truncation truncation;
} hd_term_ref;

typedef struct {
  HD_VEC(hd_term) list;
  hd_arena *arena;
} hd_terms;

hd_term_ref hd_emit(hd_terms *terms, hd_term term);
hd_term_ref hd_of_number(hd_number number, bool is_literal);
// The result is always a term.
hd_term_ref hd_converted(hd_terms *terms, hd_term_ref x, hd_type type);

bool hd_any_complex(const hd_term_ref *args, uint32_t count);
// The type that an operation works in.
hd_type hd_operand_type(const hd_op_info *info, const hd_term_ref *args);
// `args` has room for three.
hd_term_ref hd_apply(hd_terms *terms, hd_op op, const hd_term_ref *args);

static inline hd_term_ref hd_apply_to(hd_terms *terms, hd_op op, hd_term_ref a, hd_term_ref b) {
  return hd_apply(terms, op, (hd_term_ref[3]){a, b});
}

// One that instances of a node may differ in.
static inline hd_term_ref hd_of_integer(int64_t value) {
  return hd_of_number(hd_integer(value), false);
}

#endif
