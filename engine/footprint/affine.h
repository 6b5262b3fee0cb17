// Affine forms over integer symbols, and ranges of integers. Nothing here overflows, since a symbol
// has 64 bits and a factor 56.
#ifndef HD_FOOTPRINT_AFFINE_H
#define HD_FOOTPRINT_AFFINE_H

#include "engine/base/arena.h"

__extension__ typedef __int128 hd_wide;

#define HD_POWER(bits) ((hd_wide)1 << (bits))
#define HD_ENDLESS HD_POWER(125)

// Both ends are in it.
typedef struct {
  hd_wide lo, hi;
} hd_range;

static inline bool hd_range_is_within(hd_range inner, hd_range outer) {
  return inner.lo >= outer.lo && inner.hi <= outer.hi;
}
static inline hd_range hd_range_meet(hd_range a, hd_range b) {
  return (hd_range){HD_MAX(a.lo, b.lo), HD_MIN(a.hi, b.hi)};
}
static inline hd_range hd_range_hull(hd_range a, hd_range b) {
  return (hd_range){HD_MIN(a.lo, b.lo), HD_MAX(a.hi, b.hi)};
}
// a + factor * b.
static inline hd_range hd_range_add(hd_range a, hd_range b, int64_t factor) {
  return (hd_range){a.lo + factor * (factor < 0 ? b.hi : b.lo),
                    a.hi + factor * (factor < 0 ? b.lo : b.hi)};
}

// For a positive divisor.
static inline hd_wide hd_floor_divide(hd_wide a, hd_wide divisor) {
  if (divisor == 1) return a;
  hd_wide quotient =
      a == (int64_t)a && divisor <= INT64_MAX ? (int64_t)a / (int64_t)divisor : a / divisor;
  return quotient - (quotient * divisor > a);
}

// The integers whose products with `factor` are in the range.
hd_range hd_range_divide(hd_range range, int64_t factor);

enum { HD_MOST_TERMS = 10 };

typedef struct {
  hd_wide constant;
  uint32_t count;
  uint32_t symbols[HD_MOST_TERMS];  // They rise.
  int64_t factors[HD_MOST_TERMS];   // None is 0.
} hd_affine;

static inline hd_affine hd_affine_constant(hd_wide value) { return (hd_affine){.constant = value}; }
static inline hd_affine hd_affine_symbol(uint32_t symbol) {
  return (hd_affine){0, 1, {symbol}, {1}};
}

// *sum += factor * *term. False, with *sum unchanged, where that is too large or too long.
bool hd_affine_add(hd_affine *sum, const hd_affine *term, hd_wide factor);
// Makes the constant and the factors the smallest that are the same modulo 2^bits.
void hd_affine_wrap(hd_affine *form, uint32_t bits);

bool hd_affine_same_terms(const hd_affine *a, const hd_affine *b);
static inline bool hd_affine_equal(const hd_affine *a, const hd_affine *b) {
  return a->constant == b->constant && hd_affine_same_terms(a, b);
}

// 0 for a symbol that it lacks.
int64_t hd_affine_factor(const hd_affine *form, uint32_t symbol);
// The number by which the terms of `part` are multiplied among those of `whole`, or 0.
int64_t hd_affine_multiple(const hd_affine *whole, const hd_affine *part);
// Drops the symbols that `part` has.
void hd_affine_drop(hd_affine *whole, const hd_affine *part);
// Drops the constant, and divides the factors by what this returns, so that they have no common
// divisor and the first is positive.
int64_t hd_affine_reduce(hd_affine *form);

int64_t hd_gcd(int64_t a, int64_t b);

#endif
