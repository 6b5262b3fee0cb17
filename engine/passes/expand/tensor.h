// A view in its general form: any strides, and subscripts that only the run knows. An hd_view is
// just a box, which is all that later passes see of it.
#ifndef HD_PASSES_EXPAND_TENSOR_H
#define HD_PASSES_EXPAND_TENSOR_H

#include "engine/ir/program.h"

// A shape. An axis that has a length is as long as that comes to in the run, and at most its
// extent.
typedef struct {
  heddle_shape shape;
  const hd_expr *lengths[HEDDLE_MAX_RANK];
} hd_extents;

// A subscript that only the run knows. It moves the view by (position - least) * stride elements.
typedef struct hd_shift {
  const hd_expr *position;
  int64_t least, most, stride;
  int64_t limit;      // Unless 0, the run must check that the position is from 0 to less than this.
  uint32_t trailing;  // Of a gather: how many of the view's axes follow those of `position`.
  const struct hd_shift *next;
} hd_shift;

// From position `at` on, a rolled axis is `by` elements further. There is none where `by` is 0.
typedef struct {
  int64_t at, by;
} hd_wrap;

typedef struct hd_tensor {
  hd_extents size;
  int64_t start, strides[HEDDLE_MAX_RANK];  // In elements of the buffer.
  hd_wrap wraps[HEDDLE_MAX_RANK];
  const hd_shift *shifts;
  bool is_gather;
  bool is_plain;  // It is exactly `view`. Otherwise that only holds it.
  hd_view view;
} hd_tensor;

hd_tensor hd_tensor_of(const hd_program *program, const hd_view *view);

// ---- Changes. Their arguments must be in range.

// `count` positions of an axis, from `first` on and `step` apart.
void hd_tensor_slice(hd_tensor *t, uint32_t axis, int64_t first, int64_t count, int64_t step);
// Of an axis that has one position.
void hd_tensor_drop_axis(hd_tensor *t, uint32_t axis);
void hd_tensor_add_axis(hd_tensor *t, uint32_t axis);
// Axis i becomes what was axis order[i].
void hd_tensor_transpose(hd_tensor *t, const uint32_t *order);
// These two return false where only a copy could give that.
bool hd_tensor_reshape(hd_tensor *t, const heddle_shape *shape);
bool hd_tensor_roll(hd_tensor *t, uint32_t axis, int64_t shift);

// ---- Questions

bool hd_extents_vary(const hd_extents *size);
bool hd_tensor_wraps(const hd_tensor *t);
// Whether its strides alone say where its elements are.
bool hd_tensor_is_fixed(const hd_tensor *t);
// Whether, at its longest, its elements follow each other in memory.
bool hd_tensor_is_contiguous(const hd_tensor *t);
// A box that holds all that it may be: the least, unless a row of it runs over a row of the buffer.
hd_view hd_tensor_hull(const hd_program *program, const hd_tensor *t);
// Whether it is certain to be all of that.
bool hd_tensor_fills(const hd_tensor *t, const hd_view *hull);
// How many elements its first lies past that of its hull.
int64_t hd_tensor_offset(const hd_program *program, const hd_tensor *t, const hd_view *hull);
// False only if it is certain that they share no element.
bool hd_tensors_may_meet(const hd_program *program, const hd_tensor *a, const hd_tensor *b);

static inline hd_type hd_tensor_type(const hd_program *program, const hd_tensor *t) {
  return hd_view_type(program, &t->view);
}

#endif
