// Converts through long double, which holds every 64-bit integer and every f64 exactly.
#include "engine/load/array.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/ir/region.h"

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold a u64");

hd_status hd_array_check(const hd_array *array, const heddle_buffer_info *buffer, hd_arena *arena,
                         hd_error *err) {
  const char *type = hd_type_name(buffer->type), *shape = hd_shape_format(&buffer->shape, arena);
  if (array->is_raw && array->data.size != buffer->bytes)
    return HD_INVALID(
        err, array->pos, "'%s' has %zu bytes, but '%s' is %s%s, which takes %zu%s", array->path,
        array->data.size, buffer->name, type, shape, buffer->bytes,
        strncmp(array->data.data, "\x93NUMPY", 6) ? "" : "; a NumPy file must end in .npy");
  // One element is one element, with or without an axis.
  bool is_single = !buffer->shape.rank && array->data.size == array->item_bytes;
  if (array->is_raw || is_single || hd_shape_equal(&array->shape, &buffer->shape)) return HEDDLE_OK;
  return HD_INVALID(err, array->pos, "'%s' has the shape %s, but '%s' is %s%s", array->path,
                    hd_shape_format(&array->shape, arena), buffer->name, type, shape);
}

static long double half_value(uint16_t bits) {
  int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
  long double size = exponent == 0    ? ldexpl(fraction, -24)
                     : exponent != 31 ? ldexpl(fraction + 0x400, exponent - 25)
                     : fraction       ? NAN
                                      : INFINITY;
  return bits >> 15 ? -size : size;
}

static long double load_element(const hd_array *array, size_t index) {
  uint32_t size = array->item_bytes;
  const unsigned char *bytes = (const unsigned char *)array->data.data + index * size;
  hd_value value = {0};
  for (uint32_t i = 0; i < size; i++)
    value.u64 = value.u64 << 8 | bytes[array->is_big_endian ? i : size - 1 - i];
  switch (array->kind) {
    case 'b': return value.u64 != 0;
    case 'u': return value.u64;
    case 'i':
      return size == 1 ? value.i8 : size == 2 ? value.i16 : size == 4 ? value.i32 : value.i64;
    default: return size == 2 ? half_value(value.u16) : size == 4 ? value.f32 : value.f64;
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

// False if an integer type cannot hold the number.
static bool store_element(long double number, hd_type type, hd_value *value, size_t *changed) {
  if (type == HEDDLE_F32) value->f32 = (float)number;
  if (type == HEDDLE_F64) value->f64 = (double)number;
  if (hd_type_is_float(type)) {
    *changed += (type == HEDDLE_F32 ? value->f32 : value->f64) != number && !isnan(number);
    return true;
  }
  if (!(number >= hd_type_lowest(type) && number <= hd_type_highest(type))) return false;
  if (number < 0)
    value->i64 = (int64_t)number;
  else
    value->u64 = (uint64_t)number;
  return number == (number < 0 ? (long double)value->i64 : (long double)value->u64);
}

static bool has_type(const hd_array *array, hd_type type) {
  int kind = hd_type_is_float(type) ? 'f' : hd_type_is_signed(type) ? 'i' : 'u';
  return type != HEDDLE_BOOL && array->kind == kind && array->item_bytes == hd_type_size(type);
}

hd_status hd_array_convert(const hd_array *array, const heddle_buffer_info *buffer, void *data,
                           size_t *changed, hd_error *err) {
  *changed = 0;
  if (array->is_raw ||
      (has_type(array, buffer->type) && !array->is_big_endian && !array->is_column_major)) {
    if (buffer->bytes) memcpy(data, array->data.data, buffer->bytes);
    return HEDDLE_OK;
  }
  size_t size = hd_type_size(buffer->type);
  for (size_t i = 0; i < buffer->bytes / size; i++) {
    long double number = load_element(array, file_index(array, i));
    hd_value value = {0};
    if (!store_element(number, buffer->type, &value, changed))
      return HD_INVALID(err, array->pos,
                        "element %zu of '%s' is %.20Lg, which '%s', of type %s, cannot hold", i,
                        array->path, number, buffer->name, hd_type_name(buffer->type));
    memcpy((char *)data + i * size, &value, size);
  }
  return HEDDLE_OK;
}
