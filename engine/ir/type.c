#include "engine/ir/type.h"

#include "engine/base/text.h"
#include "kernels/element.h"

static const struct {
  const char *name;
  uint32_t size;
} TYPES[HD_TYPE_COUNT] = {
    [HEDDLE_BOOL] = {"bool", 1}, [HEDDLE_I8] = {"i8", 1},   [HEDDLE_I16] = {"i16", 2},
    [HEDDLE_I32] = {"i32", 4},   [HEDDLE_I64] = {"i64", 8}, [HEDDLE_U8] = {"u8", 1},
    [HEDDLE_U16] = {"u16", 2},   [HEDDLE_U32] = {"u32", 4}, [HEDDLE_U64] = {"u64", 8},
    [HEDDLE_F32] = {"f32", 4},   [HEDDLE_F64] = {"f64", 8}, [HEDDLE_F16] = {"f16", 2},
    [HEDDLE_BF16] = {"bf16", 2}, [HEDDLE_C64] = {"c64", 8}, [HEDDLE_C128] = {"c128", 16},
};

const char *hd_type_name(hd_type type) { return TYPES[type].name; }
uint32_t hd_type_size(hd_type type) { return TYPES[type].size; }
bool hd_type_is_integer(hd_type type) { return type <= HEDDLE_U64; }
bool hd_type_is_float(hd_type type) { return type >= HEDDLE_F32 && type <= HEDDLE_BF16; }
bool hd_type_is_complex(hd_type type) { return type == HEDDLE_C64 || type == HEDDLE_C128; }
bool hd_type_is_half(hd_type type) { return type == HEDDLE_F16 || type == HEDDLE_BF16; }
bool hd_type_is_signed(hd_type type) { return type >= HEDDLE_I8 && type <= HEDDLE_I64; }

bool hd_type_find(const char *name, hd_type *out) {
  for (int type = 0; type < HD_TYPE_COUNT; type++) {
    if (!hd_equal(name, TYPES[type].name)) continue;
    *out = (hd_type)type;
    return true;
  }
  return false;
}

hd_type hd_type_widened(hd_type type) {
  if (hd_type_is_half(type)) return HEDDLE_F32;
  return hd_type_size(type) < 4 ? HEDDLE_I32 : type;
}

hd_type hd_type_part(hd_type type) {
  return type == HEDDLE_C64 ? HEDDLE_F32 : type == HEDDLE_C128 ? HEDDLE_F64 : type;
}

hd_type hd_type_complex(hd_type type) {
  return hd_type_part(type) == HEDDLE_F64 ? HEDDLE_C128 : HEDDLE_C64;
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
    case HEDDLE_F16: value.u16 = hd_to_f16_i64(number).bits; break;
    case HEDDLE_BF16: value.u16 = hd_to_bf16_i64(number).bits; break;
    case HEDDLE_F32:
    case HEDDLE_C64: value.f32 = (float)number; break;
    case HEDDLE_F64:
    case HEDDLE_C128: value.f64 = (double)number; break;
  }
  return value;
}

hd_value hd_value_of_real(hd_type type, double number) {
  hd_value value = {0};
  switch (hd_type_part(type)) {
    case HEDDLE_F16: value.u16 = hd_to_f16_f64(number).bits; break;
    case HEDDLE_BF16: value.u16 = hd_to_bf16_f64(number).bits; break;
    case HEDDLE_F32: value.f32 = (float)number; break;
    default: value.f64 = number;
  }
  return value;
}

hd_value hd_value_of_complex(hd_type type, double real, double imag) {
  hd_value value = hd_value_of_real(type, real);
  if (type == HEDDLE_C64)
    value.c64[1] = (float)imag;
  else
    value.c128[1] = imag;
  return value;
}

double hd_value_real(hd_type type, hd_value value) {
  switch (hd_type_part(type)) {
    case HEDDLE_F16: return hd_to_f32_f16((hd_f16){value.u16});
    case HEDDLE_BF16: return hd_to_f32_bf16((hd_bf16){value.u16});
    case HEDDLE_F32: return value.f32;
    default: return value.f64;
  }
}

double hd_value_imag(hd_type type, hd_value value) {
  return type == HEDDLE_C64 ? value.c64[1] : type == HEDDLE_C128 ? value.c128[1] : 0;
}

int64_t hd_value_integer(hd_type type, hd_value value) {
  uint32_t unused_bits = 64 - 8 * hd_type_size(type);
  uint64_t high = value.u64 << unused_bits;
  return hd_type_is_signed(type) ? (int64_t)high >> unused_bits : (int64_t)(high >> unused_bits);
}
