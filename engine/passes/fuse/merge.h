// Whether the work of one task may move into a task that reads its result, and what that becomes.
// A reason is NULL, or ends the sentence "It is not fused with what reads it, since".
#ifndef HD_PASSES_FUSE_MERGE_H
#define HD_PASSES_FUSE_MERGE_H

#include "engine/passes/fuse/flows.h"
#include "engine/passes/fuse/fused_expr.h"

static const char HD_TOO_LARGE[] = "the kernel would be too large";
static const char HD_ORDERED[] = "an 'after' is in the way";
static const char HD_NEEDED_LATER[] = "its result is needed later";

typedef struct {
  const hd_program *program;  // As written.
  const hd_flow *flows;
  hd_arena *arena;
} hd_fusion;

// A task, with those that have moved into it so far. All zeros is an empty one, and its arrays are
// reused when it is filled again.
typedef struct {
  hd_fused_expr expr;
  hd_ids members;  // In file order, so the task itself is the last.
  hd_ids waiters;  // Those that come `after` one of them.
  bool has_orders;
  double band_position, work_ns;
} hd_fused;

static inline uint32_t hd_fused_task(const hd_fused *g) { return HD_LAST(g->members); }

// Whether it is of a kind that fusion takes.
bool hd_is_fusable(const hd_program *program, const hd_task *task);
bool hd_is_only_a_copy(const hd_program *program, const hd_fused *g);
// What keeps task `t` from any fusion.
const char *hd_reason_not_to_fuse(const hd_fusion *f, uint32_t t);

// Task `t` alone. A fused expression must be able to hold it.
void hd_fused_start(const hd_fusion *f, uint32_t t, hd_fused *out);
// Makes `out` do the work of both, in the place of `to`, or returns the reason. With `keeps`, it
// also stores those results of `from` that are wanted later.
const char *hd_fused_merge(const hd_fusion *f, const hd_fused *from, const hd_fused *to, bool keeps,
                           hd_fused *out);

#endif
