#include "engine/passes/expand/params.h"

#include <inttypes.h>
#include <math.h>

#include "engine/passes/expand/quotients.h"

// From the narrowest to the widest. A COUNT is a float that also serves as an integer, such as 1e6.
typedef enum { INTEGER, COUNT, FLOAT, COMPLEX } number_kind;

static number_kind kind_of(hd_number number) {
  if (number.is_complex) return COMPLEX;
  return !number.is_float ? INTEGER : number.has_integer ? COUNT : FLOAT;
}

static bool is_whole(double real) {
  return real == floor(real) && real >= -0x1p63 && real < 0x1p63;
}

static bool holds(number_kind kind, hd_number value) {
  if (value.imag != 0) return kind == COMPLEX;
  if (kind == INTEGER) return !value.is_float || is_whole(value.real);
  return value.is_float || (is_whole(value.real) && (int64_t)value.real == value.integer);
}

static hd_number converted(hd_number value, number_kind kind) {
  if (kind_of(value) == kind) return value;
  if (kind == COMPLEX) return hd_complex(value.real, value.imag);
  if (kind == FLOAT || (value.is_float && !is_whole(value.real))) return hd_real(value.real);
  hd_number whole = hd_integer((int64_t)value.real);
  whole.is_float = kind == COUNT;
  whole.real = value.real;
  whole.truncation = value.truncation;
  return whole;
}

static hd_status cannot_hold(const hd_variable *param, number_kind kind, hd_number value,
                             hd_error *err) {
  if (value.imag != 0)
    return HD_INVALID(err, param->pos,
                      "'%s' is declared as a real number, so it cannot be set to a complex one; "
                      "declare it as one, such as 1 + 0j",
                      param->name);
  if (kind != INTEGER)
    return HD_INVALID(err, param->pos,
                      "'%s' is declared as a float, which cannot hold %" PRId64 " exactly",
                      param->name, value.integer);
  bool is_near_whole = fabs(value.real - round(value.real)) < 1e-14 * fabs(value.real);
  return HD_INVALID(err, param->pos,
                    "'%s' is declared as an integer, which cannot hold %.*g; declare it as a "
                    "float, such as 1.0",
                    param->name, is_near_whole ? 17 : 15, value.real);
}

hd_status hd_keep_kinds(const hd_graph *graph, const hd_variable *param, const hd_number *declared,
                        hd_number *values, uint32_t count, hd_error *err) {
  if (!param->items.count) return HEDDLE_OK;  // An empty list has no kind.
  number_kind widest = INTEGER;
  for (uint32_t i = 0; i < param->items.count; i++) widest = HD_MAX(widest, kind_of(declared[i]));
  for (uint32_t i = 0; i < count; i++) {
    number_kind kind = i < param->items.count ? kind_of(declared[i]) : widest;
    if (!holds(kind, values[i])) kind = widest;
    if (!holds(kind, values[i])) return cannot_hold(param, kind, values[i], err);
    if (kind >= FLOAT) HD_TRY(hd_check_float_use(graph, values[i].truncation, param->pos, err));
    values[i] = converted(values[i], kind);
  }
  return HEDDLE_OK;
}
