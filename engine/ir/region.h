// Boxes of elements, and views. A region is a list of boxes that do not overlap.
#ifndef HD_IR_REGION_H
#define HD_IR_REGION_H

#include "engine/base/arena.h"

// The elements with lo[axis] <= index < hi[axis] on every axis. Rank 0 is one element.
typedef struct {
  uint32_t rank;
  int64_t lo[HEDDLE_MAX_RANK], hi[HEDDLE_MAX_RANK];
} hd_box;

typedef HD_VEC(hd_box) hd_region;

hd_box hd_box_of_shape(const heddle_shape *shape);
uint64_t hd_box_volume(const hd_box *box);
bool hd_box_is_empty(const hd_box *box);
bool hd_box_equal(const hd_box *a, const hd_box *b);
bool hd_box_overlaps(const hd_box *a, const hd_box *b);
bool hd_box_contains(const hd_box *outer, const hd_box *inner);
// What both have, which may be empty; and the least box that holds both.
hd_box hd_box_meet(const hd_box *a, const hd_box *b);
hd_box hd_box_hull(const hd_box *a, const hd_box *b);

// How many of the elements of `outer` come before the first of `inner`.
uint64_t hd_box_offset(const hd_box *outer, const hd_box *inner);

// Its rows: the range on the first axis, or 0 to 1 at rank 0.
static inline int64_t hd_box_first_row(const hd_box *box) { return box->rank ? box->lo[0] : 0; }
static inline int64_t hd_box_end_row(const hd_box *box) { return box->rank ? box->hi[0] : 1; }

// "[2:4, 0:8]", or "" at rank 0.
const char *hd_box_format(const hd_box *box, hd_arena *arena);

void hd_region_subtract(hd_region *region, const hd_box *box, hd_arena *arena);
// Joins boxes that together make a box. Changes their order.
void hd_region_merge(hd_region *region);

// A box of a buffer. An axis that was indexed rather than sliced is not part of its shape.
typedef struct {
  uint32_t buffer;
  uint32_t dropped_axes;  // A bit for each.
  hd_box box;
} hd_view;

static inline bool hd_views_overlap(const hd_view *a, const hd_view *b) {
  return a->buffer == b->buffer && hd_box_overlaps(&a->box, &b->box);
}

static inline bool hd_views_coincide(const hd_view *a, const hd_view *b) {
  return a->buffer == b->buffer && hd_box_equal(&a->box, &b->box);
}

heddle_shape hd_view_shape(const hd_view *view);
// The buffer's axis that is axis `axis` of the view's shape.
uint32_t hd_view_axis(const hd_view *view, uint32_t axis);

// The part of `view` that lines up with `part` of `other`, where `view` has the shape of `other`
// or broadcasts to it.
hd_view hd_view_matching(const hd_view *view, const hd_view *other, const hd_box *part);

bool hd_shape_equal(const heddle_shape *a, const heddle_shape *b);
// "[4, 8]", or "[]" at rank 0.
const char *hd_shape_format(const heddle_shape *shape, hd_arena *arena);

#endif
