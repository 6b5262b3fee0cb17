// The passes, as the API sees them. None uses a GPU, a clock, a file or a global.
#ifndef HD_PASSES_PASSES_H
#define HD_PASSES_PASSES_H

#include "engine/ir/code.h"
#include "engine/ir/leeway.h"
#include "engine/ir/rewrites.h"

typedef struct {
  const hd_program *program;
  // After a failure: the number of devices that the graph asked for, if that was the cause.
  uint32_t devices_wanted;
} hd_expansion;

// The graph with numbers in place of expressions, and tasks in place of nodes. The program refers
// to nothing outside `arena`. `err` must not be NULL.
hd_status hd_expand(const hd_graph *graph, const hd_overrides *overrides, uint32_t device_count,
                    hd_arena *arena, hd_expansion *out, hd_error *err);

// Checks the program, and decides all that a backend needs to replay it on `machine`. The plan is
// still to be verified. `program` must live as long as `arena`.
hd_status hd_make_plan(const hd_program *program, const hd_facts *facts, const hd_machine *machine,
                       bool fuses, hd_arena *arena, const hd_plan **out, hd_error *err);

// A plan that is quicker to launch than `original`, which must have been verified. It has the same
// memory and the same events, and each of its steps stands for steps of the original. `code` is the
// original's, and `leeway` is by its function.
const hd_plan *hd_rewrite(const hd_plan *original, const hd_code *code, const hd_leeway *leeway,
                          hd_rewrites rewrites, hd_arena *arena);

#endif
