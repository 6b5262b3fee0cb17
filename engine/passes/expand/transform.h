// One instance of an `fft` node, evaluated and checked.
#ifndef HD_PASSES_EXPAND_TRANSFORM_H
#define HD_PASSES_EXPAND_TRANSFORM_H

#include "engine/passes/expand/staging.h"

typedef uint32_t hd_axis_set;  // A bit for each.

static inline hd_axis_set hd_axis_bit(uint32_t axis) { return 1U << axis; }

typedef struct {
  const hd_node *node;
  hd_view from, to;
  hd_axis_set axes;    // Those that are transformed.
  uint32_t last_axis;  // As listed. If one side is real, the other has about half as much of it.
  bool is_inverse;
} hd_transform;

// Views that are no boxes get temps.
hd_status hd_read_transform(hd_expander *x, const hd_node *node, hd_transform *t,
                            hd_stagings *stagings);

static inline bool hd_view_is_real(const hd_program *program, const hd_view *view) {
  return !hd_type_is_complex(hd_view_type(program, view));
}

// The lengths of the transform are those of its real side, if it has one.
static inline heddle_shape hd_transform_shape(const hd_program *program, const hd_transform *t) {
  return hd_view_shape(hd_view_is_real(program, &t->to) ? &t->to : &t->from);
}

#endif
