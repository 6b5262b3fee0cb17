// An expression ready to run: typed terms in order, with every conversion spelled out.
// The last term is the result.
#ifndef HD_IR_FORMULA_H
#define HD_IR_FORMULA_H

#include "engine/ir/op.h"
#include "engine/ir/type.h"

typedef enum {
  HD_TERM_LITERAL,   // `value`, the same in every instance of the node.
  HD_TERM_CONSTANT,  // `value`, from params or loop variables. Instances may share one kernel.
  HD_TERM_SCALAR,    // Scalar `id`.
  HD_TERM_LOAD,      // An element of the task's access `id`.
  HD_TERM_INDEX,     // The position along axis `id` of the target, or the flat one for HD_NONE.
  HD_TERM_CONVERT,   // args[0] as `type`.
  HD_TERM_OP,        // `op` over `args`, typed as hd_op_class says; a shift's count is i64.
  // These are only in a map that has a `domain`. An offset is an i64 that counts elements from the
  // first of an access, and a guard is a bool.
  HD_TERM_GATHER,   // The element of access `id` at offset args[0]; 0 unless guard args[1] holds.
  HD_TERM_SCATTER,  // The last term: stores args[2] in the same way, in access 0.
  HD_TERM_CHECK,    // The bool args[0]. Unless that holds, the index check args[1], a u32, fails.
} hd_term_kind;

typedef struct {
  hd_term_kind kind;
  hd_type type;
  hd_op op;
  uint32_t id;
  uint32_t args[3];  // Earlier terms.
  hd_value value;
} hd_term;

typedef struct {
  const hd_term *terms;
  uint32_t count;
} hd_formula;

// How many of its `args` it has.
static inline uint32_t hd_term_arity(const hd_term *term) {
  switch (term->kind) {
    case HD_TERM_OP: return hd_op_describe(term->op)->arity;
    case HD_TERM_GATHER:
    case HD_TERM_CHECK: return 2;
    case HD_TERM_SCATTER: return 3;
    default: return term->kind == HD_TERM_CONVERT;
  }
}

static inline bool hd_formula_has(const hd_formula *formula, hd_term_kind kind) {
  for (uint32_t i = 0; i < formula->count; i++)
    if (formula->terms[i].kind == kind) return true;
  return false;
}

static inline uint32_t hd_formula_count(const hd_formula *formula, hd_term_kind kind) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < formula->count; i++) count += formula->terms[i].kind == kind;
  return count;
}

// Flags `term`, and all that a flagged term up to it needs.
static inline void hd_mark_needed_terms(const hd_formula *formula, uint32_t term, bool *is_needed) {
  is_needed[term] = true;
  for (uint32_t id = term + 1; id-- > 0;)
    for (uint32_t i = 0; is_needed[id] && i < hd_term_arity(&formula->terms[id]); i++)
      is_needed[formula->terms[id].args[i]] = true;
}

// The type that an HD_TERM_OP works in.
static inline hd_type hd_term_operand_type(const hd_formula *formula, const hd_term *term) {
  return formula->terms[term->args[term->op == HD_OP_WHERE]].type;
}

#endif
