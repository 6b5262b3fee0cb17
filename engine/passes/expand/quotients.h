// Follows a constant integer quotient that lost a remainder, such as 1/2, so that using it as a
// float is an error. Sums, products and `?:` pass it on. A cast to an integer, a comparison
// and an operator of integers show that an integer was meant, and end it.
#ifndef HD_PASSES_EXPAND_QUOTIENTS_H
#define HD_PASSES_EXPAND_QUOTIENTS_H

#include "engine/ir/graph.h"

// Fails if there is a truncation. `use` is where the value becomes a float.
hd_status hd_check_float_use(const hd_graph *graph, hd_truncation truncation, hd_pos use,
                             hd_error *err);

// For an operation on plan-time numbers: checks its use of `args`, and gives *result its
// truncation.
hd_status hd_follow_truncation(const hd_graph *graph, const hd_expr *operation,
                               const hd_number *args, hd_number *result, hd_error *err);

// Whether the integer result of an operation has the truncation of its operand number `arg`.
bool hd_passes_truncation(const hd_expr *operation, uint32_t arg, hd_truncation truncation);

// Whether it divides a named value, as n/2 does, and so may well be a count. 1/2 and 1/n are
// fractions.
bool hd_may_be_count(hd_truncation truncation);

#endif
