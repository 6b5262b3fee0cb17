// What the plan knows of an integer that only the run works out. In a subscript or a size, all
// arithmetic is in i64.
#ifndef HD_PASSES_EXPAND_RANGES_H
#define HD_PASSES_EXPAND_RANGES_H

#include "engine/passes/expand/evaluate.h"

// Both ends count. One that is not known is -HD_UNBOUNDED or HD_UNBOUNDED.
typedef struct {
  int64_t least, most;
  bool is_exact;  // Some values of the scalars reach each end.
} hd_interval;

static const int64_t HD_UNBOUNDED = INT64_C(1) << 60;

// Refuses a scalar that has no range, unless data has a say too. `what` names the expression.
hd_status hd_find_interval(hd_env *env, const hd_expr *expr, const char *what, hd_interval *out,
                           hd_error *err);

// The most that a size of scalars may be, which must not be over `limit`; 0 if that is less.
hd_status hd_find_most(hd_env *env, const hd_expr *expr, const char *what, int64_t limit,
                       int64_t *out, hd_error *err);

// Whether they are written alike, with equal constants.
bool hd_exprs_are_equal(hd_env *env, const hd_expr *a, const hd_expr *b);

// Whether a - b is the same in every run, as far as sums and constant factors show. NULL is 0.
bool hd_find_difference(hd_env *env, const hd_expr *a, const hd_expr *b, int64_t *out);

#endif
