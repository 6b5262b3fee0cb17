// Two accesses meet where a linear equation in their indices has a solution in integers. The search
// goes from the largest factor down, so that for the indices of an array each has a few candidates.
// One that has many is taken as an interval, which can only add solutions.
#include "engine/ir/access_function.h"

#include <math.h>

enum { MOST_TERMS = 12 + 2 * HD_MOST_FREE_TERMS, MOST_CANDIDATES = 3, EFFORT = 256 };

typedef struct {
  int64_t factor;  // Positive.
  hd_bounds values;
  hd_bounds *distance;  // That the variable is, or NULL.
  bool is_negated;
} term;

typedef struct {
  term terms[MOST_TERMS];  // Their factors fall.
  uint32_t count;
  hd_bounds sum;                    // What the terms must add up to.
  hd_bounds rests[MOST_TERMS + 1];  // What those from each on can add up to.
  hd_bounds chosen[MOST_TERMS];
  int effort;
  bool is_solved;
} equation;

static hd_bounds negate(hd_bounds a) { return (hd_bounds){-a.hi, -a.lo}; }
static hd_bounds subtract(hd_bounds a, hd_bounds b) {
  return (hd_bounds){a.lo - b.hi, a.hi - b.lo};
}
static hd_bounds meet(hd_bounds a, hd_bounds b) {
  return (hd_bounds){HD_MAX(a.lo, b.lo), HD_MIN(a.hi, b.hi)};
}
static hd_bounds hull(hd_bounds a, hd_bounds b) {
  return (hd_bounds){HD_MIN(a.lo, b.lo), HD_MAX(a.hi, b.hi)};
}
static hd_bounds scale(hd_bounds a, int64_t factor) {
  return factor < 0 ? (hd_bounds){a.hi * factor, a.lo * factor}
                    : (hd_bounds){a.lo * factor, a.hi * factor};
}
static bool is_empty(hd_bounds a) { return a.lo > a.hi; }
static bool is_zero(hd_bounds a) { return !a.lo && !a.hi; }
static int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static bool reaches_meet(const hd_located_access *a, const hd_located_access *b) {
  return a->range == b->range && a->range != HD_NONE &&
         a->offset + a->function->reach.lo <= b->offset + b->function->reach.hi &&
         b->offset + b->function->reach.lo <= a->offset + a->function->reach.hi;
}

// ---- The equation

static void add_term(equation *e, int64_t factor, hd_bounds values, hd_bounds *distance) {
  if (!factor || values.lo == values.hi) {
    e->sum = subtract(e->sum, scale(values, factor));
    return;
  }
  term made = factor < 0 ? (term){-factor, negate(values), distance, true}
                         : (term){factor, values, distance, false};
  // Such as the counters of two loops with one stride, of which only the difference matters.
  for (term *t = e->terms; !distance && t < e->terms + e->count; t++) {
    if (t->distance || t->factor != made.factor) continue;
    t->values = subtract(t->values, negate(made.values));
    return;
  }
  uint32_t at = e->count++;
  for (; at && e->terms[at - 1].factor < made.factor; at--) e->terms[at] = e->terms[at - 1];
  e->terms[at] = made;
}

static bool is_small_constant(hd_bounds values, int64_t factor) {
  return values.lo == values.hi && fabs((double)values.lo * (double)factor) < 0x1p52;
}

// An index with one value can be given any factor.
static void add_index(equation *e, int64_t a_factor, hd_bounds a, int64_t b_factor, hd_bounds b,
                      hd_bounds *distance) {
  *distance = subtract(a, b);
  if (is_small_constant(a, b_factor)) {
    add_term(e, a_factor - b_factor, a, NULL);
    add_term(e, b_factor, *distance, distance);
  } else if (a_factor == b_factor || is_small_constant(b, a_factor)) {
    add_term(e, a_factor - b_factor, b, NULL);
    add_term(e, a_factor, *distance, distance);
  } else {
    add_term(e, a_factor, a, NULL);
    add_term(e, -b_factor, b, NULL);
  }
}

static void note_solution(equation *e) {
  for (uint32_t k = 0; k < e->count; k++) {
    const term *t = &e->terms[k];
    hd_bounds values = t->is_negated ? negate(e->chosen[k]) : e->chosen[k];
    if (t->distance) *t->distance = e->is_solved ? hull(*t->distance, values) : values;
  }
  e->is_solved = true;
}

static void search(equation *e, uint32_t k, hd_bounds sum) {
  if (k == e->count) {
    if (sum.lo <= 0 && sum.hi >= 0) note_solution(e);
    return;
  }
  const term *t = &e->terms[k];
  hd_bounds own = subtract(sum, e->rests[k + 1]),
            values = meet(t->values, (hd_bounds){-divide_down(-own.lo, t->factor),
                                                 divide_down(own.hi, t->factor)});
  bool is_taken_whole = values.hi - values.lo >= MOST_CANDIDATES || --e->effort < 0;
  for (int64_t x = values.lo; x <= values.hi; x = e->chosen[k].hi + 1) {
    e->chosen[k] = (hd_bounds){x, is_taken_whole ? values.hi : x};
    search(e, k + 1, subtract(sum, scale(e->chosen[k], t->factor)));
  }
}

static bool has_global_index(const hd_located_access *access, uint32_t axis) {
  const hd_axis_terms *terms = &access->function->axes[axis];
  return terms->block_bytes == terms->thread_bytes * access->block[axis];
}

// A guard bounds the global index, which bounds on its two parts cannot say. But only the parts can
// show that two threads are in one block.
static hd_distances solve(const hd_located_access *a, const hd_located_access *b,
                          bool prefers_global) {
  const hd_access_function *f = a->function, *g = b->function;
  int64_t apart = b->offset + g->origin - a->offset - f->origin;
  equation e;
  hd_distances found;
  hd_bounds global[3];
  bool is_global[3];
  e.count = 0, e.effort = EFFORT, e.is_solved = false;
  e.sum = (hd_bounds){apart - (f->bytes - 1), apart + (g->bytes - 1)};
  for (uint32_t k = 0; k < 3; k++) {
    const hd_axis_terms *x = &f->axes[k], *y = &g->axes[k];
    is_global[k] = prefers_global && a->block[k] == b->block[k] && has_global_index(a, k) &&
                   has_global_index(b, k);
    if (is_global[k]) {
      add_index(&e, x->thread_bytes, x->global, y->thread_bytes, y->global, &global[k]);
      continue;
    }
    add_index(&e, x->thread_bytes, x->threads, y->thread_bytes, y->threads, &found.threads[k]);
    add_index(&e, x->block_bytes, x->blocks, y->block_bytes, y->blocks, &found.blocks[k]);
  }
  for (uint32_t k = 0; k < f->free_count; k++)
    add_term(&e, f->free[k].bytes, (hd_bounds){0, f->free[k].last}, NULL);
  for (uint32_t k = 0; k < g->free_count; k++)
    add_term(&e, -g->free[k].bytes, (hd_bounds){0, g->free[k].last}, NULL);
  e.rests[e.count] = (hd_bounds){0, 0};
  for (uint32_t k = e.count; k-- > 0;)
    e.rests[k] = subtract(e.rests[k + 1], scale(e.terms[k].values, -e.terms[k].factor));
  search(&e, 0, e.sum);
  found.exists = e.is_solved;
  for (uint32_t k = 0; k < 3; k++) {
    if (!is_global[k]) continue;
    int64_t size = a->block[k];
    found.blocks[k] =
        (hd_bounds){divide_down(global[k].lo, size), -divide_down(-global[k].hi, size)};
    found.threads[k] = is_zero(global[k]) ? global[k] : (hd_bounds){1 - size, size - 1};
  }
  return found;
}

static bool holds(hd_bounds outer, hd_bounds inner) {
  return outer.lo <= inner.lo && inner.hi <= outer.hi;
}

// Whether it has the distances of all the threads that make the two accesses.
static bool has_all(const hd_distances *all, const hd_access_function *f,
                    const hd_access_function *g) {
  for (uint32_t k = 0; k < 3; k++)
    if (!holds(all->blocks[k], subtract(f->axes[k].blocks, g->axes[k].blocks)) ||
        !holds(all->threads[k], subtract(f->axes[k].threads, g->axes[k].threads)))
      return false;
  return all->exists;
}

void hd_add_distances(const hd_located_access *a, const hd_located_access *b, hd_distances *all) {
  if (!((a->function->mode | b->function->mode) & HD_WRITE) || !reaches_meet(a, b) ||
      has_all(all, a->function, b->function))
    return;
  hd_distances own = solve(a, b, true);
  if (own.exists && !(is_zero(own.blocks[0]) && is_zero(own.blocks[1]) && is_zero(own.blocks[2]))) {
    hd_distances parts = solve(a, b, false);
    own.exists = parts.exists;
    for (uint32_t k = 0; k < 3; k++) {
      own.blocks[k] = meet(own.blocks[k], parts.blocks[k]);
      own.threads[k] = meet(own.threads[k], parts.threads[k]);
      own.exists &= !is_empty(own.blocks[k]) && !is_empty(own.threads[k]);
    }
  }
  for (uint32_t k = 0; own.exists && k < 3; k++) {
    all->blocks[k] = all->exists ? hull(all->blocks[k], own.blocks[k]) : own.blocks[k];
    all->threads[k] = all->exists ? hull(all->threads[k], own.threads[k]) : own.threads[k];
  }
  all->exists |= own.exists;
}

// ---- Within one thread

uint32_t hd_alias_in_thread(const hd_located_access *a, const hd_located_access *b) {
  const hd_access_function *f = a->function, *g = b->function;
  if (!reaches_meet(a, b)) return HD_OTHER_BYTES;
  int64_t apart = b->offset + g->origin - a->offset - f->origin;
  hd_bounds gap = {apart, apart};
  for (uint32_t k = 0; k < 3; k++) {
    const hd_axis_terms *x = &f->axes[k], *y = &g->axes[k];
    hd_bounds threads = meet(x->threads, y->threads), blocks = meet(x->blocks, y->blocks),
              global = meet(x->global, y->global);
    if (is_empty(threads) || is_empty(blocks) || is_empty(global)) return 0;
    bool is_global = has_global_index(a, k) && has_global_index(b, k);
    gap = subtract(gap, scale(is_global ? global : threads, x->thread_bytes - y->thread_bytes));
    if (!is_global) gap = subtract(gap, scale(blocks, x->block_bytes - y->block_bytes));
  }
  for (uint32_t k = 0; k < f->free_count; k++) gap.lo -= f->free[k].bytes * f->free[k].last;
  for (uint32_t k = 0; k < g->free_count; k++) gap.hi += g->free[k].bytes * g->free[k].last;
  if (gap.lo >= f->bytes || gap.hi <= -g->bytes) return HD_OTHER_BYTES;
  return is_zero(gap) && f->bytes == g->bytes && f->lane_count == g->lane_count && f->lane_count
             ? HD_SAME_BYTES
             : HD_SOME_BYTES;
}
