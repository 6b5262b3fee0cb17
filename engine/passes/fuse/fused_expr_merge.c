// A merge copies only the terms that some store needs, and each distinct one once. So a value that
// reaches a consumer by two paths is worked out once, and a dropped store leaves nothing behind.
#include <string.h>

#include "engine/passes/fuse/fused_expr.h"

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

static window window_of_read(const hd_fused_expr_operand *store,
                             const hd_fused_expr_operand *read) {
  window w = whole_window(&(heddle_shape){0});
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    uint8_t in_buffer = store->axes[axis];
    if (in_buffer == HD_STILL) continue;
    const uint8_t *moved = memchr(read->axes, in_buffer, sizeof read->axes);
    w.first[axis] = read->view.box.lo[in_buffer] - store->view.box.lo[in_buffer];
    w.count[axis] = read->view.box.hi[in_buffer] - read->view.box.lo[in_buffer];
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

static hd_fused_expr_operand operand_in(const window *w, const hd_fused_expr_operand *old) {
  hd_fused_expr_operand seen = *old;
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

static hd_affine_access access_in(const window *w, const hd_affine_access *old) {
  hd_affine_access seen = {.start = old->start};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    seen.start += old->strides[axis] * w->first[axis];
    if (w->along[axis] != HD_STILL) seen.strides[w->along[axis]] = old->strides[axis];
  }
  return seen;
}

// ---- Merging

enum { SLOT_COUNT = 512 };
_Static_assert(SLOT_COUNT > 2 * HD_MOST_FUSED_EXPR_TERMS && HD_MOST_FUSED_EXPR_TERMS < UINT8_MAX,
               "a byte holds a term's number plus one, in a table that stays half empty");

typedef struct {
  const hd_fused_expr *producer;
  uint32_t read_stores;
  uint8_t slots[SLOT_COUNT];  // A hash table of the terms so far, each plus one.
  bool is_too_large;
  hd_fused_expr *out;
  hd_arena *arena;
} merger;

// A fused expression's terms, as seen through a window.
typedef struct {
  const hd_fused_expr *expr;
  window window;
  uint8_t copies[HD_MOST_FUSED_EXPR_TERMS];  // By term: the one in the result, plus one.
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
  m->is_too_large |= m->out->terms.count == HD_MOST_FUSED_EXPR_TERMS;
  if (m->is_too_large) return 0;
  HD_PUSH(m->arena, m->out->terms, *term);
  m->slots[slot] = (uint8_t)m->out->terms.count;
  return m->out->terms.count - 1;
}

static uint32_t add_read(merger *m, hd_fused_expr_operand read) {
  hd_fused_expr_operands *reads = &m->out->reads;
  for (uint32_t i = 0; i < reads->count; i++) {
    if (!hd_fused_expr_coincide(&reads->items[i], &read)) continue;
    reads->items[i].next_writer = HD_MIN(reads->items[i].next_writer, read.next_writer);
    return i;
  }
  HD_PUSH(m->arena, *reads, read);
  return reads->count - 1;
}

static uint32_t add_index(merger *m, hd_affine_access access) {
  for (uint32_t i = 0; i < m->out->indices.count; i++)
    if (memcmp(&m->out->indices.items[i], &access, sizeof access) == 0) return i;
  HD_PUSH(m->arena, m->out->indices, access);
  return m->out->indices.count - 1;
}

// The producer's store that a read of the consumer takes its values from, or NULL.
static const hd_fused_expr_operand *feeding(const merger *m, const hd_fused_expr_operand *read) {
  for (uint32_t i = 0; i < m->producer->stores.count; i++)
    if (m->read_stores >> i & 1 && hd_fused_expr_overlap(&m->producer->stores.items[i], read))
      return &m->producer->stores.items[i];
  return NULL;
}

static uint32_t copy_term(merger *m, source *from, uint32_t id);

static uint32_t make_copy(merger *m, source *from, const hd_term *old) {
  hd_term term = {.kind = old->kind, .type = old->type, .op = old->op, .id = old->id};
  if (old->kind == HD_TERM_LOAD) {
    const hd_fused_expr_operand *read = &from->expr->reads.items[old->id];
    const hd_fused_expr_operand *store = from->expr == m->producer ? NULL : feeding(m, read);
    if (store)
      return copy_term(m, &(source){.expr = m->producer, .window = window_of_read(store, read)},
                       store->term);
    term.id = add_read(m, operand_in(&from->window, read));
  }
  if (old->kind == HD_TERM_INDEX)
    term.id = add_index(m, access_in(&from->window, &from->expr->indices.items[old->id]));
  if (old->kind == HD_TERM_LITERAL || old->kind == HD_TERM_CONSTANT) term.value = old->value;
  for (uint32_t i = 0, count = hd_term_arity(old); i < count; i++)
    term.args[i] = copy_term(m, from, old->args[i]);
  return add_term(m, &term);
}

static uint32_t copy_term(merger *m, source *from, uint32_t id) {
  if (m->is_too_large) return 0;
  if (!from->copies[id])
    from->copies[id] = (uint8_t)(make_copy(m, from, &from->expr->terms.items[id]) + 1);
  return from->copies[id] - 1U;
}

static void add_store(merger *m, source *from, hd_fused_expr_operand store) {
  store.term = copy_term(m, from, store.term);
  HD_PUSH(m->arena, m->out->stores, store);
}

// Adds the producer's `kept` stores. False unless the consumer reads one of its results one to one.
static bool keep_stores(merger *m, const hd_fused_expr *consumer, uint32_t kept) {
  const hd_fused_expr *producer = m->producer;
  for (uint32_t r = 0; r < consumer->reads.count; r++) {
    const hd_fused_expr_operand *store = feeding(m, &consumer->reads.items[r]);
    if (!store) continue;
    source from = {.expr = producer, .window = window_of_read(store, &consumer->reads.items[r])};
    if (!is_one_to_one(&from.window, &producer->domain, &consumer->domain)) continue;
    for (uint32_t i = 0; i < producer->stores.count; i++)
      if (kept >> i & 1) add_store(m, &from, operand_in(&from.window, &producer->stores.items[i]));
    return true;
  }
  return false;
}

hd_fused_expr_outcome hd_fused_expr_merge(const hd_fused_expr *producer,
                                          const hd_fused_expr *consumer, hd_handover how,
                                          hd_arena *arena, hd_fused_expr *out) {
  merger m = {.producer = producer, .read_stores = how.read, .out = out, .arena = arena};
  source own = {.expr = consumer, .window = whole_window(&consumer->domain)};
  hd_fused_expr_reset(out, &consumer->domain, consumer->reduction);
  for (uint32_t i = 0; i < consumer->stores.count; i++)
    add_store(&m, &own, consumer->stores.items[i]);
  if (how.kept && !keep_stores(&m, consumer, how.kept)) return HD_FUSED_EXPR_MISFITS;
  uint32_t operand_count = out->reads.count + out->stores.count + out->indices.count;
  return m.is_too_large || operand_count > HD_MOST_FUSED_EXPR_OPERANDS ? HD_FUSED_EXPR_TOO_LARGE
                                                                       : HD_EXPR_MERGED;
}
