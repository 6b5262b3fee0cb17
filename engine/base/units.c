#include "engine/base/units.h"

#include <math.h>
#include <string.h>

#include "engine/base/text.h"

typedef struct {
  const char *name;
  double scale;
} unit;

// Each list rises, and ends with a NULL name. Of two names for one scale, the first is printed.
static const unit TIMES[] = {{"ns", 1},   {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"\xce\xbcs", 1e3},
                             {"ms", 1e6}, {"s", 1e9},  {NULL, 0}};
static const unit BINARY_SIZES[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                    {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0}};
static const unit DECIMAL_SIZES[] = {{"kB", 1e3}, {"KB", 1e3},  {"MB", 1e6},
                                     {"GB", 1e9}, {"TB", 1e12}, {NULL, 0}};
static const unit BINARY_RATES[] = {
    {"KiB/s", 0x1p10}, {"MiB/s", 0x1p20}, {"GiB/s", 0x1p30}, {"TiB/s", 0x1p40}, {NULL, 0}};
static const unit DECIMAL_RATES[] = {{"B/s", 1},    {"kB/s", 1e3},  {"KB/s", 1e3}, {"MB/s", 1e6},
                                     {"GB/s", 1e9}, {"TB/s", 1e12}, {NULL, 0}};

// Returns what follows the number, or NULL. strtod alone would also take a sign, "inf" and hex.
static const char *read_decimal(const char *text, double *out) {
  const char *end;
  *out = hd_parse_double(text, &end);
  bool is_decimal = (hd_is_digit(*text) || *text == '.') && !strpbrk(text, "xX");
  return is_decimal && end != text && isfinite(*out) ? end : NULL;
}

static bool parse(const char *text, const unit *units, double *out) {
  double number;
  const char *name = read_decimal(text, &number);
  if (!name) return false;
  while (*name == ' ') name++;
  for (; units->name; units++) {
    if (!hd_equal(name, units->name)) continue;
    *out = number * units->scale;
    return isfinite(*out);
  }
  return false;
}

static const char *format(double value, const unit *units, hd_arena *arena) {
  const unit *best = units;
  for (; units->name; units++)
    if (value >= units->scale && units->scale > best->scale) best = units;
  value /= best->scale;
  return hd_format(arena, value < 100 ? "%.3g %s" : "%.0f %s", value, best->name);
}

// In the largest unit in which six digits give the value exactly, else in the smallest.
static const char *spell(double value, const unit *units, hd_arena *arena) {
  const unit *best = units;
  for (; units->name; units++) {
    const char *end;
    double rounded = hd_parse_double(hd_format(arena, "%.6g", value / units->scale), &end);
    if (value >= units->scale && units->scale > best->scale && rounded * units->scale == value &&
        value / units->scale == rounded)
      best = units;
  }
  return hd_format(arena, "%s%s", hd_spell_number(value / best->scale, arena), best->name);
}

bool hd_parse_number(const char *text, double *out) {
  const char *rest = read_decimal(text, out);
  return rest && !*rest;
}

bool hd_parse_duration(const char *text, double *ns) { return parse(text, TIMES, ns); }

bool hd_parse_bytes(const char *text, uint64_t *bytes) {
  double value;
  if (!parse(text, BINARY_SIZES, &value) && !parse(text, DECIMAL_SIZES, &value)) return false;
  if (value >= 0x1p63) return false;
  *bytes = (uint64_t)round(value);
  return true;
}

bool hd_parse_bandwidth(const char *text, double *bytes_per_second) {
  return parse(text, DECIMAL_RATES, bytes_per_second) ||
         parse(text, BINARY_RATES, bytes_per_second);
}

const char *hd_format_duration(double ns, hd_arena *arena) { return format(ns, TIMES, arena); }

const char *hd_format_bytes(uint64_t bytes, hd_arena *arena) {
  return format((double)bytes, BINARY_SIZES, arena);
}

const char *hd_format_bandwidth(double bytes_per_second, hd_arena *arena) {
  return format(bytes_per_second, DECIMAL_RATES, arena);
}

const char *hd_spell_number(double value, hd_arena *arena) {
  for (int digits = 15;; digits++) {
    const char *end, *text = hd_format(arena, "%.*g", digits, value);
    if (digits == 17 || hd_parse_double(text, &end) == value) return text;
  }
}

const char *hd_spell_duration(double ns, hd_arena *arena) { return spell(ns, TIMES, arena); }

const char *hd_spell_bytes(uint64_t bytes, hd_arena *arena) {
  return spell((double)bytes, BINARY_SIZES, arena);
}

const char *hd_spell_bandwidth(double bytes_per_second, hd_arena *arena) {
  return spell(bytes_per_second, DECIMAL_RATES, arena);
}
