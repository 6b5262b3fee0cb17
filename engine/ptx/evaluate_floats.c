// Arithmetic on floats, and conversions. Anything narrower than f64 is worked out in f64 and
// rounded to odd, after which rounding it again gives what rounding the exact value would (Boldo
// and Melquiond, 2008).
#include <fenv.h>
#include <math.h>

#include "engine/ptx/evaluate.h"
#include "engine/ptx/floats.h"

static bool flushes(const hd_ptx_instruction *i, hd_ptx_type type) {
  return hd_ptx_with(i, HD_DOT_FTZ) && (i->op != HD_PTX_CVT || type.bits == 32);
}

static double input(const hd_ptx_instruction *i, hd_ptx_type type, uint64_t bits) {
  return hd_float_value(type, flushes(i, type) ? hd_float_flush(type, bits) : bits);
}

static uint64_t finish(const hd_ptx_instruction *i, hd_ptx_type type, uint64_t bits) {
  if (flushes(i, type)) bits = hd_float_flush(type, bits);
  double value = hd_float_value(type, bits);
  if (hd_ptx_with(i, HD_DOT_SAT)) return value > 1 ? hd_float_bits(type, 1) : value > 0 ? bits : 0;
  if (hd_ptx_with(i, HD_DOT_RELU) && value <= 0) return 0;
  return bits - (hd_ptx_with(i, HD_DOT_SATFINITE) && isinf(value));
}

static double operate(hd_ptx_op op, double a, double b, double c) {
  switch (op) {
    case HD_PTX_ADD: return a + b;
    case HD_PTX_SUB: return a - b;
    case HD_PTX_MUL: return a * b;
    case HD_PTX_MAD: return fma(a, b, c);
    case HD_PTX_DIV: return a / b;
    case HD_PTX_RCP: return 1 / a;
    default: return sqrt(a);
  }
}

// The compiler knows nothing of the rounding mode, so the operands and the result are volatile.
static double operate_in(hd_ptx_rounding rounding, hd_ptx_op op, const volatile double *in) {
  static const int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  (void)fesetround(MODES[rounding]);
  volatile double result = operate(op, in[0], in[1], in[2]);
  (void)fesetround(FE_TONEAREST);
  return result;
}

// A result is inexact where the two roundings around it differ. One of those is odd.
static double operate_to_odd(hd_ptx_rounding rounding, hd_ptx_op op, const double *in) {
  double below = operate_in(HD_DOWN, op, in), above = operate_in(HD_UP, op, in);
  if (below == above) return rounding == HD_DOWN ? below : above;
  return hd_float_bits(HD_F64, below) & 1 ? below : above;
}

// .ftz flushes what would be below the least normal number if exponents had no end, though as a
// subnormal one it may round up to that.
static uint64_t round_result(const hd_ptx_instruction *i, hd_ptx_type type, double value) {
  uint64_t exponent = hd_float_infinity(type), lowest = exponent & -exponent;
  bool is_tiny =
      flushes(i, type) && (hd_round_double(type, 2 * value, i->rounding) & exponent) <= lowest;
  return hd_round_double(type, is_tiny ? copysign(0, value) : value, i->rounding);
}

// Rounding to nearest twice does no harm for one operation, where the first has over twice the
// bits.
static uint64_t evaluate_rounded(const hd_ptx_instruction *i, hd_ptx_type type, const double *in) {
  double result = i->rounding == HD_NEAREST && (type.bits == 64 || i->op != HD_PTX_MAD)
                      ? operate(i->op, in[0], in[1], in[2])
                  : type.bits == 64 ? operate_in(i->rounding, i->op, in)
                                    : operate_to_odd(i->rounding, i->op, in);
  return round_result(i, type, result);
}

static uint64_t evaluate_approximate(const hd_ptx_instruction *i, hd_ptx_type type, double a,
                                     double b) {
  // These forms read and write only the upper half of an f64.
  bool is_coarse = type.bits == 64 && hd_ptx_with(i, HD_DOT_FTZ);
  uint64_t kept = is_coarse ? ~(uint64_t)UINT32_MAX : UINT64_MAX;
  if (is_coarse && !isnan(a)) a = hd_float_value(type, hd_float_bits(type, a) & kept);
  double result = i->op == HD_PTX_RSQRT  ? 1 / sqrt(a)
                  : i->op == HD_PTX_SIN  ? sin(a)
                  : i->op == HD_PTX_COS  ? cos(a)
                  : i->op == HD_PTX_LG2  ? log2(a)
                  : i->op == HD_PTX_EX2  ? exp2(a)
                  : i->op == HD_PTX_TANH ? tanh(a)
                  : i->op == HD_PTX_DIV && fabs(b) > 0x1p126 && hd_ptx_with(i, HD_DOT_APPROX)
                      ? a * copysign(0, b)
                      : operate(i->op, a, b, 0);
  return hd_round_double(type, result, HD_NEAREST) & kept;
}

// -0 is below +0.
static double choose_extreme(const hd_ptx_instruction *i, double a, double b) {
  bool is_negative = !signbit(a) != !signbit(b), drops_signs = hd_ptx_with(i, HD_DOT_XORSIGN);
  if (isnan(a) && isnan(b)) return b;
  if ((isnan(a) || isnan(b)) && hd_ptx_with(i, HD_DOT_NAN)) return NAN;
  if (drops_signs) a = fabs(a), b = fabs(b);
  double chosen = isnan(a)                                                      ? b
                  : isnan(b)                                                    ? a
                  : (a == b ? signbit(a) != 0 : a < b) == (i->op == HD_PTX_MIN) ? a
                                                                                : b;
  return drops_signs && is_negative ? -chosen : chosen;
}

static bool is_of_class(hd_ptx_mode mode, hd_ptx_type type, uint64_t bits) {
  double value = hd_float_value(type, bits);
  bool is_subnormal = value != 0 && !(bits & hd_float_infinity(type));
  return mode == HD_DOT_FINITE       ? isfinite(value)
         : mode == HD_DOT_INFINITE   ? isinf(value) != 0
         : mode == HD_DOT_NUMBER     ? !isnan(value)
         : mode == HD_DOT_NOTANUMBER ? isnan(value)
         : mode == HD_DOT_NORMAL     ? isfinite(value) && !is_subnormal
                                     : is_subnormal;
}

uint64_t hd_evaluate_floats(const hd_ptx_instruction *i, hd_ptx_type type, const uint64_t *in) {
  const double x[] = {input(i, type, in[0]), input(i, type, in[1]), input(i, type, in[2])};
  uint64_t sign = UINT64_C(1) << (type.bits - 1);
  switch (i->op) {
    case HD_PTX_TESTP: return is_of_class(i->mode, type, in[0]);
    case HD_PTX_COPYSIGN: return (in[0] & sign) | (in[1] & ~sign);
    case HD_PTX_ABS: return hd_float_bits(type, fabs(x[0]));
    case HD_PTX_NEG: return hd_float_bits(type, -x[0]);
    case HD_PTX_MIN:
    case HD_PTX_MAX: return hd_float_bits(type, choose_extreme(i, x[0], x[1]));
    default: break;
  }
  bool is_approximate = hd_ptx_with(i, HD_DOT_APPROX) || hd_ptx_with(i, HD_DOT_FULL);
  return finish(
      i, type,
      is_approximate ? evaluate_approximate(i, type, x[0], x[1]) : evaluate_rounded(i, type, x));
}

// ---- Conversions

static double round_to_integer(double value, hd_ptx_rounding rounding) {
  return rounding == HD_NEAREST        ? nearbyint(value)
         : rounding == HD_TOWARDS_ZERO ? trunc(value)
         : rounding == HD_DOWN         ? floor(value)
                                       : ceil(value);
}

static uint64_t highest_of(hd_ptx_type type) {
  return UINT64_MAX >> (64 - type.bits + (type.kind == HD_PTX_SIGNED));
}

static uint64_t clamp(hd_ptx_type to, bool is_negative, uint64_t magnitude) {
  if (!is_negative) return HD_MIN(magnitude, highest_of(to));
  return to.kind == HD_PTX_SIGNED ? -HD_MIN(magnitude, highest_of(to) + 1) : 0;
}

uint64_t hd_convert(const hd_ptx_instruction *i, hd_ptx_type to, uint64_t value) {
  hd_ptx_type from = i->source_type;
  value = hd_ptx_extend(from, value);
  if (!hd_ptx_is_real(from)) {
    bool is_negative = from.kind == HD_PTX_SIGNED && value >> 63;
    uint64_t magnitude = is_negative ? -value : value;
    if (hd_ptx_is_real(to))
      return finish(i, to, hd_round_float(to, is_negative, magnitude, 0, i->rounding));
    return hd_ptx_with(i, HD_DOT_SAT) ? clamp(to, is_negative, magnitude)
                                      : hd_ptx_extend(to, value);
  }
  double x = input(i, from, value);
  if (hd_ptx_with(i, HD_DOT_INTEGRAL)) x = round_to_integer(x, i->rounding);
  if (hd_ptx_is_real(to)) return finish(i, to, round_result(i, to, x));
  if (isnan(x))
    return from.bits == 64 || to.bits == 64 ? hd_ptx_extend(to, UINT64_C(1) << (to.bits - 1)) : 0;
  return clamp(to, x < 0, fabs(x) < 0x1p64 ? (uint64_t)fabs(x) : UINT64_MAX);
}
