#include "engine/base/units.h"

#include <math.h>
#include <time.h>

#include "engine/base/text.h"

typedef struct {
  const char *name;
  double scale;
} unit;

// Each list rises, and ends with a NULL name. Of two names for one scale, the first is printed.
static const unit TIMES[] = {{"ns", 1},   {"us", 1e3}, {"\xc2\xb5s", 1e3},
                             {"ms", 1e6}, {"s", 1e9},  {NULL, 0}};
static const unit BINARY_SIZES[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                    {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0}};

static bool parse(const char *text, const unit *units, double *out) {
  if (!hd_is_digit(*text) && *text != '.') return false;
  const char *name;
  double number = hd_parse_double(text, &name);
  if (name == text) return false;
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

bool hd_parse_duration(const char *text, double *ns) { return parse(text, TIMES, ns); }

const char *hd_format_duration(double ns, hd_arena *arena) { return format(ns, TIMES, arena); }

const char *hd_format_bytes(uint64_t bytes, hd_arena *arena) {
  return format((double)bytes, BINARY_SIZES, arena);
}

uint64_t hd_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
