// The arguments and symbols of one instance of a `kernel` node.
#ifndef HD_PASSES_EXPAND_ARGS_H
#define HD_PASSES_EXPAND_ARGS_H

#include "engine/passes/expand/staging.h"

// A view that a launch is given.
typedef struct {
  const hd_expr *expr;
  hd_tensor tensor;
  bool is_written, is_staged;
} hd_launch_view;

typedef struct {
  const hd_node *node;
  hd_operands operands;
  hd_stagings stagings;
  // The arguments whose values are in memory, with a bit for each, and a pointer to each of those.
  uint64_t indirect;
  HD_VEC(hd_arg) pointers;
  HD_VEC(hd_launch_view) views;
} hd_launch_args;

// Gives `launch` its arguments and symbols, and adds any tasks that must come before it.
hd_status hd_expand_args(hd_expander *x, hd_launch_args *all, hd_launch *launch);

#endif
