#include "engine/ir/type.h"

#include "engine/base/text.h"

static const struct {
  const char *name;
  uint32_t size;
} TYPES[HD_TYPE_COUNT] = {
    [HEDDLE_BOOL] = {"bool", 1}, [HEDDLE_I8] = {"i8", 1},   [HEDDLE_I16] = {"i16", 2},
    [HEDDLE_I32] = {"i32", 4},   [HEDDLE_I64] = {"i64", 8}, [HEDDLE_U8] = {"u8", 1},
    [HEDDLE_U16] = {"u16", 2},   [HEDDLE_U32] = {"u32", 4}, [HEDDLE_U64] = {"u64", 8},
    [HEDDLE_F32] = {"f32", 4},   [HEDDLE_F64] = {"f64", 8},
};

const char *hd_type_name(hd_type type) { return TYPES[type].name; }
uint32_t hd_type_size(hd_type type) { return TYPES[type].size; }
bool hd_type_is_float(hd_type type) { return type == HEDDLE_F32 || type == HEDDLE_F64; }
bool hd_type_is_signed(hd_type type) { return type >= HEDDLE_I8 && type <= HEDDLE_I64; }

bool hd_type_find(const char *name, hd_type *out) {
  for (int type = 0; type < HD_TYPE_COUNT; type++) {
    if (!hd_equal(name, TYPES[type].name)) continue;
    *out = (hd_type)type;
    return true;
  }
  return false;
}

bool hd_type_is_planned(const char *name) {
  return hd_equal(name, "f16") || hd_equal(name, "bf16") || hd_equal(name, "c64") ||
         hd_equal(name, "c128");
}

uint64_t hd_type_highest(hd_type type) {
  if (type == HEDDLE_BOOL) return 1;
  return UINT64_MAX >> (64 - 8 * hd_type_size(type) + hd_type_is_signed(type));
}

int64_t hd_type_lowest(hd_type type) {
  return hd_type_is_signed(type) ? -(int64_t)hd_type_highest(type) - 1 : 0;
}

hd_value hd_value_of_integer(hd_type type, int64_t number) {
  hd_value value = {0};
  switch (type) {
    case HEDDLE_BOOL: value.u8 = number != 0; break;
    case HEDDLE_I8:
    case HEDDLE_U8: value.u8 = (uint8_t)number; break;
    case HEDDLE_I16:
    case HEDDLE_U16: value.u16 = (uint16_t)number; break;
    case HEDDLE_I32:
    case HEDDLE_U32: value.u32 = (uint32_t)number; break;
    case HEDDLE_I64:
    case HEDDLE_U64: value.i64 = number; break;
    case HEDDLE_F32: value.f32 = (float)number; break;
    case HEDDLE_F64: value.f64 = (double)number; break;
  }
  return value;
}

hd_value hd_value_of_real(hd_type type, double number) {
  hd_value value = {0};
  if (type == HEDDLE_F32)
    value.f32 = (float)number;
  else
    value.f64 = number;
  return value;
}
