// The operators on plan-time numbers.
#ifndef HD_PASSES_ARITHMETIC_H
#define HD_PASSES_ARITHMETIC_H

#include "engine/ir/expr.h"

// For any operation but those that may skip an operand: &&, || and where.
hd_status hd_number_apply(hd_op op, const hd_number *args, hd_pos pos, hd_number *out,
                          hd_error *err);
hd_status hd_number_cast(hd_number number, hd_type type, hd_pos pos, hd_number *out, hd_error *err);

// The error for an operator of integers that meets a float.
hd_status hd_needs_integers(hd_op op, hd_pos pos, hd_error *err);

#endif
