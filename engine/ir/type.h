// Element types, and single values of them.
#ifndef HD_IR_TYPE_H
#define HD_IR_TYPE_H

#include "engine/base/arena.h"

typedef heddle_type hd_type;

enum { HD_TYPE_COUNT = HEDDLE_F64 + 1 };

// One element as memory holds it: its bytes come first, and the rest are zero.
typedef union {
  uint64_t u64;
  int64_t i64;
  uint32_t u32;
  int32_t i32;
  uint16_t u16;
  int16_t i16;
  uint8_t u8;
  int8_t i8;
  float f32;
  double f64;
} hd_value;

const char *hd_type_name(hd_type type);
uint32_t hd_type_size(hd_type type);
bool hd_type_is_float(hd_type type);
bool hd_type_is_signed(hd_type type);  // A signed integer.
bool hd_type_find(const char *name, hd_type *out);
// Whether the format has a type of this name that this version does not.
bool hd_type_is_planned(const char *name);

// The range of an integer type or of bool.
int64_t hd_type_lowest(hd_type type);
uint64_t hd_type_highest(hd_type type);

// `number` as a value of `type`: integers wrap, floats round.
hd_value hd_value_of_integer(hd_type type, int64_t number);
// `type` must be a float.
hd_value hd_value_of_real(hd_type type, double number);

#endif
