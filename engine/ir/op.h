// The operators and functions of the expression language.
#ifndef HD_IR_OP_H
#define HD_IR_OP_H

#include <stdbool.h>
#include <stdint.h>

// C's math, by the names that C and CUDA share.
// clang-format off
#define HD_MATH_UNARY(X)                                                                   \
  X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos)   \
  X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) \
  X(erfc) X(tgamma) X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint)
#define HD_MATH_BINARY(X) X(pow) X(atan2) X(hypot) X(fmod) X(copysign) X(fmin) X(fmax)
// clang-format on

typedef enum {
  // clang-format off
  HD_OP_NEG, HD_OP_ADD, HD_OP_SUB, HD_OP_MUL, HD_OP_DIV, HD_OP_MIN, HD_OP_MAX, HD_OP_ABS,
  HD_OP_MOD, HD_OP_CDIV, HD_OP_INVERT, HD_OP_BIT_AND, HD_OP_BIT_OR, HD_OP_BIT_XOR,
  HD_OP_SHL, HD_OP_SHR,
  HD_OP_LT, HD_OP_LE, HD_OP_GT, HD_OP_GE, HD_OP_EQ, HD_OP_NE, HD_OP_ISNAN, HD_OP_ISINF,
  HD_OP_NOT, HD_OP_AND, HD_OP_OR,
  HD_OP_WHERE,
  HD_OP_FMA,
  HD_OP_REAL, HD_OP_IMAG, HD_OP_CONJ, HD_OP_ANGLE, HD_OP_COMPLEX,
  HD_OP_RAND,  // Of a seed, and a position that the parser adds.
#define HD_OP_ENUMERATOR(name) HD_OP_##name,
  HD_MATH_UNARY(HD_OP_ENUMERATOR)
  HD_MATH_BINARY(HD_OP_ENUMERATOR)
#undef HD_OP_ENUMERATOR
  HD_OP_COUNT
  // clang-format on
} hd_op;

// How an operation types its operands and its result.
typedef enum {
  HD_CLASS_ARITHMETIC,  // The operands' common type; but `abs` of a complex number is real.
  HD_CLASS_INTEGER,     // The same, of integers only.
  HD_CLASS_SHIFT,       // The left operand's type.
  HD_CLASS_COMPARE,     // Operands of their common type; the result is i32.
  HD_CLASS_LOGIC,       // Operands as bool; the result is i32.
  HD_CLASS_SELECT,      // A bool, then two of their common type.
  HD_CLASS_MATH,        // The common type, or f64 for integers.
  HD_CLASS_PART,        // A complex number; the result has the type of its parts.
  HD_CLASS_COMPLEX,     // Two floats, as for math; the result is complex.
  HD_CLASS_RAND,        // Integers as u64; the result is f32.
} hd_op_class;

typedef struct {
  const char *spelling;  // As users write it.
  const char *name;      // In kernels/element.h, or in C's math.
  uint32_t arity;
  hd_op_class op_class;
} hd_op_info;

const hd_op_info *hd_op_describe(hd_op op);
bool hd_op_takes_complex(hd_op op);
// By its spelling.
bool hd_op_find_function(const char *name, hd_op *out);

#endif
