// Turns an expression into a formula: gives each operation its type by C's rules, and folds what
// is known at plan time.
#ifndef HD_PASSES_EXPAND_LOWER_H
#define HD_PASSES_EXPAND_LOWER_H

#include "engine/passes/expand/evaluate.h"

// A task's accesses, with where the user wrote each.
typedef struct {
  HD_VEC(hd_access) accesses;
  HD_VEC(hd_pos) positions;
} hd_operands;

void hd_operands_add(hd_operands *operands, hd_view view, hd_mode mode, hd_pos pos,
                     hd_arena *arena);

// The result has `type`. For a map, operand 0 is its target, and the views that it reads are added
// to `operands`; otherwise that is NULL. Both the terms and the operands go in `arena`.
hd_status hd_lower(hd_env *env, const hd_expr *expr, hd_type type, hd_operands *operands,
                   hd_arena *arena, hd_formula *out, hd_error *err);
// The same, with the type that the expression has by itself. What is made of it becomes a
// `final_type`.
hd_status hd_lower_as_is(hd_env *env, const hd_expr *expr, hd_type final_type,
                         hd_operands *operands, hd_arena *arena, hd_formula *out, hd_error *err);

// A copy whose result has `type`.
hd_formula hd_formula_converted(hd_formula formula, hd_type type, hd_arena *arena);

#endif
