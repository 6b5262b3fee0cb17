// The arithmetic of `map` on single elements. This one text is compiled as C for cpu devices and as
// CUDA for GPUs, so the two agree. Nothing here is undefined for any input.
#ifndef HD_KERNELS_ELEMENT_H
#define HD_KERNELS_ELEMENT_H

#ifdef __CUDACC__
#define HD_ELEMENT static __device__ __forceinline__
#else
#include <math.h>
#define HD_ELEMENT static inline
#endif

typedef unsigned char hd_b8;  // bool, whose own name is a macro in C
typedef signed char hd_i8;
typedef short hd_i16;
typedef int hd_i32;
typedef long long hd_i64;
typedef unsigned char hd_u8;
typedef unsigned short hd_u16;
typedef unsigned int hd_u32;
typedef unsigned long long hd_u64;
typedef float hd_f32;
typedef double hd_f64;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define HD_UNARY(name, T, R, value) \
  HD_ELEMENT hd_##R hd_##name##_##T(hd_##T a) { return (hd_##R)(value); }
#define HD_BINARY(name, T, R, value) \
  HD_ELEMENT hd_##R hd_##name##_##T(hd_##T a, hd_##T b) { return (hd_##R)(value); }

#define HD_ORDERED(T)                                                                       \
  HD_BINARY(lt, T, i32, a < b)                                                              \
  HD_BINARY(le, T, i32, a <= b)                                                             \
  HD_BINARY(gt, T, i32, a > b)                                                              \
  HD_BINARY(ge, T, i32, a >= b)                                                             \
  HD_BINARY(eq, T, i32, a == b)                                                             \
  HD_BINARY(ne, T, i32, a != b)                                                             \
  HD_ELEMENT hd_##T hd_where_##T(hd_b8 c, hd_##T a, hd_##T b) { return c ? a : b; }

// U is the unsigned type of the same width, in which arithmetic wraps. A shift by the width or
// more, or by a negative count, shifts every bit out.
#define HD_INTEGER(T, U, IS_SIGNED, BITS)                                                    \
  HD_ORDERED(T)                                                                              \
  HD_ELEMENT int hd_is_negative_##T(hd_##T a) { return IS_SIGNED && (hd_##U)a >> (BITS - 1); } \
  HD_UNARY(neg, T, T, 0 - (hd_##U)a)                                                         \
  HD_UNARY(abs, T, T, hd_is_negative_##T(a) ? hd_neg_##T(a) : a)                             \
  HD_UNARY(invert, T, T, ~a)                                                                 \
  HD_UNARY(isnan, T, i32, a & 0)                                                             \
  HD_UNARY(isinf, T, i32, a & 0)                                                             \
  HD_BINARY(add, T, T, (hd_##U)a + (hd_##U)b)                                                \
  HD_BINARY(sub, T, T, (hd_##U)a - (hd_##U)b)                                                \
  HD_BINARY(mul, T, T, (hd_##U)a * (hd_##U)b)                                                 \
  HD_BINARY(div, T, T, b == 0 ? 0 : IS_SIGNED && b == (hd_##T)-1 ? hd_neg_##T(a) : a / b)  \
  HD_BINARY(mod, T, T, b == 0 || (IS_SIGNED && b == (hd_##T)-1) ? 0 : a % b)               \
  HD_BINARY(cdiv, T, T,                                                                      \
            hd_div_##T(a, b) +                                                               \
                (hd_mod_##T(a, b) != 0 && hd_is_negative_##T(a) == hd_is_negative_##T(b)))   \
  HD_BINARY(min, T, T, a < b ? a : b)                                                        \
  HD_BINARY(max, T, T, a > b ? a : b)                                                        \
  HD_BINARY(bit_and, T, T, a & b)                                                             \
  HD_BINARY(bit_or, T, T, a | b)                                                             \
  HD_BINARY(bit_xor, T, T, a ^ b)                                                            \
  HD_ELEMENT hd_##T hd_shl_##T(hd_##T a, hd_i64 n) {                                         \
    return (hd_u64)n < BITS ? (hd_##T)((hd_##U)a << n) : 0;                                  \
  }                                                                                          \
  HD_ELEMENT hd_##T hd_shr_##T(hd_##T a, hd_i64 n) {                                         \
    return (hd_u64)n < BITS ? a >> n : (hd_##T)(0 - hd_is_negative_##T(a));                  \
  }

// LIMIT is the power of two just past the highest value, which every float type holds exactly.
#define HD_SATURATE(F, T, LOWEST, HIGHEST, LIMIT)                                       \
  HD_UNARY(to_##T, F, T,                                                                \
           a != a                ? 0                                                    \
           : a >= (hd_##F)LIMIT  ? HIGHEST                                              \
           : a <= (hd_##F)LOWEST ? LOWEST                                               \
                                 : (hd_##T)a)

// S is the suffix of C's math for the type.
#define HD_FLOAT(T, S)                                                                  \
  HD_ORDERED(T)                                                                         \
  HD_UNARY(neg, T, T, -a)                                                               \
  HD_UNARY(abs, T, T, fabs##S(a))                                                       \
  HD_UNARY(isnan, T, i32, a != a)                                                       \
  HD_UNARY(isinf, T, i32, isinf(a) != 0)                                                \
  HD_BINARY(add, T, T, a + b)                                                           \
  HD_BINARY(sub, T, T, a - b)                                                           \
  HD_BINARY(mul, T, T, a * b)                                                            \
  HD_BINARY(div, T, T, a / b)                                                           \
  HD_BINARY(min, T, T, a != a || a < b ? a : b)                                         \
  HD_BINARY(max, T, T, a != a || a > b ? a : b)                                         \
  HD_SATURATE(T, i8, -128, 127, 0x1p7)                                                  \
  HD_SATURATE(T, i16, -32768, 32767, 0x1p15)                                            \
  HD_SATURATE(T, i32, (-2147483647 - 1), 2147483647, 0x1p31)                            \
  HD_SATURATE(T, i64, (-9223372036854775807LL - 1), 9223372036854775807LL, 0x1p63)      \
  HD_SATURATE(T, u8, 0, 255, 0x1p8)                                                     \
  HD_SATURATE(T, u16, 0, 65535, 0x1p16)                                                 \
  HD_SATURATE(T, u32, 0U, 4294967295U, 0x1p32)                                          \
  HD_SATURATE(T, u64, 0ULL, 18446744073709551615ULL, 0x1p64)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

HD_INTEGER(i32, u32, 1, 32)
HD_INTEGER(u32, u32, 0, 32)
HD_INTEGER(i64, u64, 1, 64)
HD_INTEGER(u64, u64, 0, 64)
HD_FLOAT(f32, f)
HD_FLOAT(f64, )
HD_UNARY(logic_not, b8, i32, !a)
HD_BINARY(logic_and, b8, i32, a &&b)
HD_BINARY(logic_or, b8, i32, a || b)

#endif
