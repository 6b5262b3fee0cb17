// When a phase loads each operand, and how much of it at a time.
#include <stdlib.h>
#include <string.h>

#include "engine/codegen/phase_shaper.h"
#include "engine/codegen/runs.h"

enum {
  BATCH_BYTES = 128,  // Of the registers that a thread loads before it computes.
  EARLY_BYTES = 416,
  MOST_PREFETCHED_BYTES = 16 << 20,
  MOST_UNROLLED_TERMS = 4096,  // A math function counts as MATH_TERMS.
  MATH_TERMS = 24,
};

// ---- Packs

static bool is_aligned_along(const hd_dimension *d, uint32_t moved, uint32_t axis_count,
                             int64_t unit) {
  for (uint32_t axis = 0; axis < axis_count; axis++)
    if (d->nest.extents[axis] > 1 && d->nest.accesses[moved].strides[axis] % unit) return false;
  return true;
}

static bool starts_aligned(const hd_phase_shaper *s, const hd_phase_shape *p,
                           const hd_phase_access *a, int64_t unit) {
  const hd_use *use = &p->uses[a->pattern.access];
  hd_phase_operand operand = p->phase->operands[a->pattern.access];
  int64_t past = a->pattern.affine.start - hd_view_start(s->program, &use->view);
  if (operand.access != HD_NONE &&
      (!hd_use_takes_packs(s->program, use) ||
       ((int64_t)(use->address.offset / hd_type_size(a->type)) + past) % unit))
    return false;
  if (operand.local == HD_NONE) return true;
  const hd_local *local = &s->kernel->locals.items[operand.local];
  return !((a->pattern.affine.start - local->first) % unit || local->period % unit ||
           local->row_stride * s->kernel->tile % unit);
}

// What a gather adds to its offset, and its guard, must be the same for all of a run.
static bool can_pack(const hd_phase_shaper *s, const hd_phase_shape *p, const hd_phase_access *a) {
  const hd_dimension *along = hd_run_dimension(p);
  uint32_t last = along->nest.rank - 1, run_axes = hd_dimension_axes(along);
  int64_t unit = HD_MIN(p->run, HD_PACK_BYTES / hd_type_size(a->type));
  if (p->run == 1 || along->nest.accesses[a->moved].strides[last] != 1 ||
      along->nest.extents[last] % p->run || !is_aligned_along(along, a->moved, last, unit) ||
      !starts_aligned(s, p, a, unit))
    return false;
  for (uint32_t i = 0; i < p->kept.count + 2; i++) {
    const hd_dimension *d = hd_any_dimension(p, i);
    if (d != along && !is_aligned_along(d, a->moved, d->nest.rank, unit)) return false;
  }
  // A run stays on the last axis where that is a whole number of runs.
  heddle_shape domain = hd_map_shape_of(p->phase->task);
  if (domain.extents[along->end_axis - 1] % p->run == 0) run_axes = 1U << (along->end_axis - 1);
  for (uint32_t i = 0; i < a->pattern.displacement_count; i++) {
    const hd_displacement *by = &a->pattern.displacements[i];
    if (by->stride % unit || (by->term != HD_NONE && p->term_axes[by->term] & run_axes))
      return false;
  }
  return a->pattern.term == HD_NONE ||
         !(p->term_axes[p->map->formula.terms[a->pattern.term].args[1]] & run_axes);
}

// ---- Batches

// Of one run, in one turn and step.
static int64_t register_bytes(const hd_phase_shape *p, const hd_phase_access *a) {
  uint32_t size = hd_type_size(a->type);
  uint32_t count = a->is_uniform ? 1 : a->neighbour ? (uint32_t)llabs(a->lead) : p->run;
  return (a->is_packed ? HD_MAX(size * count, 4) : HD_MAX(size, 4) * count) *
         (a->is_shared ? 1 : p->copies.extent);
}

static int64_t fetched_bytes(const hd_phase_shape *p, hd_fetch fetch) {
  int64_t bytes = 0;
  for (const hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++)
    if (a->fetch == fetch) bytes += register_bytes(p, a);
  return bytes;
}

// How many runs a batch may have before its code is too long.
static int64_t most_runs(const hd_phase_shape *p) {
  int64_t terms = 0;
  for (const hd_term *t = p->map->formula.terms; t < p->map->formula.terms + p->map->formula.count;
       t++) {
    hd_op_class op_class = hd_op_describe(t->op)->op_class;
    terms += t->kind == HD_TERM_OP && (op_class == HD_CLASS_MATH || op_class == HD_CLASS_RAND)
                 ? MATH_TERMS
                 : 1;
  }
  return HD_MAX(MOST_UNROLLED_TERMS / HD_MAX(terms * p->run * p->copies.extent, 1), 1);
}

// A short roll of whole rows mostly reads what the view itself does, since no run has a seam.
static void find_neighbour(const hd_phase_shape *p, hd_phase_access *a) {
  const hd_pattern *own = &a->pattern;
  const hd_term *terms = p->map->formula.terms;
  heddle_shape domain = hd_map_shape_of(p->phase->task);
  if (!domain.rank) return;
  int64_t row = domain.extents[domain.rank - 1];
  if (own->displacement_count != 1 || terms[own->displacements->term].op != HD_OP_WHERE ||
      p->term_axes[own->displacements->term] != 1U << (domain.rank - 1) ||
      own->displacements->stride != -row || hd_run_dimension(p)->end_axis != domain.rank ||
      row % p->run || own->affine.strides[domain.rank - 1] != 1 ||
      !p->is_fixed[terms[own->term].args[1]])
    return;
  for (const hd_phase_access *b = p->accesses.items; b < a; b++) {
    const hd_view *view = &p->uses[own->access].view, *other = &p->uses[b->pattern.access].view;
    int64_t shift = own->affine.start - b->pattern.affine.start,
            lead = 2 * shift > row ? shift - row : shift;
    if (b->is_packed && b->fetch == a->fetch && b->pattern.term == HD_NONE && shift > 0 &&
        shift < row && llabs(lead) < p->run && hd_views_coincide(other, view) &&
        !memcmp(b->pattern.affine.strides, own->affine.strides, sizeof own->affine.strides)) {
      a->neighbour = b;
      a->lead = lead;
    }
  }
}

void hd_choose_fetches(const hd_phase_shaper *s, hd_phase_shape *p) {
  double largest = hd_touched_bytes(p, hd_largest_access(p));
  for (hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++) {
    bool is_result = p->map->reduction && a == p->accesses.items;
    a->is_packed = (!is_result || p->has_columns) && can_pack(s, p, a);
    a->is_shared = !(hd_address_axes(p, a) & hd_dimension_axes(&p->copies));
    if (a->pattern.writes) continue;
    uint32_t gather = a->pattern.term;
    a->is_uniform = !((gather == HD_NONE ? hd_address_axes(p, a) : p->term_axes[gather]) &
                      hd_dimension_axes(hd_run_dimension(p)));
    bool is_batched = !hd_is_local_access(p, a) && hd_touched_bytes(p, a) * 4 >= largest;
    a->fetch = is_batched ? HD_FETCH_BATCHED : HD_FETCH_AT_USE;
    if (is_batched && !a->is_packed && gather != HD_NONE && p->copies.extent == 1)
      find_neighbour(p, a);
  }
}

static uint32_t depth_of(const hd_phase_shape *p) {
  return p->map->reduction ? p->map->reduction->depth : 1;
}

static void limit_turns(const hd_phase_shaper *s, int64_t most, hd_phase_shape *p) {
  int64_t all = hd_all_turns(s, p), totals = p->run * p->copies.extent * hd_total_bytes(p);
  p->turns = 1;
  if (hd_tree_bytes(p, s->threads))
    most = HD_MIN(most, HD_MOST_TREE_BYTES / (int64_t)hd_tree_bytes(p, s->threads));
  most = HD_MAX(HD_MIN(most, BATCH_BYTES / totals), 1);
  p->turns = (uint32_t)hd_divide_up(all, hd_divide_up(all, most));
}

// Where there are several pieces their depth is a power of two, and so a whole number of batches.
void hd_choose_batch(const hd_phase_shaper *s, hd_phase_shape *p) {
  int64_t bytes = fetched_bytes(p, HD_FETCH_BATCHED) + fetched_bytes(p, HD_FETCH_AT_USE) / 2;
  int64_t room = s->is_one_wave ? BATCH_BYTES * 3 / 2 : BATCH_BYTES;
  int64_t most = HD_MAX(HD_MIN(room / HD_MAX(bytes, 4), most_runs(p)), 1), depth = depth_of(p);
  if (depth > most) most = hd_power_within(most, HD_MOST_DEPTH);
  p->steps = (uint32_t)hd_divide_up(depth, hd_divide_up(depth, most));
  limit_turns(s, p->steps < depth ? 1 : most / p->steps, p);
  // What a length that varies mostly leaves out is not worth its code.
  if (p->kept.items->length != HD_NONE || HD_LAST(p->kept).length != HD_NONE)
    p->turns = HD_MIN(p->turns, (uint32_t)HD_MAX(hd_all_turns(s, p) / 4, 1));
}

bool hd_are_same_threads(const hd_phase_shape *p, const hd_phase_access *a, const hd_phase_shape *q,
                         const hd_phase_access *b) {
  heddle_shape of_p = hd_map_shape_of(p->phase->task), of_q = hd_map_shape_of(q->phase->task);
  return !p->map->reduction && !q->map->reduction && !p->map->lengths && !q->map->lengths &&
         hd_shape_equal(&of_p, &of_q) && p->run == q->run &&
         p->phase->first_axis == q->phase->first_axis && p->phase->end_axis == q->phase->end_axis &&
         a->pattern.term == HD_NONE && b->pattern.term == HD_NONE &&
         p->uses[a->pattern.access].view.buffer == q->uses[b->pattern.access].view.buffer &&
         !memcmp(&a->pattern.affine, &b->pattern.affine, sizeof a->pattern.affine);
}

// ---- Ahead of the kernel in front

static bool is_constant(const hd_phase_shaper *s, const hd_phase_shape *p,
                        const hd_phase_access *a) {
  const hd_use *use = &p->uses[a->pattern.access];
  return !hd_is_local_access(p, a) &&
         s->program->buffers.items[use->view.buffer].role == HEDDLE_INPUT &&
         !s->is_written[use->address.allocation];
}

static bool needs_loads(const hd_phase_shaper *s, const hd_formula *formula, uint32_t term) {
  bool *is_needed = HD_NEW_ARRAY(s->arena, bool, formula->count), found = false;
  hd_mark_needed_terms(formula, term, is_needed);
  for (uint32_t id = 0; id < formula->count; id++)
    found |= is_needed[id] &&
             (formula->terms[id].kind == HD_TERM_LOAD || formula->terms[id].kind == HD_TERM_GATHER);
  return found;
}

static bool has_known_address(const hd_phase_shaper *s, const hd_phase_shape *p,
                              const hd_phase_access *a) {
  const hd_formula *formula = &p->map->formula;
  if (a->pattern.term == HD_NONE) return true;
  const uint32_t *args = formula->terms[a->pattern.term].args;
  return !needs_loads(s, formula, args[0]) && !needs_loads(s, formula, args[1]);
}

static bool is_written_before(const hd_phase_shaper *s, const hd_phase_shape *p, uint32_t buffer) {
  for (const hd_phase *earlier = s->kernel->phases.items; earlier < p->phase; earlier++)
    for (uint32_t a = 0; a <= earlier->task->map->stored_count; a++)
      if (earlier->task->accesses[a].view.buffer == buffer) return true;
  return false;
}

// A small operand is worth registers only for a few runs.
static bool may_hoist(const hd_phase_shaper *s, const hd_phase_shape *p, const hd_phase_access *a,
                      hd_fetch to) {
  int64_t runs = hd_all_turns(s, p) * depth_of(p);
  if (!(a->fetch == HD_FETCH_BATCHED || (a->fetch == HD_FETCH_AT_USE && runs <= 4)) ||
      hd_is_local_access(p, a) || !has_known_address(s, p, a))
    return false;
  return to == HD_FETCH_EARLY ? is_constant(s, p, a)
                              : !is_written_before(s, p, p->uses[a->pattern.access].view.buffer);
}

// The compiler then loads it once.
static bool is_hoisted_already(const hd_phase_shape *p, const hd_phase_access *a) {
  for (const hd_phase_shape *q = p - p->number; q < p; q++)
    for (const hd_phase_access *b = q->accesses.items; b < q->accesses.items + q->accesses.count;
         b++)
      if (b->fetch >= HD_FETCH_FIRST && hd_are_same_threads(p, a, q, b)) return true;
  return false;
}

// The phase becomes one batch, if that and the operands that can be hoisted fit in *room.
static void hoist(const hd_phase_shaper *s, hd_fetch to, int64_t *room, hd_phase_shape *p) {
  hd_phase_shape whole = *p;
  int64_t turns = hd_all_turns(s, p), runs = turns * depth_of(p), hoisted = 0, others = 0;
  for (const hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++)
    if (may_hoist(s, p, a, to))
      hoisted += is_hoisted_already(p, a) ? 1 : runs * register_bytes(p, a);
    else if (a->fetch == HD_FETCH_BATCHED)
      others += runs * register_bytes(p, a);
  limit_turns(s, turns, &whole);
  if (!hoisted || hoisted > *room || others > BATCH_BYTES || runs > most_runs(p) ||
      whole.turns < turns || p->map->lengths)
    return;
  *room -= hoisted;
  p->turns = whole.turns;
  p->steps = depth_of(p);
  for (hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++)
    if (may_hoist(s, p, a, to)) a->fetch = to;
}

static bool is_only_widened(const hd_formula *formula, uint32_t access) {
  for (const hd_term *t = formula->terms; t < formula->terms + formula->count; t++)
    for (uint32_t i = 0; i < hd_term_arity(t); i++) {
      const hd_term *arg = &formula->terms[t->args[i]];
      if (arg->kind == HD_TERM_LOAD && arg->id == access &&
          (t->kind != HD_TERM_CONVERT || t->type != HEDDLE_F32))
        return false;
    }
  return true;
}

// The registers that this takes also keep the next kernel's blocks off the SM.
static void widen(const hd_phase_shaper *s, int64_t *room, hd_phase_shape *p) {
  for (hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++) {
    int64_t bytes = hd_all_turns(s, p) * depth_of(p) * register_bytes(p, a);
    a->is_widened = a->fetch == HD_FETCH_EARLY && a->is_packed && a->pattern.term == HD_NONE &&
                    hd_type_is_half(a->type) && bytes <= *room &&
                    is_only_widened(&p->map->formula, a->pattern.access);
    if (a->is_widened) *room -= bytes;
  }
}

// Loaded where it is used, a product's vector would be many loads that wait for each other's
// registers. *room is in bytes of shared memory.
static void choose_staged(const hd_phase_shaper *s, int64_t *room, hd_phase_shape *p) {
  uint32_t row_axes = (1U << p->phase->end_axis) - (1U << p->phase->first_axis);
  for (hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++) {
    const hd_use *use = &p->uses[a->pattern.access];
    int64_t bytes = (int64_t)hd_round_up(hd_view_bytes(s->program, &use->view), HD_LOCAL_ALIGNMENT);
    if (a->fetch != HD_FETCH_AT_USE || hd_is_local_access(p, a) || a->pattern.term != HD_NONE ||
        bytes > *room || hd_all_turns(s, p) * depth_of(p) <= 4 || use->stored ||
        !hd_view_is_contiguous(s->program, &use->view) ||
        is_written_before(s, p, use->view.buffer) || hd_address_axes(p, a) & row_axes)
      continue;
    a->fetch = HD_FETCH_STAGED;
    *room -= bytes;
  }
}

// A temp is likely to be in the cache already.
static void choose_prefetches(const hd_phase_shaper *s, hd_phase_shape *p) {
  const hd_formula *formula = &p->map->formula;
  for (uint32_t axis = 0; p->map->lengths && axis < HEDDLE_MAX_RANK; axis++)
    if (p->map->lengths[axis] != HD_NONE && needs_loads(s, formula, p->map->lengths[axis])) return;
  for (hd_phase_access *a = p->accesses.items; a < p->accesses.items + p->accesses.count; a++) {
    a->is_prefetched =
        a->fetch == HD_FETCH_BATCHED && hd_touched_bytes(p, a) <= MOST_PREFETCHED_BYTES &&
        s->program->buffers.items[p->uses[a->pattern.access].view.buffer].role != HEDDLE_TEMP &&
        has_known_address(s, p, a);
  }
}

void hd_fetch_ahead(const hd_phase_shaper *s, hd_phase_shape *phases, hd_phase_shape *heaviest) {
  const hd_stitched *kernel = s->kernel;
  hd_phase_shape *end = phases + kernel->phases.count;
  int64_t room = s->is_one_wave ? EARLY_BYTES : 2 * BATCH_BYTES;
  int64_t shared_room = HD_MOST_LOCAL_BYTES;
  for (const hd_local *l = kernel->locals.items; l < kernel->locals.items + kernel->locals.count;
       l++)
    shared_room -=
        l->count * hd_type_size(s->program->buffers.items[l->buffer].type) + HD_LOCAL_ALIGNMENT;
  if (s->is_one_wave) hoist(s, HD_FETCH_EARLY, &room, heaviest);
  widen(s, &room, heaviest);
  for (hd_phase_shape *p = phases; p < end; p++)
    if (s->is_one_wave || p->phase->is_prologue) hoist(s, HD_FETCH_EARLY, &room, p);
  for (hd_phase_shape *p = phases; p < end; p++) {
    if (s->is_one_wave || !p->map->reduction) hoist(s, HD_FETCH_FIRST, &room, p);
    if (s->is_one_wave) choose_prefetches(s, p);
    if (s->is_one_wave) choose_staged(s, &shared_room, p);
  }
}
