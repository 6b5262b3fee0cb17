#include "engine/footprint/affine.h"

#include <stdlib.h>

static bool is_below(hd_wide value, uint32_t bits) {
  return value < HD_POWER(bits) && value > -HD_POWER(bits);
}

hd_range hd_range_divide(hd_range range, int64_t factor) {
  if (factor < 0) range = (hd_range){-range.hi, -range.lo};
  return (hd_range){-hd_floor_divide(-range.lo, labs(factor)),
                    hd_floor_divide(range.hi, labs(factor))};
}

bool hd_affine_add(hd_affine *sum, const hd_affine *term, hd_wide factor) {
  if (!is_below(factor, 56) || !is_below(term->constant, 66) || !is_below(sum->constant, 122))
    return false;
  hd_affine made = {.constant = sum->constant + factor * term->constant};
  for (uint32_t a = 0, b = 0; a < sum->count || b < term->count;) {
    uint32_t left = a < sum->count ? sum->symbols[a] : HD_NONE,
             right = b < term->count ? term->symbols[b] : HD_NONE;
    hd_wide total = left <= right ? sum->factors[a++] : 0;
    if (right <= left) total += (hd_wide)(int64_t)factor * term->factors[b++];
    if (!total) continue;
    if (made.count == HD_MOST_TERMS || !is_below(total, 56)) return false;
    made.symbols[made.count] = HD_MIN(left, right);
    made.factors[made.count++] = (int64_t)total;
  }
  *sum = made;
  return true;
}

static int64_t wrap(uint64_t value, uint32_t bits) {
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

void hd_affine_wrap(hd_affine *form, uint32_t bits) {
  uint32_t kept = 0;
  form->constant = wrap((uint64_t)form->constant, bits);
  for (uint32_t k = 0; k < form->count; k++) {
    form->symbols[kept] = form->symbols[k];
    form->factors[kept] = wrap((uint64_t)form->factors[k], bits);
    kept += form->factors[kept] != 0;
  }
  form->count = kept;
}

bool hd_affine_same_terms(const hd_affine *a, const hd_affine *b) {
  if (a->count != b->count) return false;
  for (uint32_t k = 0; k < a->count; k++)
    if (a->symbols[k] != b->symbols[k] || a->factors[k] != b->factors[k]) return false;
  return true;
}

int64_t hd_affine_factor(const hd_affine *form, uint32_t symbol) {
  for (uint32_t k = 0; k < form->count; k++)
    if (form->symbols[k] == symbol) return form->factors[k];
  return 0;
}

int64_t hd_affine_multiple(const hd_affine *whole, const hd_affine *part) {
  if (!part->count || part->count > whole->count) return 0;
  uint32_t last = part->count - 1;
  int64_t multiple = hd_affine_factor(whole, part->symbols[last]);
  if (multiple && part->factors[last] != 1) multiple /= part->factors[last];
  for (uint32_t k = 0; multiple && k <= last; k++)
    if ((hd_wide)multiple * part->factors[k] != hd_affine_factor(whole, part->symbols[k])) return 0;
  return multiple;
}

void hd_affine_drop(hd_affine *whole, const hd_affine *part) {
  uint32_t kept = 0;
  for (uint32_t k = 0; k < whole->count; k++) {
    whole->symbols[kept] = whole->symbols[k];
    whole->factors[kept] = whole->factors[k];
    kept += !hd_affine_factor(part, whole->symbols[k]);
  }
  whole->count = kept;
}

int64_t hd_gcd(int64_t a, int64_t b) {
  while (b && labs(a) != 1) {
    int64_t rest = a % b;
    a = b, b = rest;
  }
  return labs(a);
}

int64_t hd_affine_reduce(hd_affine *form) {
  int64_t divisor = 0;
  form->constant = 0;
  for (uint32_t k = 0; k < form->count; k++) divisor = hd_gcd(form->factors[k], divisor);
  if (!divisor) return 1;
  if (form->factors[0] < 0) divisor = -divisor;
  for (uint32_t k = 0; divisor != 1 && k < form->count; k++) form->factors[k] /= divisor;
  return divisor;
}
