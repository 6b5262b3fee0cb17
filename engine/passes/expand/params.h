// A param keeps the kind of its declared value, whatever gives it another value.
#ifndef HD_PASSES_EXPAND_PARAMS_H
#define HD_PASSES_EXPAND_PARAMS_H

#include "engine/ir/graph.h"

// Converts `values` to the kinds of `declared`, which has a number for each of the param's own
// items. An item of a list that the declared item in its place cannot hold takes the widest kind in
// that list. Fails for a value that would change.
hd_status hd_keep_kinds(const hd_graph *graph, const hd_variable *param, const hd_number *declared,
                        hd_number *values, uint32_t count, hd_error *err);

#endif
