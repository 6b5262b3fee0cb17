#include "engine/ir/region.h"

#include <inttypes.h>

#include "engine/base/text.h"

hd_box hd_box_of_shape(const heddle_shape *shape) {
  hd_box box = {.rank = shape->rank};
  for (uint32_t axis = 0; axis < shape->rank; axis++) box.hi[axis] = shape->extents[axis];
  return box;
}

uint64_t hd_box_volume(const hd_box *box) {
  if (hd_box_is_empty(box)) return 0;
  uint64_t volume = 1;
  for (uint32_t axis = 0; axis < box->rank; axis++)
    volume *= (uint64_t)(box->hi[axis] - box->lo[axis]);
  return volume;
}

bool hd_box_is_empty(const hd_box *box) {
  for (uint32_t axis = 0; axis < box->rank; axis++)
    if (box->lo[axis] >= box->hi[axis]) return true;
  return false;
}

bool hd_box_equal(const hd_box *a, const hd_box *b) {
  return hd_box_contains(a, b) && hd_box_contains(b, a);
}

bool hd_box_overlaps(const hd_box *a, const hd_box *b) {
  for (uint32_t axis = 0; axis < a->rank; axis++)
    if (HD_MAX(a->lo[axis], b->lo[axis]) >= HD_MIN(a->hi[axis], b->hi[axis])) return false;
  return true;
}

bool hd_box_contains(const hd_box *outer, const hd_box *inner) {
  for (uint32_t axis = 0; axis < outer->rank; axis++)
    if (inner->lo[axis] < outer->lo[axis] || inner->hi[axis] > outer->hi[axis]) return false;
  return true;
}

hd_box hd_box_meet(const hd_box *a, const hd_box *b) {
  hd_box both = *a;
  for (uint32_t axis = 0; axis < a->rank; axis++) {
    both.lo[axis] = HD_MAX(a->lo[axis], b->lo[axis]);
    both.hi[axis] = HD_MIN(a->hi[axis], b->hi[axis]);
  }
  return both;
}

hd_box hd_box_hull(const hd_box *a, const hd_box *b) {
  hd_box hull = *a;
  for (uint32_t axis = 0; axis < a->rank; axis++) {
    hull.lo[axis] = HD_MIN(a->lo[axis], b->lo[axis]);
    hull.hi[axis] = HD_MAX(a->hi[axis], b->hi[axis]);
  }
  return hull;
}

void hd_region_subtract(hd_region *region, const hd_box *box, hd_arena *arena) {
  for (uint32_t i = region->count; i-- > 0;) {
    if (!hd_box_overlaps(&region->items[i], box)) continue;
    hd_box rest = region->items[i];
    region->items[i] = region->items[--region->count];
    for (uint32_t axis = 0; axis < box->rank; axis++) {
      hd_box below = rest, above = rest;
      below.hi[axis] = rest.lo[axis] = HD_MAX(rest.lo[axis], box->lo[axis]);
      above.lo[axis] = rest.hi[axis] = HD_MIN(rest.hi[axis], box->hi[axis]);
      if (below.lo[axis] < below.hi[axis]) HD_PUSH(arena, *region, below);
      if (above.lo[axis] < above.hi[axis]) HD_PUSH(arena, *region, above);
    }
  }
}

const char *hd_box_format(const hd_box *box, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  for (uint32_t axis = 0; axis < box->rank; axis++)
    hd_text_printf(&text, "%s%" PRId64 ":%" PRId64 "%s", axis ? ", " : "[", box->lo[axis],
                   box->hi[axis], axis + 1 == box->rank ? "]" : "");
  return text.chars;
}

static int compare_other_axes(const hd_box *a, const hd_box *b, uint32_t skipped) {
  for (uint32_t axis = 0; axis < a->rank; axis++) {
    if (axis == skipped) continue;
    if (a->lo[axis] != b->lo[axis]) return HD_ORDER(a->lo[axis], b->lo[axis]);
    if (a->hi[axis] != b->hi[axis]) return HD_ORDER(a->hi[axis], b->hi[axis]);
  }
  return 0;
}

static int compare_along(const void *left, const void *right, void *context) {
  const hd_box *a = left, *b = right;
  uint32_t axis = *(const uint32_t *)context;
  int order = compare_other_axes(a, b, axis);
  return order ? order : HD_ORDER(a->lo[axis], b->lo[axis]);
}

static void merge_along(hd_region *region, uint32_t axis) {
  hd_sort_with(region->items, region->count, sizeof(hd_box), compare_along, &axis);
  hd_box *last = region->items;
  for (const hd_box *next = last + 1; next < region->items + region->count; next++) {
    if (last->hi[axis] == next->lo[axis] && !compare_other_axes(last, next, axis))
      last->hi[axis] = next->hi[axis];
    else
      *++last = *next;
  }
  region->count = (uint32_t)(last - region->items) + 1;
}

// Inner axes go first, since whole rows are what copies move fastest.
void hd_region_merge(hd_region *region) {
  for (uint32_t before = HD_NONE; region->count > 1 && region->count < before;) {
    before = region->count;
    for (uint32_t axis = region->items[0].rank; axis-- > 0;) merge_along(region, axis);
  }
}

static bool is_dropped(const hd_view *view, uint32_t axis) {
  return view->dropped_axes >> axis & 1;
}

heddle_shape hd_view_shape(const hd_view *view) {
  heddle_shape shape = {0};
  for (uint32_t axis = 0; axis < view->box.rank; axis++)
    if (!is_dropped(view, axis))
      shape.extents[shape.rank++] = view->box.hi[axis] - view->box.lo[axis];
  return shape;
}

uint32_t hd_view_axis(const hd_view *view, uint32_t axis) {
  uint32_t found = 0;
  while (is_dropped(view, found) || axis-- > 0) found++;
  return found;
}

hd_view hd_view_matching(const hd_view *view, const hd_view *other, const hd_box *part) {
  heddle_shape shape = hd_view_shape(view), other_shape = hd_view_shape(other);
  hd_view matching = *view;
  for (uint32_t back = 1; back <= HD_MIN(shape.rank, other_shape.rank); back++) {
    if (shape.extents[shape.rank - back] != other_shape.extents[other_shape.rank - back]) continue;
    uint32_t axis = hd_view_axis(view, shape.rank - back);
    uint32_t other_axis = hd_view_axis(other, other_shape.rank - back);
    int64_t shift = view->box.lo[axis] - other->box.lo[other_axis];
    matching.box.lo[axis] = part->lo[other_axis] + shift;
    matching.box.hi[axis] = part->hi[other_axis] + shift;
  }
  return matching;
}

bool hd_shape_equal(const heddle_shape *a, const heddle_shape *b) {
  if (a->rank != b->rank) return false;
  for (uint32_t axis = 0; axis < a->rank; axis++)
    if (a->extents[axis] != b->extents[axis]) return false;
  return true;
}

const char *hd_shape_format(const heddle_shape *shape, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "[");
  for (uint32_t axis = 0; axis < shape->rank; axis++)
    hd_text_printf(&text, "%s%" PRId64, axis ? ", " : "", shape->extents[axis]);
  hd_text_printf(&text, "]");
  return text.chars;
}

uint64_t hd_box_offset(const hd_box *outer, const hd_box *inner) {
  uint64_t offset = 0;
  for (uint32_t axis = 0; axis < outer->rank; axis++)
    offset = offset * (uint64_t)(outer->hi[axis] - outer->lo[axis]) +
             (uint64_t)(inner->lo[axis] - outer->lo[axis]);
  return offset;
}
