// Division by a constant. Where the quotient has few values, the path forks on them, as for an
// index that wraps around an edge. Otherwise the quotient and the remainder take the dividend's
// place as variables, as for a row and a column.
//
// Compilers divide by multiplying and shifting (Granlund and Montgomery, 1994). So a quotient that
// is neither keeps its definition, for the next shift to build on.
#include <stdlib.h>

#include "engine/footprint/machine.h"

enum { MOST_CASES = 4 };

static bool is_small(hd_wide value) { return value < HD_POWER(56); }

static bool can_multiply(hd_wide a, hd_wide b) { return (double)a * (double)b < 0x1p126; }

static hd_range range_of_quotient(hd_range dividend, const hd_quotient *q) {
  return (hd_range){hd_floor_divide(dividend.lo * q->scale, q->divisor),
                    hd_floor_divide(dividend.hi * q->scale, q->divisor)};
}

// floor((rest + floor(x / d)) / e) is floor((d * rest + x) / (d * e)).
static bool absorb_quotient(const hd_symbolic_machine *m, hd_quotient *q) {
  for (uint32_t k = q->dividend.count; q->scale == 1 && k-- > 0;) {
    const hd_quotient *inner = m->symbols.all.items[q->dividend.symbols[k]].quotient;
    if (!inner || q->dividend.factors[k] != 1 || !can_multiply(inner->divisor, q->divisor))
      continue;
    hd_affine rest = q->dividend, symbol = hd_affine_symbol(q->dividend.symbols[k]);
    hd_quotient both = {inner->dividend, inner->scale, inner->divisor * q->divisor};
    hd_affine_drop(&rest, &symbol);
    if (inner->scale != 1 && hd_affine_equal(&rest, &inner->dividend))
      both.scale += inner->divisor;
    else if ((rest.count || rest.constant) &&
             (inner->scale != 1 || !hd_affine_add(&both.dividend, &rest, inner->divisor)))
      continue;
    if (both.scale >= HD_POWER(66)) continue;
    *q = both;
    return true;
  }
  return false;
}

static void factor_out(hd_quotient *q) {
  hd_affine *form = &q->dividend;
  if (q->scale != 1 || form->constant != (int64_t)form->constant || form->constant == INT64_MIN)
    return;
  int64_t common = (int64_t)form->constant;
  for (uint32_t k = 0; k < form->count; k++) common = hd_gcd(form->factors[k], common);
  if (common < 2) return;
  for (uint32_t k = 0; k < form->count; k++) form->factors[k] /= common;
  form->constant /= common;
  q->scale = common;
}

// Takes the scale out where it is a reciprocal that is close enough for all of the range.
static void undo_reciprocal(hd_quotient *q, hd_range range) {
  hd_wide divisor = -hd_floor_divide(-q->divisor, q->scale),
          excess = divisor * q->scale - q->divisor;
  if (!excess || (range.lo >= 0 && excess * range.hi < q->divisor))
    *q = (hd_quotient){q->dividend, 1, divisor};
}

// Splits a form into unit * *high + *low, where *low has the terms that the unit does not divide.
static void split_terms(const hd_affine *form, int64_t unit, hd_affine *high, hd_affine *low) {
  *high = hd_affine_constant(0);
  *low = hd_affine_constant(form->constant);
  for (uint32_t k = 0; k < form->count; k++) {
    hd_affine *side = form->factors[k] % unit ? low : high;
    side->symbols[side->count] = form->symbols[k];
    side->factors[side->count++] = form->factors[k] / (side == high ? unit : 1);
  }
}

// floor((unit * high + low) / (unit * e)) is floor(high / e), where low is less than a unit.
static bool drop_low_terms(hd_symbolic_machine *m, hd_affine *form, int64_t *divisor) {
  for (uint32_t k = 0; k < form->count; k++) {
    int64_t unit = hd_gcd(form->factors[k], *divisor);
    hd_affine high, low;
    if (unit < 2) continue;
    split_terms(form, unit, &high, &low);
    hd_range range = hd_range_here(m, &low);
    high.constant = hd_floor_divide(range.lo, unit);
    if (high.constant != hd_floor_divide(range.hi, unit)) continue;
    *form = high;
    *divisor /= unit;
    return true;
  }
  return false;
}

// Without a term that counts in ones, it has gaps.
static bool may_be_index(const hd_affine *form) {
  for (uint32_t k = 0; k < form->count; k++)
    if (labs(form->factors[k]) == 1) return true;
  return false;
}

static hd_affine change_variables(hd_symbolic_machine *m, const hd_affine *form, int64_t divisor,
                                  hd_range range, hd_range quotients) {
  hd_condition *condition = &m->path->condition;
  hd_lattice values = hd_lattice_of(&m->symbols, condition, form);
  hd_symbol_kind kind =
      values.is_exact && values.count == 1 && values.steps[0].size == 1 ? HD_INDEX : HD_BOUNDED;
  hd_affine quotient = hd_new_symbol(&m->symbols, quotients, kind);
  hd_substitution change = {*form, hd_new_symbol(&m->symbols, (hd_range){0, divisor - 1}, kind)};
  if (kind == HD_INDEX) range = (hd_range){values.first, values.first + values.steps[0].last};
  m->symbols.is_overwhelmed |= !hd_affine_add(&change.to, &quotient, divisor);
  change.to.constant -= form->constant;
  hd_add_substitution(&m->symbols, condition, change);
  condition->is_exact &= hd_constrain(&m->symbols, condition, form, range);
  return quotient;
}

static hd_affine keep_quotient(hd_symbolic_machine *m, const hd_quotient *q, hd_range quotients) {
  hd_symbol_kind kind = hd_kind_of(&m->symbols, &q->dividend);
  if (!hd_range_is_within(quotients, (hd_range){-HD_POWER(64), HD_POWER(64)}))
    return hd_any_number(m, 64);
  hd_affine symbol = hd_new_symbol(&m->symbols, quotients, HD_MAX(kind, HD_BOUNDED));
  if (symbol.count) HD_LAST(m->symbols.all).quotient = HD_COPY_ARRAY(m->arena, hd_quotient, q, 1);
  return symbol;
}

// For a form in the path's variables, whose quotient is in `known`.
static hd_affine divide_plainly(hd_symbolic_machine *m, hd_affine form, int64_t divisor,
                                hd_range known) {
  while (drop_low_terms(m, &form, &divisor)) continue;
  hd_affine high, low;
  split_terms(&form, divisor, &high, &low);
  hd_quotient q = {low, 1, divisor};
  hd_range quotients = range_of_quotient(hd_range_here(m, &low), &q);
  if (quotients.lo >= quotients.hi ||
      (quotients.hi - quotients.lo < MOST_CASES && hd_may_fork_on(m, &low))) {
    high.constant = quotients.lo;
    while (high.constant < quotients.hi && hd_decide(m, &low, (high.constant + 1) * divisor))
      high.constant++;
    return high;
  }
  q.dividend = form;
  hd_range range = hd_range_here(m, &form);
  quotients = hd_range_meet(range_of_quotient(range, &q), known);
  return hd_kind_of(&m->symbols, &form) == HD_INDEX && may_be_index(&form) &&
                 quotients.lo < quotients.hi && is_small(range.hi) && is_small(-range.lo)
             ? change_variables(m, &form, divisor, range, quotients)
             : keep_quotient(m, &q, quotients);
}

hd_affine hd_divide_form(hd_symbolic_machine *m, hd_quotient q) {
  hd_quotient given = q;
  hd_range range = hd_range_here(m, &q.dividend);
  if (!can_multiply(HD_MAX(range.hi, -range.lo), q.scale)) return hd_any_number(m, 64);
  hd_range quotients = range_of_quotient(range, &q);
  if (quotients.lo >= quotients.hi) return hd_affine_constant(quotients.lo);
  while (absorb_quotient(m, &q)) continue;
  factor_out(&q);
  range = hd_range_here(m, &q.dividend);
  if (!can_multiply(HD_MAX(range.hi, -range.lo), q.scale))
    return keep_quotient(m, &given, quotients);
  undo_reciprocal(&q, range);
  if (q.scale == 1 && is_small(q.divisor))
    return divide_plainly(m, hd_substitute(&m->symbols, &m->path->condition, &q.dividend),
                          (int64_t)q.divisor, quotients);
  return keep_quotient(m, &q, quotients);
}

bool hd_subtract_quotient(hd_symbolic_machine *m, const hd_affine *a, const hd_affine *b,
                          hd_affine *out) {
  const hd_quotient *q = b->count == 1 && b->factors[0] == 1 && !b->constant
                             ? m->symbols.all.items[b->symbols[0]].quotient
                             : NULL;
  if (!q || q->scale == 1 || q->scale > q->divisor || !hd_affine_equal(a, &q->dividend))
    return false;
  hd_quotient difference = {*a, 1, 1};
  hd_range range = hd_range_here(m, a);
  if (range.lo < 0 || !hd_affine_add(&difference.dividend, b, -1)) return false;
  *out = keep_quotient(m, &difference, (hd_range){0, range.hi});
  return true;
}

hd_affine hd_remainder(hd_symbolic_machine *m, const hd_affine *form, hd_wide divisor) {
  hd_range all = {0, divisor - 1};
  hd_symbol_kind kind = hd_kind_of(&m->symbols, form);
  hd_affine rest = *form;
  if (kind == HD_INDEX) {
    hd_affine quotient = hd_divide_form(m, (hd_quotient){*form, 1, divisor});
    if (hd_kind_of(&m->symbols, &quotient) != HD_DATA &&
        hd_affine_add(&rest, &quotient, -divisor) &&
        hd_range_is_within(hd_range_here(m, &rest), all))
      return hd_substitute(&m->symbols, &m->path->condition, &rest);
  }
  if (hd_range_is_within(hd_range_here(m, form), all)) return *form;
  return hd_new_symbol(&m->symbols, all, HD_MAX(kind, HD_BOUNDED));
}
