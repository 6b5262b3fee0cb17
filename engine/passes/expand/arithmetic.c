// Integers are checked for overflow. Complex numbers go through the code that `map` runs, so that
// both follow the same rules.
#include "engine/passes/expand/arithmetic.h"

#include <math.h>

#include "kernels/element.h"

static const char OVERFLOWS[] = "the result does not fit in 64 bits";
static const char BY_ZERO[] = "division by zero";
static const char NOT_FINITE[] = "the result is not a finite number";

// These return what went wrong, or NULL.

static const char *divide(hd_op op, int64_t a, int64_t b, int64_t *out) {
  if (b == 0) return BY_ZERO;
  if (b == -1) return __builtin_mul_overflow(a, op == HD_OP_MOD ? 0 : -1, out) ? OVERFLOWS : NULL;
  *out = op == HD_OP_MOD ? a % b : a / b;
  if (op == HD_OP_CDIV && a % b != 0 && (a < 0) == (b < 0)) ++*out;
  return NULL;
}

static const char *shift(hd_op op, int64_t a, int64_t b, int64_t *out) {
  if (b < 0 || b > 63) return "a shift's count must be from 0 to 63";
  *out = op == HD_OP_SHR ? a >> b : (int64_t)((uint64_t)a << b);
  return op == HD_OP_SHL && *out >> b != a ? OVERFLOWS : NULL;
}

static const char *on_integers(hd_op op, int64_t a, int64_t b, int64_t *out) {
  bool overflows = false;
  switch (op) {
    case HD_OP_NEG: overflows = __builtin_sub_overflow(0, a, out); break;
    case HD_OP_ABS: overflows = __builtin_mul_overflow(a, a < 0 ? -1 : 1, out); break;
    case HD_OP_ADD: overflows = __builtin_add_overflow(a, b, out); break;
    case HD_OP_SUB: overflows = __builtin_sub_overflow(a, b, out); break;
    case HD_OP_MUL: overflows = __builtin_mul_overflow(a, b, out); break;
    case HD_OP_MIN: *out = HD_MIN(a, b); break;
    case HD_OP_MAX: *out = HD_MAX(a, b); break;
    case HD_OP_INVERT: *out = ~a; break;
    case HD_OP_BIT_AND: *out = a & b; break;
    case HD_OP_BIT_OR: *out = a | b; break;
    case HD_OP_BIT_XOR: *out = a ^ b; break;
    case HD_OP_SHL:
    case HD_OP_SHR: return shift(op, a, b, out);
    default: return divide(op, a, b, out);
  }
  return overflows ? OVERFLOWS : NULL;
}

// clang-format off
#define UNARY(name) case HD_OP_##name: return name(a);
#define BINARY(name) case HD_OP_##name: return name(a, b);
// clang-format on

static double on_reals(hd_op op, double a, double b, double c) {
  switch (op) {
    HD_MATH_UNARY(UNARY)
    HD_MATH_BINARY(BINARY)
    case HD_OP_NEG: return -a;
    case HD_OP_ABS: return fabs(a);
    case HD_OP_ADD: return a + b;
    case HD_OP_SUB: return a - b;
    case HD_OP_MUL: return a * b;
    case HD_OP_DIV: return a / b;
    case HD_OP_MIN: return isnan(a) || a < b ? a : b;
    case HD_OP_MAX: return isnan(a) || a > b ? a : b;
    default: return fma(a, b, c);
  }
}

static bool compare(hd_op op, const hd_number *args) {
  // long double holds both kinds of number exactly.
  long double a = args[0].is_float ? args[0].real : (long double)args[0].integer;
  long double b = args[1].is_float ? args[1].real : (long double)args[1].integer;
  switch (op) {
    case HD_OP_LT: return a < b;
    case HD_OP_LE: return a <= b;
    case HD_OP_GT: return a > b;
    case HD_OP_GE: return a >= b;
    case HD_OP_EQ: return a == b;
    case HD_OP_NE: return a != b;
    case HD_OP_ISNAN: return isnan(a);
    case HD_OP_ISINF: return isinf(a);
    default: return a == 0;
  }
}

static const char *on_floats(hd_op op, const hd_number *args, bool all_finite, hd_number *out) {
  *out = hd_real(on_reals(op, args[0].real, args[1].real, args[2].real));
  if (op == HD_OP_DIV && args[1].real == 0) return BY_ZERO;
  return all_finite && !isfinite(out->real) ? NOT_FINITE : NULL;
}

static hd_number of_c128(hd_c128 z) { return hd_complex(z.re, z.im); }

// As at run time, a real factor or divisor applies to each part.
static hd_number complex_result(hd_op op, const hd_number *args) {
  hd_c128 a = {args[0].real, args[0].imag}, b = {args[1].real, args[1].imag};
  switch (op) {
    case HD_OP_NEG: return of_c128(hd_neg_c128(a));
    case HD_OP_ADD: return of_c128(hd_add_c128(a, b));
    case HD_OP_SUB: return of_c128(hd_sub_c128(a, b));
    case HD_OP_MUL:
      if (!args[0].is_complex) return hd_complex(a.re * b.re, a.re * b.im);
      return args[1].is_complex ? of_c128(hd_mul_c128(a, b)) : hd_complex(a.re * b.re, a.im * b.re);
    case HD_OP_DIV:
      return args[1].is_complex ? of_c128(hd_div_c128(a, b)) : hd_complex(a.re / b.re, a.im / b.re);
    case HD_OP_ABS: return hd_real(hd_abs_c128(a));
    case HD_OP_REAL: return hd_real(a.re);
    case HD_OP_IMAG: return hd_real(a.im);
    case HD_OP_ANGLE: return hd_real(hd_angle_c128(a));
    case HD_OP_CONJ: return of_c128(hd_conj_c128(a));
    case HD_OP_COMPLEX: return hd_complex(a.re, b.re);
    case HD_OP_sqrt: return of_c128(hd_sqrt_c128(a));
    case HD_OP_exp: return of_c128(hd_exp_c128(a));
    case HD_OP_log: return of_c128(hd_log_c128(a));
    case HD_OP_EQ: return hd_integer(hd_eq_c128(a, b));
    case HD_OP_NE: return hd_integer(hd_ne_c128(a, b));
    case HD_OP_ISNAN: return hd_integer(hd_isnan_c128(a));
    case HD_OP_ISINF: return hd_integer(hd_isinf_c128(a));
    default: return hd_integer(!hd_number_is_true(args[0]));
  }
}

static bool is_finite(hd_number number) { return isfinite(number.real) && isfinite(number.imag); }

static const char *on_complex(hd_op op, const hd_number *args, bool all_finite, hd_number *out) {
  *out = complex_result(op, args);
  if (op == HD_OP_DIV && !hd_number_is_true(args[1])) return BY_ZERO;
  return all_finite && !is_finite(*out) ? NOT_FINITE : NULL;
}

hd_status hd_needs_reals(hd_op op, hd_pos pos, hd_error *err) {
  return HD_INVALID(err, pos, "'%s' does not take complex numbers; %s",
                    hd_op_describe(op)->spelling,
                    op == HD_OP_pow    ? "write z * z, or exp(b * log(a))"
                    : op == HD_OP_fabs ? "use abs()"
                                       : "give it real(), imag() or abs()");
}

hd_status hd_check_holds_complex(hd_type type, hd_pos pos, hd_error *err) {
  if (hd_type_is_complex(type) || type == HEDDLE_BOOL) return HEDDLE_OK;
  return HD_INVALID(err, pos,
                    "this value is complex, and %s would drop its imaginary part; take real(), "
                    "imag() or abs()",
                    hd_type_name(type));
}

hd_value hd_number_value(hd_number number, hd_type type) {
  if (number.is_complex) return hd_value_of_complex(type, number.real, number.imag);
  return number.is_float ? hd_value_of_real(type, number.real)
                         : hd_value_of_integer(type, number.integer);
}

hd_status hd_needs_integers(hd_op op, hd_pos pos, hd_error *err) {
  return HD_INVALID(err, pos, "'%s' takes integers, not floats%s", hd_op_describe(op)->spelling,
                    op == HD_OP_MOD       ? "; use fmod(a, b)"
                    : op == HD_OP_BIT_XOR ? "; for a power, use pow(a, b)"
                                          : "");
}

hd_status hd_number_apply(hd_op op, const hd_number *args, hd_pos pos, hd_number *out,
                          hd_error *err) {
  const hd_op_info *info = hd_op_describe(op);
  hd_number padded[3] = {hd_integer(0), hd_integer(0), hd_integer(0)};
  bool any_float = false, any_complex = false, all_integer = true, all_finite = true;
  for (uint32_t i = 0; i < info->arity; i++) {
    padded[i] = args[i];
    any_float |= args[i].is_float;
    any_complex |= args[i].is_complex;
    all_integer &= args[i].has_integer;
    all_finite &= is_finite(args[i]);
  }
  if (any_complex && !hd_op_takes_complex(op)) return hd_needs_reals(op, pos, err);
  const char *fault = NULL;
  int64_t integer = 0;
  if (!any_complex && (op == HD_OP_REAL || op == HD_OP_CONJ)) {
    *out = args[0];
  } else if (any_complex || info->op_class == HD_CLASS_PART || op == HD_OP_COMPLEX) {
    fault = on_complex(op, padded, all_finite, out);
  } else if (info->op_class == HD_CLASS_COMPARE || info->op_class == HD_CLASS_LOGIC) {
    *out = hd_integer(compare(op, padded));
  } else if (info->op_class == HD_CLASS_MATH) {
    fault = on_floats(op, padded, all_finite, out);
  } else if (info->op_class == HD_CLASS_ARITHMETIC && any_float) {
    fault = on_floats(op, padded, all_finite, out);
    out->has_integer =
        all_integer && !on_integers(op, padded[0].integer, padded[1].integer, &out->integer);
  } else if (all_integer) {
    fault = on_integers(op, padded[0].integer, padded[1].integer, &integer);
    *out = hd_integer(integer);
  } else {
    return hd_needs_integers(op, pos, err);
  }
  return fault ? HD_INVALID(err, pos, "%s", fault) : HEDDLE_OK;
}

static long double exact_real(hd_number number) {
  return number.is_float ? number.real : (long double)number.integer;
}

bool hd_number_in_range(hd_number number, hd_type type) {
  if (type == HEDDLE_BOOL) return true;
  long double whole = truncl(exact_real(number));
  if (hd_type_is_integer(type))
    return whole >= hd_type_lowest(type) && whole <= hd_type_highest(type);
  hd_value rounded = hd_number_value(number, type);
  return (!isinf(hd_value_real(type, rounded)) || isinf(number.real)) &&
         (!isinf(hd_value_imag(type, rounded)) || isinf(number.imag));
}

hd_status hd_number_cast(hd_number number, hd_type type, hd_pos pos, hd_number *out,
                         hd_error *err) {
  if (number.is_complex) HD_TRY(hd_check_holds_complex(type, pos, err));
  long double exact = exact_real(number);
  bool fits = hd_number_in_range(number, type);
  if (type == HEDDLE_BOOL) {
    *out = hd_integer(hd_number_is_true(number));
  } else if (!hd_type_is_integer(type)) {
    hd_value rounded = hd_number_value(number, type);
    *out = hd_complex(hd_value_real(type, rounded), hd_value_imag(type, rounded));
    out->is_complex = hd_type_is_complex(type);
    if (isinf(out->imag) && !isinf(number.imag)) exact = number.imag;
  } else {
    exact = truncl(exact);
    fits &= exact <= INT64_MAX;
    *out = hd_integer(fits ? (int64_t)exact : 0);
  }
  if (fits) return HEDDLE_OK;
  return HD_INVALID(err, pos, "%.*Lg is out of range for %s at plan time",
                    fabsl(exact) < 0x1p63 ? 19 : 15, exact, hd_type_name(type));
}
