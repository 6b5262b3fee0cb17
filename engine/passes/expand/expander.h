// What the files of the expand pass share.
#ifndef HD_PASSES_EXPAND_EXPANDER_H
#define HD_PASSES_EXPAND_EXPANDER_H

#include "engine/base/table.h"
#include "engine/passes/expand/lower.h"

// The tasks from `first` to `end`.
typedef struct {
  uint32_t first, end;
} hd_task_range;

typedef struct {
  hd_env env;
  hd_program *program;
  uint32_t block;           // That new tasks go into.
  uint32_t device;          // The pin in force, or HD_NONE.
  HD_VEC(int64_t) indices;  // The values of the loop variables, outermost first.
  double band_position;     // For new tasks.
  uint32_t devices_wanted;  // Set where a pin is past the last device.
  struct hd_names *names;
  hd_arena *arena, *scratch;
  hd_arena *brief;  // Emptied between nodes.
  hd_error *err;
} hd_expander;

// Adds a task to the current block, under the current pin.
void hd_add_task(hd_expander *x, hd_task task);
// "name[2,0]" for the first `index_count` of `indices`.
const char *hd_instance_name(const char *name, const int64_t *indices, uint32_t index_count,
                             hd_arena *arena);
hd_status hd_evaluate_device(hd_expander *x, const hd_expr *expr, uint32_t *out);
// Refuses a write to an input, and a written view that overlaps another.
hd_status hd_check_operands(hd_expander *x, const hd_operands *operands, bool may_read_target);

// A temp of the engine's own, such as a workspace, as a view of all of it. It has no name that a
// graph could use. Adding it moves the program's buffers.
hd_view hd_add_temp(hd_expander *x, const char *name, hd_pos pos, hd_type type,
                    const heddle_shape *shape);

// Adds the tasks for the rows from `first` to `end`, of which there may be none.
typedef hd_status (*hd_part_adder)(hd_expander *x, const void *context, int64_t first, int64_t end);
// Stands for the rows of a single element, which is never split.
enum { HD_NO_ROWS = -1 };
// Cuts `rows` as the node's `split` says, and calls `add` for each part under that part's name.
hd_status hd_add_parts(hd_expander *x, const hd_node *node, int64_t rows, hd_part_adder add,
                       const void *context);

// A task with the name of the node's current instance, and nothing to do.
hd_task hd_bare_task(hd_expander *x, const hd_node *node, hd_task_kind kind);
// New tasks go into a new block, of the kind and the rounds in `block`, until it is closed.
void hd_open_block(hd_expander *x, const hd_node *node, hd_block block);
void hd_close_block(hd_expander *x);

// Refuses nodes that would expand past the limit on a program's size.
hd_status hd_check_expansion(hd_expander *x, const hd_nodes *nodes);
hd_status hd_expand_list(hd_expander *x, const hd_nodes *nodes);
// A `while`, or an `if` that is decided at run time.
hd_status hd_expand_choice(hd_expander *x, const hd_node *node);
hd_status hd_expand_declarations(hd_expander *x, const hd_overrides *overrides);
hd_status hd_expand_kernel(hd_expander *x, const hd_node *node);
// Gives `launch` its arguments and symbols, and adds their views to `operands`.
hd_status hd_expand_args(hd_expander *x, const hd_node *node, hd_operands *operands,
                         hd_launch *launch);
hd_status hd_expand_lines(hd_expander *x, const hd_node *node);
hd_status hd_expand_reduce(hd_expander *x, const hd_node *node);
hd_status hd_expand_gemm(hd_expander *x, const hd_node *node);
hd_status hd_expand_fft(hd_expander *x, const hd_node *node);

// ---- Names and `after`.

struct hd_names *hd_names_create(hd_arena *arena);
// Notes that the tasks belong to the current instance of `node`; `is_part` for part of one.
hd_status hd_names_add(hd_expander *x, const hd_node *node, hd_task_range tasks, bool is_part);
// Notes what the tasks come after, and at the end turns all that into the program's orders.
hd_status hd_names_refer(hd_expander *x, const hd_node *node, hd_task_range tasks);
hd_status hd_names_resolve(hd_expander *x);

#endif
