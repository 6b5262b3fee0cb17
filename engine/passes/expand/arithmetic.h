// The operators on plan-time numbers.
#ifndef HD_PASSES_EXPAND_ARITHMETIC_H
#define HD_PASSES_EXPAND_ARITHMETIC_H

#include "engine/ir/expr.h"

// For any operation but those that may skip an operand: &&, || and where.
hd_status hd_number_apply(hd_op op, const hd_number *args, hd_pos pos, hd_number *out,
                          hd_error *err);
hd_status hd_number_cast(hd_number number, hd_type type, hd_pos pos, hd_number *out, hd_error *err);

// Whether a conversion to `type` changes it by no more than rounding. Any number is a bool.
bool hd_number_in_range(hd_number number, hd_type type);

// The error for an operator of integers that meets a float.
hd_status hd_needs_integers(hd_op op, hd_pos pos, hd_error *err);
// The error for an operation that meets a complex number, and has no meaning for one.
hd_status hd_needs_reals(hd_op op, hd_pos pos, hd_error *err);
// Refuses to convert a complex number to a type that would drop its imaginary part.
hd_status hd_check_holds_complex(hd_type type, hd_pos pos, hd_error *err);

// `number` as a value of `type`: integers wrap, floats round. An integer type takes only an
// integer, and a real type only a real number.
hd_value hd_number_value(hd_number number, hd_type type);

#endif
