// Element types, and single values of them.
#ifndef HD_IR_TYPE_H
#define HD_IR_TYPE_H

#include "engine/base/arena.h"

typedef heddle_type hd_type;

enum { HD_TYPE_COUNT = HEDDLE_C128 + 1 };

// One element as memory holds it: its bytes come first, and the rest are zero.
typedef union {
  uint64_t words[2];  // First, so that {0} clears all of it.
  uint64_t u64;
  int64_t i64;
  uint32_t u32;
  int32_t i32;
  uint16_t u16;  // Also the bits of an f16 or a bf16.
  int16_t i16;
  uint8_t u8;
  int8_t i8;
  float f32;
  double f64;
  float c64[2];
  double c128[2];
} hd_value;

const char *hd_type_name(hd_type type);
uint32_t hd_type_size(hd_type type);
bool hd_type_find(const char *name, hd_type *out);

// Each type is exactly one of these three.
bool hd_type_is_integer(hd_type type);  // Or bool.
bool hd_type_is_float(hd_type type);    // f16, bf16, f32 or f64.
bool hd_type_is_complex(hd_type type);

bool hd_type_is_signed(hd_type type);  // A signed integer.
bool hd_type_is_half(hd_type type);    // f16 or bf16, which are stored but not computed in.

// The type that arithmetic on `type` is done in: i32 for a narrower integer, and f32 for a half.
hd_type hd_type_widened(hd_type type);
// The type of a complex type's parts. Any other type is its own.
hd_type hd_type_part(hd_type type);
// The narrowest complex type that holds a float or complex type.
hd_type hd_type_complex(hd_type type);

// The range of an integer type or of bool.
int64_t hd_type_lowest(hd_type type);
uint64_t hd_type_highest(hd_type type);

// Of a value of an integer type. A u64 wraps.
int64_t hd_value_integer(hd_type type, hd_value value);
// `number` as a value of `type`: integers wrap, floats round.
hd_value hd_value_of_integer(hd_type type, int64_t number);
// `type` must be a float or complex.
hd_value hd_value_of_real(hd_type type, double number);
// `type` must be complex.
hd_value hd_value_of_complex(hd_type type, double real, double imag);

// The parts of a value of a float or complex type, exactly.
double hd_value_real(hd_type type, hd_value value);
double hd_value_imag(hd_type type, hd_value value);

#endif
