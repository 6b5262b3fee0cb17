// The tree is shaped for a GPU, where a block of 256 threads holds up to four lanes a thread and
// has eight loads a thread in flight. Changing a figure here changes the bits of float sums.
#include "engine/ir/reduction.h"

#include <math.h>

enum {
  LARGE_VOLUME = 1 << 22,  // Enough to fill a device.
  BATCH_DEPTH = 8,
  UNCUT_DEPTH = 32,  // Going this deep is about as slow as launching a second kernel.
};

// The least power of two from `lowest` to `highest` that reaches `wanted`.
static uint32_t power_between(int64_t wanted, uint32_t lowest, uint32_t highest) {
  uint32_t power = lowest;
  while (power < wanted && power < highest) power *= 2;
  return power;
}

static uint32_t choose_lanes(const hd_reduction *r, bool is_large) {
  if (r->inner == 1)
    return power_between(hd_divide_up(r->length, is_large ? BATCH_DEPTH : BATCH_DEPTH / 2),
                         power_between(r->length, 1, 32), HD_MOST_LANES);
  // Threads side by side read along the inner axis, and the rest of a block goes to lanes.
  uint32_t side_by_side = power_between(hd_divide_up(r->inner, 4), 1, is_large ? 32 : 8);
  return power_between(hd_divide_up(r->length, BATCH_DEPTH), 1, 256 / side_by_side);
}

// Deep pieces leave few partial results, and shallow ones make many blocks.
static uint32_t choose_depth(const hd_reduction *r, int64_t volume) {
  int64_t steps = hd_divide_up(r->length, r->lanes);
  uint32_t depth =
      power_between(volume / LARGE_VOLUME / (r->inner == 1 ? 2 : 1), BATCH_DEPTH, HD_MOST_DEPTH);
  return steps <= HD_MAX(UNCUT_DEPTH, HD_MIN(2 * depth, HD_MOST_DEPTH)) ? (uint32_t)steps : depth;
}

hd_reduction hd_reduction_make(hd_op op, const hd_box *domain, uint32_t first_axis,
                               uint32_t end_axis) {
  hd_reduction r = {op, *domain, first_axis, end_axis, .outer = 1, .length = 1, .inner = 1};
  for (uint32_t axis = 0; axis < domain->rank; axis++) {
    int64_t *extent = axis < first_axis ? &r.outer : axis < end_axis ? &r.length : &r.inner;
    *extent *= domain->hi[axis] - domain->lo[axis];
  }
  int64_t volume = r.outer * r.length * r.inner;
  r.lanes = choose_lanes(&r, volume >= LARGE_VOLUME);
  r.depth = choose_depth(&r, volume);
  r.pieces = hd_divide_up(r.length, (int64_t)r.lanes * r.depth);
  return r;
}

heddle_shape hd_reduction_shape(const hd_reduction *reduction) {
  heddle_shape shape = {0};
  for (uint32_t axis = 0; axis < reduction->domain.rank; axis++) {
    if (axis < reduction->first_axis || axis >= reduction->end_axis)
      shape.extents[shape.rank++] = reduction->domain.hi[axis] - reduction->domain.lo[axis];
    else if (axis == reduction->first_axis && reduction->pieces > 1)
      shape.extents[shape.rank++] = reduction->pieces;
  }
  return shape;
}

hd_type hd_accumulator_type(hd_op op, hd_type type) {
  if ((op != HD_OP_ADD && op != HD_OP_MUL) || !hd_type_is_integer(type))
    return hd_type_widened(type);
  return type == HEDDLE_BOOL || hd_type_is_signed(type) ? HEDDLE_I64 : HEDDLE_U64;
}

hd_value hd_reduction_identity(hd_op op, hd_type type) {
  if (op != HD_OP_MIN && op != HD_OP_MAX)
    return hd_value_of_integer(type, op == HD_OP_BIT_AND ? -1 : op == HD_OP_MUL);
  if (hd_type_is_float(type)) return hd_value_of_real(type, op == HD_OP_MIN ? INFINITY : -INFINITY);
  return hd_value_of_integer(
      type, op == HD_OP_MIN ? (int64_t)hd_type_highest(type) : hd_type_lowest(type));
}
