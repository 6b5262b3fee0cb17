// Each function is O(rank²) at most, and O(shifts).
#include "engine/passes/expand/tensor.h"

#include <stdlib.h>

#include "engine/passes/expand/views.h"

static bool is_empty(const heddle_shape *shape) {
  hd_box box = hd_box_of_shape(shape);
  return hd_box_is_empty(&box);
}

hd_tensor hd_tensor_of(const hd_program *program, const hd_view *view) {
  const hd_box *whole = &program->buffers.items[view->buffer].whole;
  hd_tensor t = {.size.shape = hd_view_shape(view), .is_plain = true, .view = *view};
  int64_t pitch = 1;
  for (uint32_t axis = whole->rank, own = t.size.shape.rank; axis-- > 0; pitch *= whole->hi[axis]) {
    t.start += view->box.lo[axis] * pitch;
    if (!(view->dropped_axes >> axis & 1)) t.strides[--own] = pitch;
  }
  return t;
}

// ---- Changes

static void slice_wrap(hd_tensor *t, uint32_t axis, int64_t first, int64_t count, int64_t step) {
  hd_wrap *wrap = &t->wraps[axis];
  bool starts_past = first >= wrap->at;
  if (starts_past) t->start += wrap->by;
  int64_t at = starts_past == (step > 0) ? count
               : starts_past             ? (first - wrap->at) / -step + 1
                                         : hd_divide_up(wrap->at - first, step);
  *wrap = at < count ? (hd_wrap){at, starts_past ? -wrap->by : wrap->by} : (hd_wrap){0};
}

void hd_tensor_slice(hd_tensor *t, uint32_t axis, int64_t first, int64_t count, int64_t step) {
  if (count <= 1) step = 1;
  t->is_plain &= step == 1;
  if (t->is_plain) t->view = hd_view_cut(&t->view, axis, first, first + count);
  if (t->wraps[axis].by) slice_wrap(t, axis, first, count, step);
  t->start += first * t->strides[axis];
  t->strides[axis] *= step;
  t->size.shape.extents[axis] = count;
}

static void move_axis(hd_tensor *to, uint32_t axis, const hd_tensor *from, uint32_t source) {
  to->size.shape.extents[axis] = from->size.shape.extents[source];
  to->size.lengths[axis] = from->size.lengths[source];
  to->strides[axis] = from->strides[source];
  to->wraps[axis] = from->wraps[source];
}

void hd_tensor_drop_axis(hd_tensor *t, uint32_t axis) {
  if (t->is_plain) t->view.dropped_axes |= 1U << hd_view_axis(&t->view, axis);
  for (t->size.shape.rank--; axis < t->size.shape.rank; axis++) move_axis(t, axis, t, axis + 1);
  move_axis(t, axis, &(hd_tensor){0}, 0);
}

void hd_tensor_add_axis(hd_tensor *t, uint32_t axis) {
  for (uint32_t i = t->size.shape.rank++; i > axis; i--) move_axis(t, i, t, i - 1);
  move_axis(t, axis, &(hd_tensor){.size.shape.extents = {1}}, 0);
  t->is_plain = false;
}

void hd_tensor_transpose(hd_tensor *t, const uint32_t *order) {
  const hd_tensor old = *t;
  for (uint32_t axis = 0; axis < old.size.shape.rank; axis++) {
    move_axis(t, axis, &old, order[axis]);
    t->is_plain &= order[axis] == axis;
  }
}

// From the last axis on, each new one takes its elements from a run of old ones that are evenly
// spaced.
bool hd_tensor_reshape(hd_tensor *t, const heddle_shape *shape) {
  if (hd_shape_equal(shape, &t->size.shape)) return true;
  if (hd_tensor_wraps(t)) return false;
  const hd_tensor old = *t;
  uint32_t source = old.size.shape.rank;
  int64_t stride = 1, left = 1;
  t->size = (hd_extents){.shape = *shape};
  t->is_plain = false;
  for (uint32_t axis = shape->rank; axis-- > 0 && !is_empty(shape);) {
    int64_t extent = shape->extents[axis];
    while (left % extent) {
      if (old.size.shape.extents[--source] == 1) continue;
      if (left == 1) stride = old.strides[source];
      if (old.strides[source] != stride * left) return false;
      left *= old.size.shape.extents[source];
    }
    t->strides[axis] = stride;
    stride *= extent;
    left /= extent;
  }
  return true;
}

bool hd_tensor_roll(hd_tensor *t, uint32_t axis, int64_t shift) {
  hd_wrap *wrap = &t->wraps[axis];
  int64_t extent = t->size.shape.extents[axis], stride = t->strides[axis];
  if (extent <= 1 || shift % extent == 0) return true;
  if (wrap->by && wrap->by != -extent * stride) return false;
  if (wrap->by) t->start -= (extent - wrap->at) * stride;
  int64_t at = (wrap->at + shift % extent + extent) % extent;
  *wrap = (hd_wrap){at, at ? -extent * stride : 0};
  if (at) t->start += (extent - at) * stride;
  t->is_plain = false;
  return true;
}

// ---- Questions

bool hd_extents_vary(const hd_extents *size) {
  for (uint32_t axis = 0; axis < size->shape.rank; axis++)
    if (size->lengths[axis]) return true;
  return false;
}

bool hd_tensor_wraps(const hd_tensor *t) {
  for (uint32_t axis = 0; axis < t->size.shape.rank; axis++)
    if (t->wraps[axis].by) return true;
  return false;
}

bool hd_tensor_is_fixed(const hd_tensor *t) {
  for (const hd_shift *shift = t->shifts; shift; shift = shift->next)
    if (shift->stride) return false;
  return !hd_tensor_wraps(t);
}

bool hd_tensor_is_contiguous(const hd_tensor *t) {
  const heddle_shape *shape = &t->size.shape;
  int64_t pitch = 1;
  for (uint32_t axis = shape->rank; axis-- > 0; pitch *= shape->extents[axis])
    if (shape->extents[axis] > 1 && t->strides[axis] != pitch) return is_empty(shape);
  return true;
}

// The offsets that one axis or one shift adds are multiples of `unit`, from `least` to `most`.
typedef struct {
  int64_t unit, least, most;
} reach;

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : llabs(a); }
static int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static reach reach_of(int64_t stride, int64_t count, hd_wrap wrap) {
  int64_t last = (count - 1) * stride + wrap.by;
  int64_t before = wrap.by ? (wrap.at - 1) * stride : 0, after = wrap.at * stride + wrap.by;
  return (reach){gcd(stride, wrap.by), HD_MIN(HD_MIN(0, last), HD_MIN(before, after)),
                 HD_MAX(HD_MAX(0, last), HD_MAX(before, after))};
}

// Calls `visit` for each that moves.
static void visit_reaches(const hd_tensor *t, void (*visit)(void *, reach), void *context) {
  for (uint32_t axis = 0; axis < t->size.shape.rank; axis++)
    if (t->size.shape.extents[axis] > 1 && t->strides[axis])
      visit(context, reach_of(t->strides[axis], t->size.shape.extents[axis], t->wraps[axis]));
  for (const hd_shift *s = t->shifts; s; s = s->next)
    if (s->most > s->least && s->stride)
      visit(context, reach_of(s->stride, s->most - s->least + 1, (hd_wrap){0}));
}

// By axis of a buffer. Both ends count, and may be outside the axis until they are carried.
typedef struct {
  int64_t pitches[HEDDLE_MAX_RANK], least[HEDDLE_MAX_RANK], most[HEDDLE_MAX_RANK];
} coordinates;

static void widen_coordinates(void *context, reach r) {
  coordinates *c = context;
  uint32_t axis = 0;
  while (r.unit % c->pitches[axis]) axis++;
  c->least[axis] += r.least / c->pitches[axis];
  c->most[axis] += r.most / c->pitches[axis];
}

hd_view hd_tensor_hull(const hd_program *program, const hd_tensor *t) {
  if (t->is_plain) return t->view;
  const hd_box *whole = &program->buffers.items[t->view.buffer].whole;
  hd_view hull = {.buffer = t->view.buffer, .box.rank = whole->rank};
  if (is_empty(&t->size.shape) || hd_box_is_empty(whole)) return hull;
  coordinates c = {0};
  int64_t pitch = 1;
  for (uint32_t axis = whole->rank; axis-- > 0; pitch *= whole->hi[axis]) {
    c.pitches[axis] = pitch;
    c.least[axis] = c.most[axis] = axis ? t->start / pitch % whole->hi[axis] : t->start / pitch;
  }
  if (whole->rank) visit_reaches(t, widen_coordinates, &c);
  for (uint32_t axis = whole->rank; axis-- > 0;) {
    int64_t extent = whole->hi[axis];
    int64_t low = axis ? divide_down(c.least[axis], extent) : 0,
            high = axis ? divide_down(c.most[axis], extent) : 0;
    if (axis) c.least[axis - 1] += low, c.most[axis - 1] += high;
    hull.box.lo[axis] = low == high ? c.least[axis] - low * extent : 0;
    hull.box.hi[axis] = low == high ? c.most[axis] - low * extent + 1 : extent;
  }
  // A length may stop it from going as far as its extents would.
  hull.box = hd_box_meet(&hull.box, &t->view.box);
  if (hd_box_is_empty(&hull.box)) hull.box = t->view.box;
  return hull;
}

bool hd_tensor_fills(const hd_tensor *t, const hd_view *hull) {
  hd_box own = hd_box_of_shape(&t->size.shape);
  return !t->shifts && !hd_extents_vary(&t->size) &&
         hd_box_volume(&own) == hd_box_volume(&hull->box);
}

int64_t hd_tensor_offset(const hd_program *program, const hd_tensor *t, const hd_view *hull) {
  return t->start - (int64_t)hd_box_offset(&program->buffers.items[hull->buffer].whole, &hull->box);
}

// The offsets of a view, less any multiples of `modulus`.
typedef struct {
  int64_t modulus, least, most;
} residues;

static void widen_residues(void *context, reach r) {
  residues *own = context;
  if (r.unit % own->modulus) own->least += r.least, own->most += r.most;
}

// Views that interleave, as the red and the black squares do, differ modulo one of their strides.
bool hd_tensors_may_meet(const hd_program *program, const hd_tensor *a, const hd_tensor *b) {
  if (a->view.buffer != b->view.buffer) return false;
  hd_view hulls[] = {hd_tensor_hull(program, a), hd_tensor_hull(program, b)};
  if (!hd_box_overlaps(&hulls[0].box, &hulls[1].box)) return false;
  for (uint32_t axis = 0; axis < a->size.shape.rank; axis++) {
    int64_t modulus = llabs(a->strides[axis]);
    if (modulus < 2) continue;
    residues x = {modulus, a->start, a->start}, y = {modulus, b->start, b->start};
    visit_reaches(a, widen_residues, &x);
    visit_reaches(b, widen_residues, &y);
    if (divide_down(x.most - y.least, modulus) * modulus < x.least - y.most) return false;
  }
  return true;
}
