// Macros make one loop for each operation and type, and for each pair of types, from the functions
// of element.h. So the choice is made once for a block, and not for each element.
#include "kernels/elementwise.h"

#include "kernels/element.h"

// Neighbours that share a block of the generator work it out once.
static void apply_rand(const hd_u64 *seeds, const hd_u64 *positions, hd_f32 *out, size_t count) {
  hd_philox_block block = {0};
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || seeds[i] != seeds[i - 1] || positions[i] / 4 != positions[i - 1] / 4)
      block = hd_philox(seeds[i], positions[i] / 4);
    out[i] = hd_uniform(block, positions[i]);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ARG(k, T) ((const hd_##T *restrict)args[k])[i]
#define EACH(op, R, value)                                                 \
  case op:                                                                 \
    for (size_t i = 0; i < count; i++) ((hd_##R *restrict)out)[i] = value; \
    return;
#define ONE(op, name, T, R) EACH(HD_OP_##op, R, hd_##name##_##T(ARG(0, T)))
#define TWO(op, name, T, R) EACH(HD_OP_##op, R, hd_##name##_##T(ARG(0, T), ARG(1, T)))

// clang-format off
#define NUMERIC_CASES(T)                                                                  \
  ONE(NEG, neg, T, T) ONE(ABS, abs, T, T) ONE(ISNAN, isnan, T, i32) ONE(ISINF, isinf, T, i32) \
  TWO(ADD, add, T, T) TWO(SUB, sub, T, T) TWO(MUL, mul, T, T) TWO(DIV, div, T, T)         \
  TWO(MIN, min, T, T) TWO(MAX, max, T, T)                                                 \
  TWO(LT, lt, T, i32) TWO(LE, le, T, i32) TWO(GT, gt, T, i32) TWO(GE, ge, T, i32)         \
  TWO(EQ, eq, T, i32) TWO(NE, ne, T, i32)                                                 \
  EACH(HD_OP_WHERE, T, hd_where_##T(ARG(0, b8), ARG(1, T), ARG(2, T)))

#define INTEGER_CASES(T)                                                                  \
  NUMERIC_CASES(T)                                                                        \
  ONE(INVERT, invert, T, T) TWO(MOD, mod, T, T) TWO(CDIV, cdiv, T, T)                     \
  TWO(BIT_AND, bit_and, T, T) TWO(BIT_OR, bit_or, T, T) TWO(BIT_XOR, bit_xor, T, T)       \
  EACH(HD_OP_SHL, T, hd_shl_##T(ARG(0, T), ARG(1, i64)))                                  \
  EACH(HD_OP_SHR, T, hd_shr_##T(ARG(0, T), ARG(1, i64)))

#define UNARY_F32(name) EACH(HD_OP_##name, f32, name##f(ARG(0, f32)))
#define UNARY_F64(name) EACH(HD_OP_##name, f64, name(ARG(0, f64)))
#define BINARY_F32(name) EACH(HD_OP_##name, f32, name##f(ARG(0, f32), ARG(1, f32)))
#define BINARY_F64(name) EACH(HD_OP_##name, f64, name(ARG(0, f64), ARG(1, f64)))

#define APPLY(T, cases)                                                                   \
  static void apply_##T(hd_op op, const void *const args[3], void *out, size_t count) {   \
    switch (op) { cases default: return; }                                                \
  }

APPLY(i32, INTEGER_CASES(i32))
APPLY(u32, INTEGER_CASES(u32))
APPLY(i64, INTEGER_CASES(i64))
APPLY(u64, INTEGER_CASES(u64) case HD_OP_RAND: apply_rand(args[0], args[1], out, count); return;)
APPLY(f32, NUMERIC_CASES(f32) HD_MATH_UNARY(UNARY_F32) HD_MATH_BINARY(BINARY_F32)
           TWO(COMPLEX, complex, f32, c64)
           EACH(HD_OP_FMA, f32, fmaf(ARG(0, f32), ARG(1, f32), ARG(2, f32))))
APPLY(f64, NUMERIC_CASES(f64) HD_MATH_UNARY(UNARY_F64) HD_MATH_BINARY(BINARY_F64)
           TWO(COMPLEX, complex, f64, c128)
           EACH(HD_OP_FMA, f64, fma(ARG(0, f64), ARG(1, f64), ARG(2, f64))))
APPLY(b8, ONE(NOT, logic_not, b8, i32) TWO(AND, logic_and, b8, i32)
            TWO(OR, logic_or, b8, i32))

#define COMPLEX_CASES(T, F)                                                               \
  ONE(NEG, neg, T, T) ONE(ABS, abs, T, F) ONE(ISNAN, isnan, T, i32) ONE(ISINF, isinf, T, i32) \
  TWO(ADD, add, T, T) TWO(SUB, sub, T, T) TWO(MUL, mul, T, T) TWO(DIV, div, T, T)         \
  TWO(EQ, eq, T, i32) TWO(NE, ne, T, i32)                                                 \
  ONE(REAL, real, T, F) ONE(IMAG, imag, T, F) ONE(CONJ, conj, T, T) ONE(ANGLE, angle, T, F) \
  ONE(sqrt, sqrt, T, T) ONE(exp, exp, T, T) ONE(log, log, T, T)                           \
  EACH(HD_OP_WHERE, T, hd_where_##T(ARG(0, b8), ARG(1, T), ARG(2, T)))

APPLY(c64, COMPLEX_CASES(c64, f32))
APPLY(c128, COMPLEX_CASES(c128, f64))

// An element of type F has the parts x and y, which the type W holds exactly. `to_integer` makes
// an integer of type T from x: it wraps an integer, and saturates a float.
#define CONVERT(F, W, x, y, to_integer)                                                   \
  static void convert_##F(const void *const args[1], hd_type to, void *out, size_t count) { \
    switch (to) {                                                                         \
      EACH(HEDDLE_BOOL, b8, (x) != 0 || (y) != 0)                                         \
      EACH(HEDDLE_I8, i8, to_integer(W, i8, x)) EACH(HEDDLE_U8, u8, to_integer(W, u8, x)) \
      EACH(HEDDLE_I16, i16, to_integer(W, i16, x)) EACH(HEDDLE_U16, u16, to_integer(W, u16, x)) \
      EACH(HEDDLE_I32, i32, to_integer(W, i32, x)) EACH(HEDDLE_U32, u32, to_integer(W, u32, x)) \
      EACH(HEDDLE_I64, i64, to_integer(W, i64, x)) EACH(HEDDLE_U64, u64, to_integer(W, u64, x)) \
      EACH(HEDDLE_F16, f16, hd_to_f16_##W(x)) EACH(HEDDLE_BF16, bf16, hd_to_bf16_##W(x))  \
      EACH(HEDDLE_F32, f32, (hd_f32)(x)) EACH(HEDDLE_F64, f64, (hd_f64)(x))               \
      EACH(HEDDLE_C64, c64, hd_complex_f32((hd_f32)(x), (hd_f32)(y)))                     \
      EACH(HEDDLE_C128, c128, hd_complex_f64((hd_f64)(x), (hd_f64)(y)))                   \
    }                                                                                     \
  }
#define WRAP(W, T, x) (hd_##T)(x)
#define SATURATE(W, T, x) hd_to_##T##_##W(x)
#define CONVERT_INTEGER(F, W) CONVERT(F, W, ARG(0, F), 0, WRAP)

CONVERT(b8, f32, ARG(0, b8) != 0, 0, WRAP)
CONVERT_INTEGER(i8, f32) CONVERT_INTEGER(i16, f32) CONVERT_INTEGER(i32, f64)
CONVERT_INTEGER(u8, f32) CONVERT_INTEGER(u16, f32) CONVERT_INTEGER(u32, f64)
CONVERT_INTEGER(i64, i64) CONVERT_INTEGER(u64, u64)
CONVERT(f16, f32, hd_to_f32_f16(ARG(0, f16)), 0, SATURATE)
CONVERT(bf16, f32, hd_to_f32_bf16(ARG(0, bf16)), 0, SATURATE)
CONVERT(f32, f32, ARG(0, f32), 0, SATURATE)
CONVERT(f64, f64, ARG(0, f64), 0, SATURATE)
CONVERT(c64, f32, ARG(0, c64).re, ARG(0, c64).im, SATURATE)
CONVERT(c128, f64, ARG(0, c128).re, ARG(0, c128).im, SATURATE)
// NOLINTEND(bugprone-macro-parentheses)

static void (*const APPLIERS[HD_TYPE_COUNT])(hd_op, const void *const[3], void *, size_t) = {
    [HEDDLE_BOOL] = apply_b8, [HEDDLE_I32] = apply_i32, [HEDDLE_U32] = apply_u32,
    [HEDDLE_I64] = apply_i64, [HEDDLE_U64] = apply_u64, [HEDDLE_F32] = apply_f32,
    [HEDDLE_F64] = apply_f64, [HEDDLE_C64] = apply_c64, [HEDDLE_C128] = apply_c128};

static void (*const CONVERTERS[HD_TYPE_COUNT])(const void *const[1], hd_type, void *, size_t) = {
    [HEDDLE_BOOL] = convert_b8,   [HEDDLE_I8] = convert_i8,   [HEDDLE_I16] = convert_i16,
    [HEDDLE_I32] = convert_i32,   [HEDDLE_I64] = convert_i64, [HEDDLE_U8] = convert_u8,
    [HEDDLE_U16] = convert_u16,   [HEDDLE_U32] = convert_u32, [HEDDLE_U64] = convert_u64,
    [HEDDLE_F32] = convert_f32,   [HEDDLE_F64] = convert_f64, [HEDDLE_F16] = convert_f16,
    [HEDDLE_BF16] = convert_bf16, [HEDDLE_C64] = convert_c64, [HEDDLE_C128] = convert_c128};
// clang-format on

void hd_elementwise_apply(hd_op op, hd_type type, const void *const args[3], void *out,
                          size_t count) {
  APPLIERS[type](op, args, out, count);
}

void hd_elementwise_convert(hd_type from, const void *in, hd_type to, void *out, size_t count) {
  CONVERTERS[from](&in, to, out, count);
}
