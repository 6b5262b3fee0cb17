// A constraint bounds a form wherever a multiple of it is among the terms of another, as a guard on
// a row's index bounds an address. It also narrows each of its own symbols.
#include "engine/footprint/conditions.h"

#include <string.h>

enum { MOST_CONSTRAINTS = 64 };

hd_affine hd_new_symbol(hd_symbols *symbols, hd_range range, hd_symbol_kind kind) {
  if (range.lo >= range.hi) return hd_affine_constant(range.lo);
  if (!hd_range_is_within(range, (hd_range){-HD_POWER(64), HD_POWER(64)}))
    symbols->is_overwhelmed = true, range = (hd_range){0, 1};
  HD_PUSH(symbols->arena, symbols->all, (hd_symbol){range, kind, NULL});
  return hd_affine_symbol(symbols->all.count - 1);
}

hd_symbol_kind hd_kind_of(const hd_symbols *symbols, const hd_affine *form) {
  hd_symbol_kind kind = HD_INDEX;
  for (uint32_t k = 0; k < form->count; k++)
    kind = HD_MAX(kind, symbols->all.items[form->symbols[k]].kind);
  return kind;
}

hd_symbol_kind hd_condition_kind(const hd_symbols *symbols, const hd_condition *condition) {
  hd_symbol_kind kind = condition->is_exact ? HD_INDEX : HD_BOUNDED;
  for (uint32_t c = 0; c < condition->constraint_count; c++) {
    hd_symbol_kind own = hd_kind_of(symbols, condition->constraints[c].form);
    kind = HD_MAX(kind, own);
  }
  return kind;
}

// ---- Ranges

hd_range hd_range_by(const hd_symbols *symbols, const hd_condition *condition,
                     const hd_affine *form, uint32_t first) {
  hd_range range = {form->constant, form->constant};
  hd_affine rest = *form;
  for (uint32_t c = first; rest.count && c < condition->constraint_count; c++) {
    const hd_constraint *constraint = &condition->constraints[c];
    int64_t multiple = hd_affine_multiple(&rest, constraint->form);
    if (!multiple) continue;
    hd_range part = constraint->range;
    if (constraint->form->count > 1)
      part = hd_range_meet(part, hd_range_by(symbols, condition, constraint->form, c + 1));
    if (part.lo > part.hi) return (hd_range){1, 0};
    range = hd_range_add(range, part, multiple);
    hd_affine_drop(&rest, constraint->form);
  }
  for (uint32_t k = 0; k < rest.count; k++)
    range = hd_range_add(range, symbols->all.items[rest.symbols[k]].range, rest.factors[k]);
  return range;
}

hd_range hd_range_of(hd_symbols *symbols, const hd_condition *condition, const hd_affine *form) {
  if (!form->count) return (hd_range){form->constant, form->constant};
  if (!condition->substitution_count) return hd_range_by(symbols, condition, form, 0);
  hd_affine changed = hd_substitute(symbols, condition, form);
  return hd_range_by(symbols, condition, &changed, 0);
}

// ---- Constraints

// A condition whose constraints may change.
typedef struct {
  hd_condition condition;
  hd_constraint constraints[MOST_CONSTRAINTS];
} draft;

static void open_draft(draft *d, const hd_condition *condition, uint32_t kept_count) {
  d->condition = *condition;
  d->condition.constraint_count = kept_count;
  d->condition.constraints = d->constraints;
  if (kept_count)
    memcpy(d->constraints, condition->constraints, kept_count * sizeof(hd_constraint));
}

static void close_draft(const hd_symbols *symbols, const draft *d, hd_condition *out) {
  *out = d->condition;
  out->constraints =
      HD_COPY_ARRAY(symbols->arena, hd_constraint, d->constraints, out->constraint_count);
}

// For a reduced form. False if it cannot be in the range.
static bool narrow(hd_symbols *symbols, draft *d, const hd_affine *form, hd_range range) {
  hd_range known = hd_range_by(symbols, &d->condition, form, 0);
  if (hd_range_is_within(known, range)) return known.lo <= known.hi;
  range = hd_range_meet(range, known);
  if (range.lo > range.hi) return false;
  uint32_t at = 0, *count = &d->condition.constraint_count;
  for (; at < *count && d->constraints[at].form->count >= form->count; at++) {
    if (!hd_affine_same_terms(d->constraints[at].form, form)) continue;
    d->constraints[at].range = range;
    return true;
  }
  if ((symbols->is_overwhelmed |= *count == MOST_CONSTRAINTS)) return true;
  memmove(&d->constraints[at + 1], &d->constraints[at], ((*count)++ - at) * sizeof(hd_constraint));
  d->constraints[at] = (hd_constraint){HD_COPY_ARRAY(symbols->arena, hd_affine, form, 1), range};
  return true;
}

static bool impose(hd_symbols *symbols, draft *d, hd_affine form, hd_range range) {
  range = (hd_range){range.lo - form.constant, range.hi - form.constant};
  range = hd_range_divide(range, hd_affine_reduce(&form));
  if (!narrow(symbols, d, &form, range)) return false;
  for (uint32_t k = 0; form.count > 1 && k < form.count; k++) {
    hd_affine symbol = hd_affine_symbol(form.symbols[k]), others = form;
    hd_affine_drop(&others, &symbol);
    hd_range term = hd_range_add(range, hd_range_by(symbols, &d->condition, &others, 0), -1);
    if (!narrow(symbols, d, &symbol, hd_range_divide(term, form.factors[k]))) return false;
  }
  return true;
}

bool hd_constrain(hd_symbols *symbols, hd_condition *condition, const hd_affine *form,
                  hd_range range) {
  draft d;
  open_draft(&d, condition, condition->constraint_count);
  hd_affine changed = hd_substitute(symbols, condition, form);
  d.condition.is_exact &= !hd_has_replaced_symbol(condition, &changed);
  if (!impose(symbols, &d, changed, range)) return false;
  close_draft(symbols, &d, condition);
  return true;
}

// ---- Changes of variables

static void apply(hd_symbols *symbols, const hd_substitution *substitution, hd_affine *form) {
  int64_t multiple = hd_affine_multiple(form, &substitution->from);
  if (!multiple) return;
  hd_affine_drop(form, &substitution->from);
  symbols->is_overwhelmed |= !hd_affine_add(form, &substitution->to, multiple);
}

hd_affine hd_substitute(hd_symbols *symbols, const hd_condition *condition, const hd_affine *form) {
  hd_affine changed = *form;
  for (uint32_t s = 0; s < condition->substitution_count; s++)
    apply(symbols, &condition->substitutions[s], &changed);
  return changed;
}

bool hd_has_replaced_symbol(const hd_condition *condition, const hd_affine *form) {
  for (uint32_t s = 0; s < condition->substitution_count; s++)
    for (uint32_t k = 0; k < form->count; k++)
      if (hd_affine_factor(&condition->substitutions[s].from, form->symbols[k])) return true;
  return false;
}

// A constraint that turns out false is left out, which only allows more.
void hd_add_substitution(hd_symbols *symbols, hd_condition *condition, hd_substitution added) {
  draft d;
  open_draft(&d, condition, 0);
  for (uint32_t c = condition->constraint_count; c-- > 0;) {
    hd_affine form = *condition->constraints[c].form;
    apply(symbols, &added, &form);
    d.condition.is_exact &= impose(symbols, &d, form, condition->constraints[c].range);
  }
  hd_substitution *all =
      HD_NEW_ARRAY(symbols->arena, hd_substitution, ++d.condition.substitution_count);
  for (uint32_t s = 0; s < condition->substitution_count; s++) all[s] = condition->substitutions[s];
  all[condition->substitution_count] = added;
  d.condition.substitutions = all;
  close_draft(symbols, &d, condition);
}
