// An expression is taken as a sum of a constant and of multiples of *atoms*, so that pos + 4 and
// pos differ by 4. An atom's range comes from interval arithmetic.
#include "engine/passes/expand/ranges.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_ATOMS = 16 };

typedef struct {
  int64_t constant;
  uint32_t count;
  struct {
    const hd_expr *expr;
    int64_t factor;
  } atoms[MOST_ATOMS];
} linear_sum;

static const hd_interval ANY = {-(INT64_C(1) << 60), INT64_C(1) << 60, false};

static bool is_constant(hd_env *env, const hd_expr *expr, int64_t *out) {
  return !(expr->uses & HD_USES_RUN_TIME) &&
         hd_evaluate_integer(env, expr, "", -HD_UNBOUNDED, HD_UNBOUNDED, out, NULL) == HEDDLE_OK;
}

bool hd_exprs_are_equal(hd_env *env, const hd_expr *a, const hd_expr *b) {
  if (a == b || !a || !b) return a == b;
  hd_number x, y;
  if (!((a->uses | b->uses) & (HD_USES_RUN_TIME | HD_USES_CAST)) && a->kind < HD_EXPR_SLICE &&
      b->kind < HD_EXPR_SLICE)
    return hd_evaluate_any(env, a, &x, NULL) == HEDDLE_OK &&
           hd_evaluate_any(env, b, &y, NULL) == HEDDLE_OK &&
           hd_expr_is_negative_literal(a) == hd_expr_is_negative_literal(b) &&
           x.is_float == y.is_float && x.is_complex == y.is_complex && x.integer == y.integer &&
           x.real == y.real && x.imag == y.imag && !signbit(x.real) == !signbit(y.real);
  if (a->kind != b->kind || a->id != b->id || a->op != b->op || a->type != b->type ||
      a->tensor != b->tensor || a->arg_count != b->arg_count)
    return false;
  for (uint32_t i = 0; i < a->arg_count; i++)
    if (!hd_exprs_are_equal(env, a->args[i], b->args[i])) return false;
  return true;
}

// ---- Sums. Each function adds `factor` times the expression, and is false where that is too much.

static bool add_atom(hd_env *env, const hd_expr *expr, int64_t factor, linear_sum *sum) {
  uint32_t i = 0;
  while (i < sum->count && !hd_exprs_are_equal(env, sum->atoms[i].expr, expr)) i++;
  if (i == MOST_ATOMS) return false;
  if (i == sum->count) sum->atoms[sum->count++].expr = expr;
  return !__builtin_add_overflow(sum->atoms[i].factor, factor, &sum->atoms[i].factor);
}

static bool add_terms(hd_env *env, const hd_expr *expr, int64_t factor, linear_sum *sum);

// Whether it is of scalars alone, and always from 0 to `limit`.
static bool stays_within(const hd_env *env, const linear_sum *sum, uint64_t limit) {
  __int128_t least = sum->constant, most = least;
  for (uint32_t i = 0; i < sum->count; i++) {
    if (sum->atoms[i].expr->kind != HD_EXPR_SCALAR) return false;
    const hd_scalar *scalar = &env->program->scalars.items[sum->atoms[i].expr->id];
    __int128_t a = (__int128_t)scalar->first * sum->atoms[i].factor,
               b = (__int128_t)(scalar->end - 1) * sum->atoms[i].factor;
    if (scalar->first >= scalar->end) return false;
    least += HD_MIN(a, b);
    most += HD_MAX(a, b);
  }
  return least >= 0 && most <= limit;
}

// A cast that changes no value, as that of a sub-graph's argument seldom does, is seen through.
static bool add_cast(hd_env *env, const hd_expr *cast, int64_t factor, linear_sum *sum) {
  linear_sum own = {0};
  int64_t value;
  if (!hd_type_is_integer(cast->type) || !add_terms(env, cast->args[0], 1, &own) ||
      !stays_within(env, &own, HD_MIN(hd_type_highest(cast->type), INT32_MAX)))
    return add_atom(env, cast, factor, sum);
  for (uint32_t i = 0; i < own.count; i++)
    if (__builtin_mul_overflow(own.atoms[i].factor, factor, &value) ||
        !add_atom(env, own.atoms[i].expr, value, sum))
      return false;
  return !__builtin_mul_overflow(own.constant, factor, &value) &&
         !__builtin_add_overflow(sum->constant, value, &sum->constant);
}

static bool add_terms(hd_env *env, const hd_expr *expr, int64_t factor, linear_sum *sum) {
  int64_t value;
  if (!expr) return true;
  if (factor == INT64_MIN) return false;
  if (is_constant(env, expr, &value))
    return !__builtin_mul_overflow(value, factor, &value) &&
           !__builtin_add_overflow(sum->constant, value, &sum->constant);
  if (expr->kind == HD_EXPR_CAST) return add_cast(env, expr, factor, sum);
  if (expr->kind != HD_EXPR_OP) return add_atom(env, expr, factor, sum);
  if (expr->op == HD_OP_NEG) return add_terms(env, expr->args[0], -factor, sum);
  if (expr->op == HD_OP_ADD || expr->op == HD_OP_SUB)
    return add_terms(env, expr->args[0], factor, sum) &&
           add_terms(env, expr->args[1], expr->op == HD_OP_SUB ? -factor : factor, sum);
  for (int side = 0; expr->op == HD_OP_MUL && side < 2; side++)
    if (is_constant(env, expr->args[side], &value))
      return !__builtin_mul_overflow(value, factor, &value) &&
             add_terms(env, expr->args[!side], value, sum);
  return add_atom(env, expr, factor, sum);
}

bool hd_find_difference(hd_env *env, const hd_expr *a, const hd_expr *b, int64_t *out) {
  linear_sum sum = {0};
  if (!add_terms(env, a, 1, &sum) || !add_terms(env, b, -1, &sum)) return false;
  for (uint32_t i = 0; i < sum.count; i++)
    if (sum.atoms[i].factor) return false;
  *out = sum.constant;
  return true;
}

// ---- Intervals

static bool is_bounded(hd_interval a) { return a.least > -HD_UNBOUNDED && a.most < HD_UNBOUNDED; }

// What may overflow may wrap to anything.
static hd_interval between(__int128_t a, __int128_t b, __int128_t c, __int128_t d) {
  __int128_t least = HD_MIN(HD_MIN(a, b), HD_MIN(c, d)), most = HD_MAX(HD_MAX(a, b), HD_MAX(c, d));
  return least > -HD_UNBOUNDED && most < HD_UNBOUNDED
             ? (hd_interval){(int64_t)least, (int64_t)most, false}
             : ANY;
}

static hd_interval apply_to_bounded(hd_op op, hd_interval a, hd_interval b) {
  __int128_t low = a.least, high = a.most;
  if (op == HD_OP_MUL) return between(low * b.least, low * b.most, high * b.least, high * b.most);
  if (op == HD_OP_DIV && b.least > 0)
    return between(low / b.least, low / b.most, high / b.least, high / b.most);
  if (op == HD_OP_CDIV && b.least > 0 && low >= 0)
    return (hd_interval){hd_divide_up(a.least, b.most), hd_divide_up(a.most, b.least), false};
  if (op == HD_OP_SHR && b.least >= 0 && b.most < 64)
    return between(low >> b.least, low >> b.most, high >> b.least, high >> b.most);
  if (op == HD_OP_SHL && low >= 0 && b.least >= 0 && b.most < 60)
    return between(low << b.least, low << b.most, high << b.least, high << b.most);
  return op == HD_OP_ABS ? between(0, -low > high ? -low : high, 0, 0) : ANY;
}

static hd_interval apply(hd_op op, const hd_interval *args) {
  hd_interval a = args[0], b = args[hd_op_describe(op)->arity > 1];
  hd_op_class op_class = hd_op_describe(op)->op_class;
  if (op_class == HD_CLASS_COMPARE || op_class == HD_CLASS_LOGIC) return (hd_interval){0, 1, false};
  if (op == HD_OP_MIN)
    return (hd_interval){HD_MIN(a.least, b.least), HD_MIN(a.most, b.most), false};
  if (op == HD_OP_MAX)
    return (hd_interval){HD_MAX(a.least, b.least), HD_MAX(a.most, b.most), false};
  if (op == HD_OP_WHERE)
    return (hd_interval){HD_MIN(b.least, args[2].least), HD_MAX(b.most, args[2].most), false};
  if (op == HD_OP_MOD && b.least > 0 && is_bounded(b))
    return (hd_interval){HD_MAX(HD_MIN(a.least, 0), 1 - b.most),
                         HD_MIN(HD_MAX(a.most, 0), b.most - 1), false};
  if (op == HD_OP_BIT_AND && b.least >= 0 && is_bounded(b)) return (hd_interval){0, b.most, false};
  return is_bounded(a) && is_bounded(b) ? apply_to_bounded(op, a, b) : ANY;
}

static hd_interval interval_of(hd_env *env, const hd_expr *expr);

static hd_interval interval_of_atom(hd_env *env, const hd_expr *expr) {
  if (expr->kind == HD_EXPR_SCALAR) {
    const hd_scalar *scalar = &env->program->scalars.items[expr->id];
    return scalar->first < scalar->end ? (hd_interval){scalar->first, scalar->end - 1, true} : ANY;
  }
  if (expr->kind != HD_EXPR_OP) return ANY;
  hd_interval args[3] = {0};
  for (uint32_t i = 0; i < expr->arg_count; i++) args[i] = interval_of(env, expr->args[i]);
  return apply(expr->op, args);
}

static hd_interval interval_of(hd_env *env, const hd_expr *expr) {
  linear_sum sum = {0};
  if (!add_terms(env, expr, 1, &sum)) return ANY;
  if (sum.count == 1 && sum.atoms[0].expr == expr) return interval_of_atom(env, expr);
  hd_interval all = between(sum.constant, sum.constant, sum.constant, sum.constant);
  bool is_exact = true;
  for (uint32_t i = 0; i < sum.count; i++) {
    hd_interval own = interval_of_atom(env, sum.atoms[i].expr);
    if (!is_bounded(own) || !is_bounded(all)) return ANY;
    __int128_t a = (__int128_t)own.least * sum.atoms[i].factor,
               b = (__int128_t)own.most * sum.atoms[i].factor;
    all = between(all.least + a, all.least + b, all.most + a, all.most + b);
    is_exact &= own.is_exact;
  }
  all.is_exact = is_exact && is_bounded(all);
  return all;
}

static hd_status check_scalars(const hd_env *env, const hd_expr *expr, const char *what,
                               hd_error *err) {
  for (uint32_t i = 0; i < expr->arg_count && expr->uses & HD_USES_SCALAR; i++)
    HD_TRY(check_scalars(env, expr->args[i], what, err));
  if (expr->kind != HD_EXPR_SCALAR) return HEDDLE_OK;
  const hd_scalar *scalar = &env->program->scalars.items[expr->id];
  if (scalar->first < scalar->end) return HEDDLE_OK;
  return HD_INVALID(err, expr->pos,
                    "%s needs bounds when the graph is planned, but the scalar '%s' has none; make "
                    "it an integer with a 'range: [0, n]', or a param",
                    what, scalar->name);
}

hd_status hd_find_interval(hd_env *env, const hd_expr *expr, const char *what, hd_interval *out,
                           hd_error *err) {
  *out = interval_of(env, expr);
  return expr->uses & HD_USES_VIEW ? HEDDLE_OK : check_scalars(env, expr, what, err);
}

hd_status hd_find_most(hd_env *env, const hd_expr *expr, const char *what, int64_t limit,
                       int64_t *out, hd_error *err) {
  hd_interval range;
  HD_TRY(hd_find_interval(env, expr, what, &range, err));
  *out = HD_MAX(range.most, 0);
  if (range.most <= limit) return HEDDLE_OK;
  if (range.most == HD_UNBOUNDED)
    return HD_INVALID(err, expr->pos,
                      "%s needs a bound, but none follows from the ranges; write min(..., n)",
                      what);
  return HD_INVALID(err, expr->pos, "%s must be at most %" PRId64 ", but may be %" PRId64, what,
                    limit, range.most);
}
