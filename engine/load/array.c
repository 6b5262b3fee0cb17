// Converts through long double, which holds every 64-bit integer and every f64 exactly.
#include "engine/load/array.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/ir/region.h"
#include "engine/load/array_format.h"
#include "kernels/element.h"

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold a u64");

hd_status hd_array_check_size(const hd_array *array, hd_error *err) {
  uint64_t bytes = array->item_bytes;
  bool overflows = false;
  for (uint32_t axis = 0; axis < array->shape.rank; axis++)
    overflows |= __builtin_mul_overflow(bytes, (uint64_t)array->shape.extents[axis], &bytes);
  if (!overflows && bytes == array->data.size) return HEDDLE_OK;
  return HD_INVALID(err, array->pos,
                    "'%s' is %s: its header does not describe its %zu bytes of data", array->path,
                    overflows || bytes > array->data.size ? "cut short" : "too long",
                    array->data.size);
}

hd_status hd_array_check_raw(const hd_array *array, hd_type type, hd_error *err) {
  hd_array_format format;
  if (!array->is_for_bytes || type == HEDDLE_U8 || type == HEDDLE_I8) return HEDDLE_OK;
  return hd_array_format_of(array->path, array->data, HD_ARRAY_READ, array->pos, &format, err);
}

hd_status hd_array_check(const hd_array *array, const heddle_buffer_info *buffer, hd_arena *arena,
                         hd_error *err) {
  const char *type = hd_type_name(buffer->type), *shape = hd_shape_format(&buffer->shape, arena);
  HD_TRY(hd_array_check_raw(array, buffer->type, err));
  if (array->is_raw && array->data.size != buffer->bytes)
    return HD_INVALID(err, array->pos, "'%s' has %zu bytes, but '%s' is %s%s, which takes %zu",
                      array->path, array->data.size, buffer->name, type, shape, buffer->bytes);
  if (array->kind == 'V' && !array->is_bf16 && buffer->type != HEDDLE_BF16)
    return HD_INVALID(
        err, array->pos,
        "'%s' holds untyped pairs of bytes, which only bf16 can be read from, but '%s' is %s",
        array->path, buffer->name, type);
  // One element is one element, with or without an axis.
  bool is_single = !buffer->shape.rank && array->data.size == array->item_bytes;
  if (array->is_raw || is_single || hd_shape_equal(&array->shape, &buffer->shape)) return HEDDLE_OK;
  return HD_INVALID(err, array->pos, "'%s' has the shape %s, but '%s' is %s%s", array->path,
                    hd_shape_format(&array->shape, arena), buffer->name, type, shape);
}

// NumPy's longdouble is the host's, whose format the file does not give.
static long double load_long_double(const unsigned char *bytes, bool is_big_endian) {
  unsigned char ordered[sizeof(long double)];
  for (size_t i = 0; i < sizeof ordered; i++)
    ordered[i] = bytes[is_big_endian ? sizeof ordered - 1 - i : i];
  long double number;
  memcpy(&number, ordered, sizeof number);
  return number;
}

// Part 0 is the real one, and 1 the imaginary.
static long double load_part(const hd_array *array, size_t index, uint32_t part) {
  uint32_t part_count = array->kind == 'c' ? 2 : 1, size = array->item_bytes / part_count;
  if (part >= part_count) return 0;
  const unsigned char *bytes =
      (const unsigned char *)array->data.data + (index * part_count + part) * size;
  if (size > sizeof(double)) return load_long_double(bytes, array->is_big_endian);
  hd_value value = {0};
  for (uint32_t i = 0; i < size; i++)
    value.u64 = value.u64 << 8 | bytes[array->is_big_endian ? i : size - 1 - i];
  switch (array->kind) {
    case 'b': return value.u64 != 0;
    case 'u': return value.u64;
    case 'i':
      return size == 1 ? value.i8 : size == 2 ? value.i16 : size == 4 ? value.i32 : value.i64;
    case 'V': return hd_value_real(HEDDLE_BF16, value);
    default:
      return size == 2 ? hd_value_real(HEDDLE_F16, value) : size == 4 ? value.f32 : value.f64;
  }
}

// Where the file keeps the element that is number `index` in row-major order.
static size_t file_index(const hd_array *array, size_t index) {
  if (!array->is_column_major) return index;
  size_t place = 0;
  for (uint32_t axis = array->shape.rank; axis-- > 0;) {
    size_t extent = (size_t)array->shape.extents[axis];
    place = place * extent + index % extent;
    index /= extent;
  }
  return place;
}

// The nearest value of a float type.
static double rounded(long double number, hd_type type) {
  if (type == HEDDLE_F32) return (float)number;
  double wide = (double)number;
  if (type == HEDDLE_F64) return wide;
  // Rounding to odd on the way makes the two roundings give what one would.
  if (isfinite(wide) && wide != number && !((hd_value){.f64 = wide}.u64 & 1))
    wide = nexttoward(wide, number);
  return hd_value_real(type, hd_value_of_real(type, wide));
}

static bool store_integer(long double number, hd_type type, hd_value *value) {
  if (!(number >= hd_type_lowest(type) && number <= hd_type_highest(type))) return false;
  if (number < 0)
    value->i64 = (int64_t)number;
  else
    value->u64 = (uint64_t)number;
  return number == (number < 0 ? (long double)value->i64 : (long double)value->u64);
}

// False if the type cannot hold the number, even rounded.
static bool store_element(long double real, long double imag, hd_type type, hd_value *value,
                          size_t *changed) {
  if (imag != 0 && !hd_type_is_complex(type)) return false;
  if (hd_type_is_integer(type)) return store_integer(real, type, value);
  double x = rounded(real, hd_type_part(type));
  double y = hd_type_is_complex(type) ? rounded(imag, hd_type_part(type)) : 0;
  if ((isinf(x) && !isinf(real)) || (isinf(y) && !isinf(imag))) return false;
  *changed += (x != real && !isnan(x)) || (y != imag && !isnan(y));
  *value = hd_type_is_complex(type) ? hd_value_of_complex(type, x, y) : hd_value_of_real(type, x);
  return true;
}

char hd_array_kind(hd_type type) {
  if (type == HEDDLE_BOOL) return 'b';
  if (type == HEDDLE_BF16) return 'V';
  if (hd_type_is_integer(type)) return hd_type_is_signed(type) ? 'i' : 'u';
  return hd_type_is_complex(type) ? 'c' : 'f';
}

static bool has_type(const hd_array *array, hd_type type) {
  return type != HEDDLE_BOOL && array->kind == hd_array_kind(type) &&
         array->item_bytes == hd_type_size(type);
}

bool hd_array_is_verbatim(const hd_array *array, hd_type type) {
  return array->is_raw ||
         (has_type(array, type) && !array->is_big_endian && !array->is_column_major);
}

// Every digit of what might fit an integer, since one may be the cause.
static int digits_to_show(long double number) { return fabsl(number) <= 0x1p64 ? 20 : 9; }

static hd_status cannot_hold(const hd_array *array, const heddle_buffer_info *buffer, size_t index,
                             long double real, long double imag, hd_error *err) {
  char imag_text[40] = "";
  if (imag != 0) snprintf(imag_text, sizeof imag_text, "%+.*Lgj", digits_to_show(imag), imag);
  return HD_INVALID(err, array->pos,
                    "element %zu of '%s' is %.*Lg%s, which '%s', of type %s, cannot hold",
                    (size_t)array->first_index + index, array->path, digits_to_show(real), real,
                    imag_text, buffer->name, hd_type_name(buffer->type));
}

// ---- A faster way between f32, f16 and bf16, in which weights come. f32 holds all their values.

static bool is_narrow_float(hd_type type) { return type == HEDDLE_F32 || hd_type_is_half(type); }

static inline float load_narrow(const char *elements, size_t index, hd_type type) {
  hd_value value;
  if (type == HEDDLE_F32) {
    memcpy(&value.f32, elements + index * sizeof value.f32, sizeof value.f32);
    return value.f32;
  }
  memcpy(&value.u16, elements + index * sizeof value.u16, sizeof value.u16);
  return type == HEDDLE_F16 ? hd_to_f32_f16((hd_f16){value.u16})
                            : hd_to_f32_bf16((hd_bf16){value.u16});
}

static inline void store_narrow(float number, char *elements, size_t index, hd_type type) {
  if (type == HEDDLE_F32) {
    memcpy(elements + index * sizeof number, &number, sizeof number);
    return;
  }
  uint16_t bits = type == HEDDLE_F16 ? hd_to_f16_f32(number).bits : hd_to_bf16_f32(number).bits;
  memcpy(elements + index * sizeof bits, &bits, sizeof bits);
}

// Returns how many elements it has done: none for other types, and none from an overflow on.
static size_t convert_narrow(const hd_array *array, hd_type to, size_t count, char *data,
                             size_t *changed) {
  hd_type from = array->kind == 'V'       ? HEDDLE_BF16
                 : array->item_bytes == 2 ? HEDDLE_F16
                                          : HEDDLE_F32;
  if (!is_narrow_float(to) || !hd_array_is_verbatim(array, from)) return 0;
  const char *elements = array->data.data;
  size_t done = 0, rounded_count = 0;
  for (; done < count; done++) {
    float number = load_narrow(elements, done, from);
    store_narrow(number, data, done, to);
    float stored = load_narrow(data, done, to);
    if (isinf(stored) && !isinf(number)) break;
    rounded_count += islessgreater(stored, number);
  }
  *changed = rounded_count;
  return done;
}

// ---- Whole arrays

hd_status hd_array_convert(const hd_array *array, const heddle_buffer_info *buffer, void *data,
                           size_t *changed, hd_error *err) {
  *changed = 0;
  if (hd_array_is_verbatim(array, buffer->type)) {
    if (buffer->bytes) memcpy(data, array->data.data, buffer->bytes);
    return HEDDLE_OK;
  }
  size_t size = hd_type_size(buffer->type), count = buffer->bytes / size;
  for (size_t i = convert_narrow(array, buffer->type, count, data, changed); i < count; i++) {
    size_t place = file_index(array, i);
    long double real = load_part(array, place, 0), imag = load_part(array, place, 1);
    hd_value value = {0};
    if (!store_element(real, imag, buffer->type, &value, changed))
      return cannot_hold(array, buffer, i, real, imag, err);
    memcpy((char *)data + i * size, &value, size);
  }
  return HEDDLE_OK;
}

const char *hd_rounding_notice(size_t changed, const char *path, hd_type type, hd_arena *arena) {
  return hd_format(arena, "%zu of the values in '%s' were rounded to %s", changed, path,
                   hd_type_name(type));
}
