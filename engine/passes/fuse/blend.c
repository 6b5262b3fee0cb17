// A merge copies only the terms that some store needs, and each distinct one once. So a value that
// reaches a consumer by two paths is worked out once, and a dropped store leaves nothing behind.
#include "engine/passes/fuse/blend.h"

#include <string.h>

#include "engine/ir/walk.h"

static int64_t extent(const hd_box *box, uint32_t axis) { return box->hi[axis] - box->lo[axis]; }

static void empty(hd_blend *blend, const heddle_shape *domain, const hd_reduction *reduction) {
  blend->domain = *domain;
  blend->reduction = reduction;
  blend->terms.count = blend->reads.count = blend->stores.count = blend->indices.count = 0;
}

bool hd_operands_coincide(const hd_operand *a, const hd_operand *b) {
  return a->view.buffer == b->view.buffer && hd_box_equal(&a->view.box, &b->view.box) &&
         memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

bool hd_operands_overlap(const hd_operand *a, const hd_operand *b) {
  return a->view.buffer == b->view.buffer && hd_box_overlaps(&a->view.box, &b->view.box);
}

// ---- From a task

static uint32_t count_terms(const hd_formula *formula, hd_term_kind kind) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < formula->count; i++) count += formula->terms[i].kind == kind;
  return count;
}

bool hd_blend_holds(const hd_task *task) {
  if (!task->map) return task->kind == HD_TASK_COPY;
  const hd_formula *formula = &task->map->formula;
  return formula->count <= HD_MOST_BLEND_TERMS &&
         task->access_count + count_terms(formula, HD_TERM_INDEX) <= HD_MOST_BLEND_OPERANDS;
}

static hd_operand broadcast(const hd_view *view, uint32_t rank, const uint32_t *source_axes,
                            uint32_t next_writer) {
  hd_operand operand = {.view = *view, .next_writer = next_writer};
  memset(operand.axes, HD_STILL, sizeof operand.axes);
  heddle_shape shape = hd_view_shape(view);
  for (uint32_t axis = 0; axis < rank; axis++) {
    uint32_t back = rank - (source_axes ? source_axes[axis] : axis);
    if (back <= shape.rank && shape.extents[shape.rank - back] > 1)
      operand.axes[axis] = (uint8_t)hd_view_axis(view, shape.rank - back);
  }
  return operand;
}

// A compiler may work out a function of a literal more exactly than a GPU does. So a value that is
// made of literals alone reaches its readers as an argument.
static void add_terms(const hd_task *task, uint32_t id, const hd_view *domain, hd_arena *arena,
                      hd_blend *out) {
  const hd_formula *formula = &task->map->formula;
  bool is_uniform = !out->reads.count && !count_terms(formula, HD_TERM_INDEX);
  for (uint32_t i = 0; i < formula->count; i++) {
    hd_term term = formula->terms[i];
    if (term.kind == HD_TERM_LITERAL && is_uniform) term.kind = HD_TERM_CONSTANT;
    if (term.kind == HD_TERM_CONSTANT) term.id = id * HD_MOST_BLEND_TERMS + i;
    if (term.kind == HD_TERM_LOAD) term.id--;
    if (term.kind == HD_TERM_INDEX) {
      HD_PUSH(arena, out->indices, hd_index_track(&task->map->unsplit, domain, term.id));
      term.id = out->indices.count - 1;
    }
    HD_PUSH(arena, out->terms, term);
  }
}

void hd_blend_of_task(const hd_program *program, uint32_t id, const uint32_t *next_writers,
                      hd_arena *arena, hd_blend *out) {
  const hd_task *task = &program->tasks.items[id];
  const hd_view *target = &task->accesses[0].view;
  const hd_reduction *reduction = task->map ? task->map->reduction : NULL;
  hd_view domain = reduction ? (hd_view){.box = reduction->domain} : *target;
  heddle_shape shape = hd_view_shape(&domain);
  empty(out, &shape, reduction);
  for (uint32_t a = 1; a < task->access_count; a++)
    HD_PUSH(arena, out->reads,
            broadcast(&task->accesses[a].view, shape.rank,
                      task->map ? task->map->source_axes : NULL, next_writers[a]));
  if (task->map)
    add_terms(task, id, &domain, arena, out);
  else
    HD_PUSH(arena, out->terms,
            (hd_term){.kind = HD_TERM_LOAD, .type = hd_view_type(program, target)});
  hd_operand store = broadcast(target, shape.rank, NULL, next_writers[0]);
  store.term = out->terms.count - 1;
  store.task = id;
  HD_PUSH(arena, out->stores, store);
}

// ---- Windows

// The part of one domain that another goes over. All is by axis of the first.
typedef struct {
  int64_t first[HEDDLE_MAX_RANK], count[HEDDLE_MAX_RANK];
  uint8_t along[HEDDLE_MAX_RANK];  // The axis of the second, or HD_STILL.
} window;

static window whole_window(const heddle_shape *domain) {
  window w = {.first = {0}};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    w.count[axis] = axis < domain->rank ? domain->extents[axis] : 1;
    w.along[axis] = w.count[axis] > 1 ? (uint8_t)axis : HD_STILL;
  }
  return w;
}

static window window_of_read(const hd_operand *store, const hd_operand *read) {
  window w = whole_window(&(heddle_shape){0});
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    uint8_t in_buffer = store->axes[axis];
    if (in_buffer == HD_STILL) continue;
    const uint8_t *moved = memchr(read->axes, in_buffer, sizeof read->axes);
    w.first[axis] = read->view.box.lo[in_buffer] - store->view.box.lo[in_buffer];
    w.count[axis] = extent(&read->view.box, in_buffer);
    if (moved) w.along[axis] = (uint8_t)(moved - read->axes);
  }
  return w;
}

// Whether it matches the elements of the two domains one to one, and in order.
static bool is_one_to_one(const window *w, const heddle_shape *from, const heddle_shape *to) {
  uint32_t next = 0;
  for (uint32_t axis = 0; axis < from->rank; axis++) {
    if (from->extents[axis] == 1) continue;
    while (next < to->rank && to->extents[next] == 1) next++;
    if (w->count[axis] != from->extents[axis] || w->along[axis] != next++) return false;
  }
  while (next < to->rank && to->extents[next] == 1) next++;
  return next == to->rank;
}

static hd_operand operand_in(const window *w, const hd_operand *old) {
  hd_operand seen = *old;
  memset(seen.axes, HD_STILL, sizeof seen.axes);
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    uint8_t in_buffer = old->axes[axis];
    if (in_buffer == HD_STILL) continue;
    seen.view.box.lo[in_buffer] += w->first[axis];
    seen.view.box.hi[in_buffer] = seen.view.box.lo[in_buffer] + w->count[axis];
    if (w->along[axis] != HD_STILL) seen.axes[w->along[axis]] = in_buffer;
  }
  return seen;
}

static hd_track track_in(const window *w, const hd_track *old) {
  hd_track seen = {.start = old->start};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    seen.start += old->strides[axis] * w->first[axis];
    if (w->along[axis] != HD_STILL) seen.strides[w->along[axis]] = old->strides[axis];
  }
  return seen;
}

// ---- Merging

enum { SLOT_COUNT = 512 };
_Static_assert(SLOT_COUNT > 2 * HD_MOST_BLEND_TERMS && HD_MOST_BLEND_TERMS < UINT8_MAX,
               "a byte holds a term's number plus one, in a table that stays half empty");

typedef struct {
  const hd_blend *producer;
  uint32_t read_stores;
  uint8_t slots[SLOT_COUNT];  // A hash table of the terms so far, each plus one.
  bool is_too_large;
  hd_blend *out;
  hd_arena *arena;
} merger;

// A blend's terms, as seen through a window.
typedef struct {
  const hd_blend *blend;
  window window;
  uint8_t copies[HD_MOST_BLEND_TERMS];  // By term: the one in the result, plus one.
} source;

static bool are_same(const hd_term *a, const hd_term *b) {
  return a->kind == b->kind && a->type == b->type && a->op == b->op && a->id == b->id &&
         memcmp(a->args, b->args, sizeof a->args) == 0 &&
         memcmp(a->value.words, b->value.words, sizeof a->value.words) == 0;
}

static uint32_t add_term(merger *m, const hd_term *term) {
  uint64_t hash = term->value.words[0] + term->id + ((uint64_t)term->op << 8) +
                  ((uint64_t)term->kind << 16) + ((uint64_t)term->args[0] << 24) +
                  ((uint64_t)term->args[1] << 32) + ((uint64_t)term->type << 40);
  uint64_t slot = (hash * UINT64_C(0x9e3779b97f4a7c15) >> 48) % SLOT_COUNT;
  for (; m->slots[slot]; slot = (slot + 1) % SLOT_COUNT)
    if (are_same(&m->out->terms.items[m->slots[slot] - 1], term)) return m->slots[slot] - 1U;
  m->is_too_large |= m->out->terms.count == HD_MOST_BLEND_TERMS;
  if (m->is_too_large) return 0;
  HD_PUSH(m->arena, m->out->terms, *term);
  m->slots[slot] = (uint8_t)m->out->terms.count;
  return m->out->terms.count - 1;
}

static uint32_t add_read(merger *m, hd_operand read) {
  hd_blend_operands *reads = &m->out->reads;
  for (uint32_t i = 0; i < reads->count; i++) {
    if (!hd_operands_coincide(&reads->items[i], &read)) continue;
    reads->items[i].next_writer = HD_MIN(reads->items[i].next_writer, read.next_writer);
    return i;
  }
  HD_PUSH(m->arena, *reads, read);
  return reads->count - 1;
}

static uint32_t add_index(merger *m, hd_track track) {
  for (uint32_t i = 0; i < m->out->indices.count; i++)
    if (memcmp(&m->out->indices.items[i], &track, sizeof track) == 0) return i;
  HD_PUSH(m->arena, m->out->indices, track);
  return m->out->indices.count - 1;
}

// The producer's store that a read of the consumer takes its values from, or NULL.
static const hd_operand *feeding(const merger *m, const hd_operand *read) {
  for (uint32_t i = 0; i < m->producer->stores.count; i++)
    if (m->read_stores >> i & 1 && hd_operands_overlap(&m->producer->stores.items[i], read))
      return &m->producer->stores.items[i];
  return NULL;
}

static uint32_t copy_term(merger *m, source *from, uint32_t id);

static uint32_t make_copy(merger *m, source *from, const hd_term *old) {
  hd_term term = {.kind = old->kind, .type = old->type, .op = old->op, .id = old->id};
  if (old->kind == HD_TERM_LOAD) {
    const hd_operand *read = &from->blend->reads.items[old->id];
    const hd_operand *store = from->blend == m->producer ? NULL : feeding(m, read);
    if (store)
      return copy_term(m, &(source){.blend = m->producer, .window = window_of_read(store, read)},
                       store->term);
    term.id = add_read(m, operand_in(&from->window, read));
  }
  if (old->kind == HD_TERM_INDEX)
    term.id = add_index(m, track_in(&from->window, &from->blend->indices.items[old->id]));
  if (old->kind == HD_TERM_LITERAL || old->kind == HD_TERM_CONSTANT) term.value = old->value;
  for (uint32_t i = 0, count = hd_term_arity(old); i < count; i++)
    term.args[i] = copy_term(m, from, old->args[i]);
  return add_term(m, &term);
}

static uint32_t copy_term(merger *m, source *from, uint32_t id) {
  if (m->is_too_large) return 0;
  if (!from->copies[id])
    from->copies[id] = (uint8_t)(make_copy(m, from, &from->blend->terms.items[id]) + 1);
  return from->copies[id] - 1U;
}

static void add_store(merger *m, source *from, hd_operand store) {
  store.term = copy_term(m, from, store.term);
  HD_PUSH(m->arena, m->out->stores, store);
}

static bool keep_stores(merger *m, const hd_blend *consumer, uint32_t kept) {
  const hd_blend *producer = m->producer;
  for (uint32_t r = 0; r < consumer->reads.count; r++) {
    const hd_operand *store = feeding(m, &consumer->reads.items[r]);
    if (!store) continue;
    source from = {.blend = producer, .window = window_of_read(store, &consumer->reads.items[r])};
    if (!is_one_to_one(&from.window, &producer->domain, &consumer->domain)) continue;
    for (uint32_t i = 0; i < producer->stores.count; i++)
      if (kept >> i & 1) add_store(m, &from, operand_in(&from.window, &producer->stores.items[i]));
    return true;
  }
  return false;
}

hd_blend_outcome hd_blend_merge(const hd_blend *producer, const hd_blend *consumer, hd_handover how,
                                hd_arena *arena, hd_blend *out) {
  merger m = {.producer = producer, .read_stores = how.read, .out = out, .arena = arena};
  source own = {.blend = consumer, .window = whole_window(&consumer->domain)};
  empty(out, &consumer->domain, consumer->reduction);
  for (uint32_t i = 0; i < consumer->stores.count; i++)
    add_store(&m, &own, consumer->stores.items[i]);
  if (how.kept && !keep_stores(&m, consumer, how.kept)) return HD_BLEND_MISFITS;
  uint32_t operand_count = out->reads.count + out->stores.count + out->indices.count;
  return m.is_too_large || operand_count > HD_MOST_BLEND_OPERANDS ? HD_BLEND_TOO_LARGE : HD_BLENDED;
}

// ---- To a task

static hd_track track_of(const hd_program *program, const hd_operand *operand) {
  const heddle_shape *shape = &program->buffers.items[operand->view.buffer].shape;
  hd_track track = {0};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    if (operand->axes[axis] == HD_STILL) continue;
    track.strides[axis] = 1;
    for (uint32_t inner = operand->axes[axis] + 1U; inner < shape->rank; inner++)
      track.strides[axis] *= shape->extents[inner];
  }
  return track;
}

// The first target's value comes last, so it is repeated where other targets' terms follow it.
static hd_formula make_formula(const hd_blend *blend, hd_arena *arena, hd_track *index_tracks) {
  uint32_t count = blend->terms.count, result = blend->stores.items[0].term;
  uint32_t total = count + (result != count - 1);
  hd_term *terms = HD_NEW_ARRAY(arena, hd_term, total);
  for (uint32_t i = 0; i < total; i++) {
    hd_term *term = &terms[i];
    *term = blend->terms.items[i < count ? i : result];
    if (term->kind == HD_TERM_LOAD) term->id += blend->stores.count;
    if (term->kind == HD_TERM_INDEX) *index_tracks++ = blend->indices.items[term->id];
  }
  return (hd_formula){terms, total};
}

void hd_blend_to_task(const hd_program *program, const hd_blend *blend, hd_arena *arena,
                      hd_task *task) {
  uint32_t store_count = blend->stores.count, count = store_count + blend->reads.count;
  hd_access *accesses = HD_NEW_ARRAY(arena, hd_access, count);
  hd_track *tracks = HD_NEW_ARRAY(arena, hd_track, count + blend->indices.count + 1);
  uint32_t *stored = HD_NEW_ARRAY(arena, uint32_t, store_count - 1);
  for (uint32_t a = 0; a < count; a++) {
    const hd_operand *operand =
        a < store_count ? &blend->stores.items[a] : &blend->reads.items[a - store_count];
    accesses[a] = (hd_access){operand->view, a < store_count ? HD_WRITE : HD_READ};
    tracks[a] = track_of(program, operand);
    if (a > 0 && a < store_count) stored[a - 1] = operand->term;
  }
  hd_map map = {.formula = make_formula(blend, arena, tracks + count),
                .reduction = blend->reduction,
                .tracks = tracks,
                .stored = stored,
                .stored_count = store_count - 1};
  if (task->kind == HD_TASK_COPY) task->kind = HD_TASK_MAP;
  task->map = HD_COPY_ARRAY(arena, hd_map, &map, 1);
  task->accesses = accesses;
  task->access_count = count;
}
