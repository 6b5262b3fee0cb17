// Turns an expression into a formula: gives each operation its type by C's rules, and folds what
// is known at plan time.
#ifndef HD_PASSES_EXPAND_LOWER_H
#define HD_PASSES_EXPAND_LOWER_H

#include "engine/passes/expand/frame.h"
#include "engine/passes/expand/subscripts.h"

// For an expression that reads no view. The result has `type`. index() counts over `shape`, which
// may be NULL.
hd_status hd_lower(hd_env *env, const hd_expr *expr, hd_type type, const heddle_shape *shape,
                   hd_arena *arena, hd_formula *out, hd_error *err);

// Fills a new frame, over the target's extents, with a map that stores the expression there.
hd_status hd_lower_map(hd_env *env, const hd_expr *expr, const hd_tensor *target, hd_frame *frame,
                       hd_error *err);

// The same with no target. The last term has the type that the expression has by itself, and what
// is made of it becomes a `final_type`.
hd_status hd_lower_value(hd_env *env, const hd_expr *expr, hd_type final_type, hd_frame *frame,
                         hd_term_ref *out, hd_error *err);

// A copy whose result has `type`.
hd_formula hd_formula_converted(hd_formula formula, hd_type type, hd_arena *arena);

#endif
