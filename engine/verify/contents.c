// Contents are a version, or a pair of contents for the two halves of a cell. Pairs are interned.
#include "engine/verify/contents.h"

static const hd_contents IS_PAIR = UINT32_C(1) << 31;

typedef struct {
  hd_contents half[2];
} pair;

struct hd_contents_store {
  hd_partition partition;
  hd_cover cover;
  hd_contents *left, *right;  // By cell: the two contents that are being worked on.
  HD_VEC(pair) pairs;
  uint32_t *slots;  // A hash table of pairs. There are millions, so it is leaner than hd_table.
  size_t slot_count;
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

static uint32_t *find_slot(const hd_contents_store *store, pair wanted) {
  uint64_t hash = ((uint64_t)wanted.half[0] << 32 | wanted.half[1]) * UINT64_C(0x9e3779b97f4a7c15);
  for (size_t i = (hash ^ hash >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;; i++) {
    uint32_t *slot = &store->slots[i & (store->slot_count - 1)];
    if (*slot == HD_NONE) return slot;
    const pair *known = &store->pairs.items[*slot];
    if (known->half[0] == wanted.half[0] && known->half[1] == wanted.half[1]) return slot;
  }
}

static hd_contents join(hd_contents_store *store, pair halves) {
  if (halves.half[0] == halves.half[1] && !(halves.half[0] & IS_PAIR)) return halves.half[0];
  if (2 * (size_t)store->pairs.count >= store->slot_count) {
    store->slot_count = store->slot_count ? 2 * store->slot_count : 64;
    store->slots = hd_new_ids(store->arena, store->slot_count);
    for (uint32_t i = 0; i < store->pairs.count; i++) *find_slot(store, store->pairs.items[i]) = i;
  }
  uint32_t *slot = find_slot(store, halves);
  if (*slot == HD_NONE) {
    *slot = store->pairs.count;
    HD_PUSH(store->arena, store->pairs, halves);
  }
  return *slot | IS_PAIR;
}

static void split(const hd_contents_store *store, hd_contents *by_cell, uint32_t cell) {
  hd_contents whole = by_cell[cell];
  for (uint32_t side = 0; side < 2; side++)
    by_cell[store->partition.cells.items[cell].halves + side] =
        whole & IS_PAIR ? store->pairs.items[whole & ~IS_PAIR].half[side] : whole;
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
    store->left[cover->above.items[i]] = join(store, (pair){{halves[0], halves[1]}});
  }
  return store->left[root];
}

bool hd_contents_agree(hd_contents_store *store, const hd_view *view, hd_contents a,
                       hd_contents b) {
  if (a == b || hd_box_is_empty(&view->box)) return true;
  unfold(store, view, a, b);
  for (uint32_t i = 0; i < store->cover.inside.count; i++)
    if (store->left[store->cover.inside.items[i]] != store->right[store->cover.inside.items[i]])
      return false;
  return true;
}
