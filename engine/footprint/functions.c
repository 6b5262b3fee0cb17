// Notes each access as a function of the thread's indices.
#include "engine/footprint/machine.h"

enum { MOST_FUNCTIONS = 128 };

static bool is_small(hd_wide value) { return value < HD_POWER(50) && value > -HD_POWER(50); }

static uint32_t count_index_symbols(const hd_symbolic_machine *m) {
  uint32_t count = 0;
  for (uint32_t k = 0; k < HD_INDEX_COUNT; k++) count += m->indices[k].count;
  return count;
}

// As where a row and a column, which an index was divided into, make that index again.
static hd_affine undo_substitutions(const hd_symbolic_machine *m, hd_affine form) {
  const hd_condition *condition = &m->path->condition;
  for (uint32_t s = condition->substitution_count; s-- > 0;) {
    hd_substitution own = condition->substitutions[s];
    int64_t multiple = own.to.count ? hd_affine_multiple(&form, &own.to) : 0;
    own.from.constant = 0;
    if (multiple && own.from.count &&
        own.from.symbols[own.from.count - 1] < count_index_symbols(m) &&
        hd_affine_add(&own.from, &own.to, -1))
      hd_affine_add(&form, &own.from, multiple);
  }
  return form;
}

static hd_bounds values_of(hd_symbolic_machine *m, const hd_affine *form, hd_bounds most) {
  hd_range range = hd_range_meet(hd_range_here(m, form), (hd_range){most.lo, most.hi});
  return range.lo > range.hi ? (hd_bounds){1, 0}
                             : (hd_bounds){(int64_t)range.lo, (int64_t)range.hi};
}

static int64_t take_factor(hd_affine *form, const hd_affine *index) {
  int64_t factor = index->count ? hd_affine_factor(form, index->symbols[0]) : 0;
  hd_affine_drop(form, index);
  return factor;
}

// Takes the axis's terms out of the form. An index with one value gets the factor that makes the
// two a multiple of the global index. False where a term is too large.
static bool take_axis(hd_symbolic_machine *m, uint32_t axis, hd_affine *form, hd_axis_terms *out) {
  const hd_affine *thread = &m->indices[axis], *block = &m->indices[3 + axis];
  int64_t size = m->query->sizes[axis], count = m->query->sizes[3 + axis];
  hd_affine global = *thread;
  hd_affine_add(&global, block, size);
  *out = (hd_axis_terms){take_factor(form, thread), take_factor(form, block),
                         values_of(m, thread, (hd_bounds){0, size - 1}),
                         values_of(m, block, (hd_bounds){0, count - 1}),
                         values_of(m, &global, (hd_bounds){0, size * count - 1})};
  if (!is_small((hd_wide)out->thread_bytes * size * (out->blocks.lo + 1)) ||
      !is_small((hd_wide)out->block_bytes * count))
    return false;
  if (size == 1) {
    out->thread_bytes = out->block_bytes;
  } else if (out->blocks.lo == out->blocks.hi) {
    form->constant += (hd_wide)(out->block_bytes - out->thread_bytes * size) * out->blocks.lo;
    out->block_bytes = out->thread_bytes * size;
  }
  return true;
}

// The smallest terms that do not fit become one without gaps.
static bool take_free_terms(hd_symbolic_machine *m, const hd_affine *form, hd_access_function *f) {
  hd_lattice rest = {.first = form->constant};
  for (uint32_t k = 0; k < form->count; k++) {
    hd_affine symbol = hd_affine_symbol(form->symbols[k]);
    hd_range values = hd_range_here(m, &symbol);
    if (!is_small(values.lo) || !is_small(values.hi)) return false;
    hd_lattice_add(&rest, form->factors[k], values);
  }
  for (uint32_t k = 0; k < rest.count; k++) {
    if (!is_small(rest.steps[k].size * rest.steps[k].last)) return false;
    int64_t bytes = (int64_t)rest.steps[k].size, last = (int64_t)rest.steps[k].last;
    if (k && rest.count - k >= HD_MOST_FREE_TERMS) {
      f->free[0].last = f->free[0].bytes * f->free[0].last + bytes * last;
      f->free[0].bytes = 1;
      continue;
    }
    f->free[f->free_count].bytes = bytes;
    f->free[f->free_count++].last = last;
  }
  f->origin = (int64_t)rest.first;
  return is_small(rest.first);
}

static uint8_t count_lanes(const hd_ptx_instruction *i) {
  uint32_t bits = hd_ptx_type_bits(i->type);
  bool is_whole = i->space == HD_GLOBAL && (bits == 32 || bits == 64) && i->length <= 4 &&
                  (i->op == HD_PTX_LD || i->op == HD_PTX_ST);
  for (uint32_t k = 0; is_whole && k < i->length; k++) {
    hd_ptx_value lane = i->op == HD_PTX_LD ? i->results[k] : i->sources[1 + k];
    is_whole = lane.bits == bits && lane.id != HD_SINK;
  }
  return is_whole ? i->length : 0;
}

static bool is_made(const hd_access_function *f) {
  for (const hd_axis_terms *a = f->axes; a < f->axes + 3; a++)
    if (a->threads.lo > a->threads.hi || a->blocks.lo > a->blocks.hi || a->global.lo > a->global.hi)
      return false;
  return f->reach.lo <= f->reach.hi;
}

static bool describe(hd_symbolic_machine *m, const hd_affine *address, hd_access_function *f) {
  hd_range reach = hd_range_here(m, address);
  hd_affine form = undo_substitutions(m, *address);
  if (!is_small(reach.lo) || !is_small(reach.hi)) return false;
  f->reach =
      (hd_bounds){(int64_t)reach.lo, (int64_t)reach.hi + (reach.lo <= reach.hi ? f->bytes - 1 : 0)};
  for (uint32_t axis = 0; axis < 3; axis++)
    if (!take_axis(m, axis, &form, &f->axes[axis])) return false;
  return take_free_terms(m, &form, f);
}

void hd_note_function(hd_symbolic_machine *m, const hd_ptx_instruction *i,
                      const hd_symbolic *address) {
  static const hd_affine NOWHERE = {0};
  hd_access_function f = {.site = i->token->offset,
                          .bytes = (uint8_t)hd_ptx_access_bytes(i),
                          .lane_count = count_lanes(i),
                          .mode = hd_access_mode(i)};
  if (!m->query->wants_functions || m->found.lacks_functions) return;
  m->found.lacks_functions = i->op == HD_PTX_COPY_ASYNC ||
                             m->found.functions.count >= MOST_FUNCTIONS ||
                             !describe(m, address->pointers ? &address->form : &NOWHERE, &f);
  if (m->found.lacks_functions || !is_made(&f)) return;
  for (uint64_t left = address->pointers ? address->pointers : HD_OTHER_POINTER; left;
       left &= left - 1) {
    f.pointer = left == HD_OTHER_POINTER ? HD_NO_POINTER : (uint8_t)__builtin_ctzll(left);
    HD_PUSH(m->arena, m->found.functions, f);
  }
}
