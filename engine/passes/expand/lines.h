// The tasks of one line of a `map` or a `reduce`, or of one that Heddle adds for another node.
#ifndef HD_PASSES_EXPAND_LINES_H
#define HD_PASSES_EXPAND_LINES_H

#include "engine/passes/expand/expander.h"

typedef struct {
  const hd_node *node;  // Whose `split` it follows.
  hd_label label;
  // It is one of several for what the user wrote as one, so it may lack the axis of that `split`.
  bool is_one_of_several;
} hd_line;

// A further line for the same node, named as in "norm, mean 2".
hd_line hd_extra_line(hd_expander *x, const hd_line *line, const char *word);
hd_status hd_evaluate_line_split(hd_expander *x, const hd_line *line, uint32_t rank, hd_split *out);

// Of a copy of the tensor, which lasts until the next node.
const hd_expr *hd_tensor_expr(hd_expander *x, const hd_tensor *t, hd_pos pos);
hd_tensor hd_add_temp_tensor(hd_expander *x, hd_label label, hd_type type, const hd_extents *size);

// ---- lines.c. The reductions in `value` must have been worked out.

hd_status hd_add_map_line(hd_expander *x, const hd_line *line, const hd_tensor *target,
                          hd_pos target_pos, const hd_expr *value);
hd_status hd_add_copy_line(hd_expander *x, const hd_line *line, const hd_tensor *target,
                           hd_pos target_pos, const hd_expr *source);
// Into a new temp, of the value's own type and shape.
hd_status hd_add_temp_line(hd_expander *x, const hd_line *line, const hd_expr *value,
                           hd_tensor *out);

// ---- reduce.c

typedef struct {
  hd_op op;
  const hd_expr *value;
  hd_extents size;  // Of the domain.
  uint32_t first_axis, end_axis;
} hd_reduce_line;

// `target` is plain, and lacks the reduced axes. Where it is NULL, *out is a new temp of the
// accumulators' type.
hd_status hd_add_reduce_line(hd_expander *x, const hd_line *context, const hd_reduce_line *given,
                             const hd_tensor *target, hd_pos target_pos, hd_tensor *out);

// ---- results.c

// Adds the tasks for each reduction in the expression that is not yet among the results.
hd_status hd_add_results(hd_expander *x, const hd_line *line, const hd_expr *expr);
// A bit for each that the reduction, over a domain of that rank, reduces.
hd_status hd_evaluate_reduced_axes(hd_expander *x, const hd_expr *reduction, uint32_t rank,
                                   uint32_t *out);
// The operation of a reducer that is nothing more, or else HD_OP_COUNT.
hd_op hd_reducer_op(hd_reducer reducer);

// Works out a view that a node is given, after the reductions in it.
hd_status hd_evaluate_operand(hd_expander *x, const hd_line *line, const hd_expr *expr,
                              hd_tensor *out);
// Refuses a view that cannot be written.
hd_status hd_check_target(hd_expander *x, const hd_tensor *t, hd_pos pos);

#endif
