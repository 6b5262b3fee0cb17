#include "engine/ptx/floats.h"

#include <math.h>

#include "engine/ir/type.h"

static int fraction_bits(hd_ptx_type type) {
  return type.kind == HD_PTX_BFLOAT ? 7 : type.bits == 16 ? 10 : type.bits == 32 ? 23 : 52;
}
static int bias(hd_ptx_type type) { return (1 << (type.bits - fraction_bits(type) - 2)) - 1; }
static uint64_t sign_bit(hd_ptx_type type) { return UINT64_C(1) << (type.bits - 1); }

uint64_t hd_float_infinity(hd_ptx_type type) {
  return (sign_bit(type) - 1) >> fraction_bits(type) << fraction_bits(type);
}

uint64_t hd_float_flush(hd_ptx_type type, uint64_t bits) {
  return bits & hd_float_infinity(type) ? bits : bits & sign_bit(type);
}

double hd_float_value(hd_ptx_type type, uint64_t bits) {
  hd_value value = {.u64 = type.kind == HD_PTX_BFLOAT ? bits << 16 : bits};
  if (type.bits == 64) return value.f64;
  return type.bits == 32 || type.kind == HD_PTX_BFLOAT ? value.f32
                                                       : hd_value_real(HEDDLE_F16, value);
}

uint64_t hd_float_bits(hd_ptx_type type, double value) {
  return hd_round_double(type, value, HD_NEAREST);
}

uint64_t hd_round_float(hd_ptx_type type, bool is_negative, uint64_t magnitude, int exponent,
                        hd_ptx_rounding rounding) {
  uint64_t sign = is_negative ? sign_bit(type) : 0;
  if (!magnitude) return sign;
  int top = HD_MAX(63 - __builtin_clzll(magnitude) + exponent, 1 - bias(type));
  int dropped = top - fraction_bits(type) - exponent;
  // What is dropped, as a fraction of 2^64 of the last place.
  uint64_t kept = dropped <= 0 ? magnitude << -dropped : dropped < 64 ? magnitude >> dropped : 0;
  uint64_t rest = dropped <= 0    ? 0
                  : dropped <= 64 ? magnitude << (64 - dropped)
                                  : 1,
           half = UINT64_C(1) << 63;
  bool goes_outwards = rounding == (is_negative ? HD_DOWN : HD_UP);
  kept +=
      rounding == HD_NEAREST ? rest > half || (rest == half && kept & 1) : rest && goes_outwards;
  uint64_t bits =
      ((uint64_t)(HD_MIN(top, bias(type) + 1) + bias(type) - 1) << fraction_bits(type)) + kept;
  if (bits < hd_float_infinity(type)) return sign | bits;
  return sign | (hd_float_infinity(type) - (rounding != HD_NEAREST && !goes_outwards));
}

uint64_t hd_round_double(hd_ptx_type type, double value, hd_ptx_rounding rounding) {
  uint64_t bits = (hd_value){.f64 = value}.u64, field = bits >> 52 & 0x7ff,
           fraction = bits << 12 >> 12;
  if (type.bits == 64) return bits;
  if (isnan(value)) return sign_bit(type) - 1;
  if (type.bits == 32 && rounding == HD_NEAREST) return (hd_value){.f32 = (float)value}.u32;
  if (isinf(value)) return hd_float_infinity(type) | (value < 0 ? sign_bit(type) : 0);
  return hd_round_float(type, bits >> 63, fraction | (uint64_t)(field != 0) << 52,
                        (int)HD_MAX(field, 1) - 1075, rounding);
}
