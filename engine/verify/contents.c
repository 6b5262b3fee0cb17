// Contents are a version, or a pair of contents for the two halves of a cell. Two pairs that have
// been found equal are linked, so each pair is looked into about once.
#include "engine/verify/contents.h"

static const hd_contents IS_PAIR = UINT32_C(1) << 31;

typedef struct {
  hd_contents half[2];
  hd_contents same_as;  // Itself, or an earlier pair.
} pair;

struct hd_contents_store {
  hd_partition partition;
  hd_cover cover;
  hd_contents *left, *right;  // By cell: the two contents that are being worked on.
  HD_VEC(pair) pairs;
  hd_arena *arena;
};

hd_contents_store *hd_contents_create(const hd_space_boxes *boxes, uint32_t buffer_count,
                                      hd_arena *arena) {
  hd_contents_store *store = HD_NEW(arena, hd_contents_store);
  store->partition = hd_partition_build(boxes, buffer_count, arena);
  store->left = HD_NEW_ARRAY(arena, hd_contents, store->partition.cells.count);
  store->right = HD_NEW_ARRAY(arena, hd_contents, store->partition.cells.count);
  store->arena = arena;
  return store;
}

static hd_contents join(hd_contents_store *store, hd_contents lower, hd_contents upper) {
  if (lower == upper && !(lower & IS_PAIR)) return lower;
  hd_contents id = store->pairs.count | IS_PAIR;
  HD_PUSH(store->arena, store->pairs, (pair){{lower, upper}, id});
  return id;
}

static pair *pair_of(const hd_contents_store *store, hd_contents id) {
  return &store->pairs.items[id & ~IS_PAIR];
}

static hd_contents earliest_same(const hd_contents_store *store, hd_contents id) {
  while (id & IS_PAIR && pair_of(store, id)->same_as != id)
    id = pair_of(store, id)->same_as = pair_of(store, pair_of(store, id)->same_as)->same_as;
  return id;
}

static bool are_equal(const hd_contents_store *store, hd_contents a, hd_contents b) {
  a = earliest_same(store, a);
  b = earliest_same(store, b);
  if (a == b || !(a & b & IS_PAIR)) return a == b;
  for (uint32_t side = 0; side < 2; side++)
    if (!are_equal(store, pair_of(store, a)->half[side], pair_of(store, b)->half[side]))
      return false;
  pair_of(store, HD_MAX(a, b))->same_as = HD_MIN(a, b);
  return true;
}

static hd_contents half(const hd_contents_store *store, hd_contents whole, uint32_t side) {
  return whole & IS_PAIR ? pair_of(store, whole)->half[side] : whole;
}

hd_contents hd_contents_meet(hd_contents_store *store, hd_contents a, hd_contents b,
                             hd_contents otherwise) {
  if (earliest_same(store, a) == earliest_same(store, b)) return a;
  if (a == otherwise || b == otherwise || !((a | b) & IS_PAIR)) return otherwise;
  hd_contents lower = hd_contents_meet(store, half(store, a, 0), half(store, b, 0), otherwise);
  return join(store, lower,
              hd_contents_meet(store, half(store, a, 1), half(store, b, 1), otherwise));
}

static void split(const hd_contents_store *store, hd_contents *by_cell, uint32_t cell) {
  hd_contents whole = by_cell[cell];
  for (uint32_t side = 0; side < 2; side++)
    by_cell[store->partition.cells.items[cell].halves + side] = half(store, whole, side);
}

// Spreads both contents down to the cells inside the view. Returns the root.
static uint32_t unfold(hd_contents_store *store, const hd_view *view, hd_contents a,
                       hd_contents b) {
  uint32_t root = store->partition.roots[view->buffer].cell;
  hd_partition_cover(&store->partition, view->buffer, &view->box, store->arena, &store->cover);
  store->left[root] = a;
  store->right[root] = b;
  for (uint32_t i = 0; i < store->cover.above.count; i++) {
    split(store, store->left, store->cover.above.items[i]);
    split(store, store->right, store->cover.above.items[i]);
  }
  return root;
}

hd_contents hd_contents_copy(hd_contents_store *store, const hd_view *view, hd_contents into,
                             hd_contents from) {
  if (hd_box_is_empty(&view->box)) return into;
  uint32_t root = unfold(store, view, into, from);
  const hd_cover *cover = &store->cover;
  for (uint32_t i = 0; i < cover->inside.count; i++)
    store->left[cover->inside.items[i]] = store->right[cover->inside.items[i]];
  for (uint32_t i = cover->above.count; i-- > 0;) {
    const hd_contents *halves =
        &store->left[store->partition.cells.items[cover->above.items[i]].halves];
    store->left[cover->above.items[i]] = join(store, halves[0], halves[1]);
  }
  return store->left[root];
}

bool hd_contents_agree(hd_contents_store *store, const hd_view *view, hd_contents a,
                       hd_contents b) {
  if (a == b || hd_box_is_empty(&view->box)) return true;
  unfold(store, view, a, b);
  for (uint32_t i = 0; i < store->cover.inside.count; i++)
    if (!are_equal(store, store->left[store->cover.inside.items[i]],
                   store->right[store->cover.inside.items[i]]))
      return false;
  return true;
}

static bool are_equal_but_for(const hd_contents_store *store, hd_contents a, hd_contents b,
                              hd_contents any) {
  if (b == any || are_equal(store, a, b)) return true;
  return b & IS_PAIR && are_equal_but_for(store, half(store, a, 0), half(store, b, 0), any) &&
         are_equal_but_for(store, half(store, a, 1), half(store, b, 1), any);
}

bool hd_contents_agree_but_for(hd_contents_store *store, const hd_view *view, hd_contents a,
                               hd_contents b, hd_contents any) {
  if (hd_box_is_empty(&view->box)) return true;
  unfold(store, view, a, b);
  for (uint32_t i = 0; i < store->cover.inside.count; i++)
    if (!are_equal_but_for(store, store->left[store->cover.inside.items[i]],
                           store->right[store->cover.inside.items[i]], any))
      return false;
  return true;
}
