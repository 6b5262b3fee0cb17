// Works out expressions at plan time, in 64-bit integers and doubles. Overflow and division by
// zero are errors.
#ifndef HD_PASSES_EXPAND_EVALUATE_H
#define HD_PASSES_EXPAND_EVALUATE_H

#include "engine/ir/program.h"

// The values of a graph's variables. Each is worked out when it is first needed.
typedef struct hd_env {
  const hd_graph *graph;
  const hd_program *program;  // For the number of devices and the shapes of buffers.
  struct hd_loop_variable *bindings;
  uint32_t *buffers;  // By the graph's buffer or local: the program's that it stands for now.
  HD_VEC(const struct hd_result *) results;  // Of the current line.
  // Works out size() and stride().
  hd_status (*measure)(struct hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err);
  uint32_t depth;       // Of the expression that is being worked out.
  uint64_t evaluation;  // Numbers the outermost expressions.
  bool ignores_faults;  // Then only the kind of each value is right.
  bool is_in_branch;    // So a condition may keep a subscript in range.
  hd_arena *arena;
  hd_arena *brief;  // Emptied between nodes.
} hd_env;

// Works out every param. One that is overridden keeps the kind of its declared value. *env must
// have its graph, its program, `measure` and its arenas.
hd_status hd_env_start(hd_env *env, const hd_overrides *overrides, hd_error *err);

// The values of a loop's variable.
typedef struct {
  int64_t start, step, length;
} hd_range;

hd_status hd_evaluate_range(hd_env *env, const hd_node *loop, hd_range *out, hd_error *err);

// Starts an instance of a node, whose `let` values are then worked out anew.
void hd_env_enter(hd_env *env, const hd_node *node);
// The same for an iteration of a `for`.
void hd_env_iterate(hd_env *env, const hd_node *loop, int64_t value);

// `err` may be NULL, here and below, to try an expression without reporting its fault.
hd_status hd_evaluate_any(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err);

// A number that is not complex.
hd_status hd_evaluate(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err);

// An integer from `lowest` to `highest`. `what` names it for the user.
hd_status hd_evaluate_integer(hd_env *env, const hd_expr *expr, const char *what, int64_t lowest,
                              int64_t highest, int64_t *out, hd_error *err);

// `true`, `false`, or an integer that is 0 or 1. A NULL `expr` is false.
hd_status hd_evaluate_flag(hd_env *env, const hd_expr *expr, const char *what, bool *out,
                           hd_error *err);

// One of `rank` axes. A negative literal counts from the last.
hd_status hd_evaluate_axis(hd_env *env, const hd_expr *expr, const char *what, uint32_t rank,
                           uint32_t *out, hd_error *err);

// A value that `type` holds exactly or, for a float or complex type, to the nearest.
hd_status hd_evaluate_as(hd_env *env, const hd_expr *expr, const char *what, hd_type type,
                         hd_value *out, hd_error *err);

// An index into `owner`, which is `length` long, or the bound of a slice, which may equal `length`.
hd_status hd_evaluate_position(hd_env *env, const hd_expr *expr, int64_t length, bool is_bound,
                               const char *owner, int64_t *out, hd_error *err);

#endif
