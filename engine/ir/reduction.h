// What makes a map a reduction, and the order in which its elements are combined.
//
// The domain is taken as [outer, length, inner], of which the middle axis is reduced. That is cut
// into pieces of `lanes * depth` elements. Element i of a piece goes to lane i % lanes; each lane
// starts from the identity and takes its elements in order; and then neighbouring lanes are
// combined in pairs, the lower on the left, until one is left. Every backend keeps to that order,
// which depends on nothing but the three extents, so all give the same bits.
#ifndef HD_IR_REDUCTION_H
#define HD_IR_REDUCTION_H

#include "engine/ir/op.h"
#include "engine/ir/region.h"
#include "engine/ir/type.h"

// Bounds on `lanes` and `depth`.
enum { HD_MOST_LANES = 1024, HD_MOST_DEPTH = 128 };

typedef struct {
  hd_op op;                       // HD_OP_ADD, HD_OP_MUL, HD_OP_MIN or HD_OP_MAX.
  hd_box domain;                  // Not empty. A split gives each part some rows of the whole.
  uint32_t first_axis, end_axis;  // Those that are reduced.
  int64_t outer, length, inner;
  uint32_t lanes;  // A power of two.
  uint32_t depth;  // The elements that a lane takes.
  // With one, the target has the domain's shape without the reduced axes. With more, it is all of a
  // temp that has one axis in their place, with an element for each piece.
  int64_t pieces;
} hd_reduction;

hd_reduction hd_reduction_make(hd_op op, const hd_box *domain, uint32_t first_axis,
                               uint32_t end_axis);

// The shape of its target.
heddle_shape hd_reduction_shape(const hd_reduction *reduction);

// The type in which `op` combines values of `type`.
hd_type hd_accumulator_type(hd_op op, hd_type type);
// The value that changes no other.
hd_value hd_reduction_identity(hd_op op, hd_type type);

#endif
