// Brings together the results of the parts of a split reduction.
#ifndef HD_PASSES_EXPAND_COMBINE_H
#define HD_PASSES_EXPAND_COMBINE_H

#include "engine/passes/expand/expander.h"

// The result of one part, in the accumulators' type.
typedef struct {
  hd_view view;
  double band_position;
} hd_partial;

typedef HD_VEC(hd_partial) hd_partials;

// A temp with the shape of `target`, for the result of the task `label`.
hd_view hd_add_partial_temp(hd_expander *x, hd_label label, hd_type type, const hd_view *target);

// Adds the maps that combine two or more `partials` with `op`, into `target`.
void hd_combine_partials(hd_expander *x, hd_label label, hd_op op, const hd_partials *partials,
                         const hd_view *target);

#endif
