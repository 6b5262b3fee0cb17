// The estimates by which fusion decides.
#ifndef HD_PASSES_FUSE_FUSED_EXPR_COST_H
#define HD_PASSES_FUSE_FUSED_EXPR_COST_H

#include "engine/passes/fuse/fused_expr.h"

// The operations for each element, leaving out those that give the same for all. The formula must
// be within the bounds of a fused expression.
double hd_formula_operations(const hd_formula *formula);
// Its time on a device of speed 1, apart from its launch.
double hd_fused_expr_work_ns(const hd_program *program, const hd_fused_expr *expr);
// The bytes that it reads of buffers other than inputs.
double hd_fused_expr_computed_bytes(const hd_program *program, const hd_fused_expr *expr);

#endif
