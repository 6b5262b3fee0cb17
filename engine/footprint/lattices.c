// The values of a form, as a sum of strided ranges: one for each constrained part of it, and one
// for each other symbol. That is exact where those parts are independent, and each one that a
// constraint cuts short has no gaps.
#include "engine/footprint/conditions.h"

typedef struct {
  const hd_symbols *symbols;
  const hd_condition *condition;
  uint64_t used;  // A bit for each constraint that has been taken into account.
} expansion;

// Two steps are one where the larger leaves no gap in the smaller.
void hd_lattice_add(hd_lattice *lattice, hd_wide factor, hd_range range) {
  lattice->is_empty |= range.lo > range.hi;
  lattice->first += factor * (factor < 0 ? range.hi : range.lo);
  if (range.lo >= range.hi) return;
  uint32_t at = lattice->count++;
  if (factor < 0) factor = -factor;
  for (; at && lattice->steps[at - 1].size > factor; at--)
    lattice->steps[at] = lattice->steps[at - 1];
  lattice->steps[at].size = factor;
  lattice->steps[at].last = range.hi - range.lo;
  uint32_t kept = 0;
  for (uint32_t k = 1; k < lattice->count; k++) {
    hd_wide size = lattice->steps[kept].size, ratio = hd_floor_divide(lattice->steps[k].size, size);
    if (ratio * size == lattice->steps[k].size && ratio <= lattice->steps[kept].last + 1)
      lattice->steps[kept].last += ratio * lattice->steps[k].last;
    else
      lattice->steps[++kept] = lattice->steps[k];
  }
  lattice->count = kept + 1;
}

static void start(hd_lattice *lattice, hd_wide first) {
  lattice->first = first;
  lattice->count = 0;
  lattice->is_exact = true;
  lattice->is_empty = false;
}

static hd_range hull_of(const hd_lattice *lattice) {
  hd_range hull = {lattice->first, lattice->first};
  for (uint32_t k = 0; k < lattice->count; k++)
    hull.hi += lattice->steps[k].size * lattice->steps[k].last;
  return hull;
}

static void expand(expansion *e, hd_affine rest, uint32_t first, hd_lattice *out);

// The strides of a whole address say more than its ends, which are known apart from them.
static void add_constrained(expansion *e, uint32_t id, int64_t multiple, bool is_whole,
                            hd_lattice *out) {
  const hd_constraint *constraint = &e->condition->constraints[id];
  hd_lattice part;
  start(&part, 0);
  expand(e, *constraint->form, id + 1, &part);
  e->used |= UINT64_C(1) << id;
  hd_range hull = hull_of(&part);
  bool is_dense = !part.count || (part.count == 1 && part.steps[0].size == 1);
  out->is_exact &= part.is_exact && (is_dense || hd_range_is_within(hull, constraint->range));
  out->is_empty |= part.is_empty;
  if (is_dense || (!is_whole && !hd_range_is_within(hull, constraint->range))) {
    hd_lattice_add(out, multiple, hd_range_meet(hull, constraint->range));
    return;
  }
  out->first += multiple * part.first;
  for (uint32_t k = 0; k < part.count; k++)
    hd_lattice_add(out, multiple * part.steps[k].size, (hd_range){0, part.steps[k].last});
}

static void expand(expansion *e, hd_affine rest, uint32_t first, hd_lattice *out) {
  uint32_t whole_count = first ? 0 : rest.count;
  for (uint32_t c = first; rest.count && c < e->condition->constraint_count; c++) {
    const hd_affine *form = e->condition->constraints[c].form;
    int64_t multiple = hd_affine_multiple(&rest, form);
    if (!multiple) continue;
    add_constrained(e, c, multiple, form->count == whole_count, out);
    hd_affine_drop(&rest, form);
  }
  for (uint32_t k = 0; k < rest.count; k++) {
    const hd_symbol *symbol = &e->symbols->all.items[rest.symbols[k]];
    out->is_exact &= symbol->kind == HD_INDEX;
    hd_lattice_add(out, rest.factors[k], symbol->range);
  }
}

static bool share_symbols(const hd_affine *a, const hd_affine *b) {
  for (uint32_t k = 0; k < a->count; k++)
    if (hd_affine_factor(b, a->symbols[k])) return true;
  return false;
}

// Each other constraint must follow from shorter ones, or be on symbols of its own and be met.
static bool others_are_harmless(expansion *e, const hd_affine *form) {
  const hd_condition *condition = e->condition;
  for (uint32_t c = 0; c < condition->constraint_count; c++) {
    const hd_constraint *own = &condition->constraints[c];
    if (e->used >> c & 1 ||
        hd_range_is_within(hd_range_by(e->symbols, condition, own->form, c + 1), own->range))
      continue;
    if (share_symbols(own->form, form)) return false;
    for (uint32_t other = 0; other < condition->constraint_count; other++)
      if (e->used >> other & 1 && share_symbols(own->form, condition->constraints[other].form))
        return false;
    hd_lattice values;
    start(&values, 0);
    add_constrained(e, c, 1, false, &values);
    if (!values.is_exact || values.is_empty) return false;
  }
  return true;
}

// In a triangle, `j < i` bounds the address i * n + j although the two are not multiples.
static void try_other_parts(expansion *e, const hd_affine *form, hd_lattice *best) {
  const hd_condition *condition = e->condition;
  for (uint32_t c = 0; c < condition->constraint_count; c++) {
    const hd_affine *part = condition->constraints[c].form;
    if (part->count < 2) return;
    int64_t own = hd_affine_factor(form, part->symbols[part->count - 1]),
            multiple = own / part->factors[part->count - 1];
    hd_affine rest = *form;
    if (!multiple || !hd_affine_add(&rest, part, -multiple) || rest.count >= form->count) continue;
    hd_lattice other;
    start(&other, form->constant);
    hd_lattice_add(&other, multiple, hd_range_by(e->symbols, condition, part, 0));
    expand(e, rest, 0, &other);
    hd_range old = hull_of(best), new = hull_of(&other);
    other.is_exact = false;
    if (new.hi - new.lo < old.hi - old.lo) *best = other;
  }
}

hd_lattice hd_lattice_of(const hd_symbols *symbols, const hd_condition *condition,
                         const hd_affine *form) {
  expansion e = {symbols, condition, 0};
  hd_lattice lattice;
  start(&lattice, form->constant);
  expand(&e, *form, 0, &lattice);
  lattice.is_exact = lattice.is_exact && condition->is_exact &&
                     !hd_has_replaced_symbol(condition, form) && others_are_harmless(&e, form);
  if (!lattice.is_exact) try_other_parts(&e, form, &lattice);
  return lattice;
}
