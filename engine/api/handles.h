// What the public handles are. Each lives inside its own arena.
#ifndef HD_API_HANDLES_H
#define HD_API_HANDLES_H

#include <pthread.h>

#include "engine/backend/backend.h"
#include "engine/ir/profile.h"
#include "heddle/heddle.h"

struct heddle_graph {
  hd_arena *arena;
  hd_graph *graph;
};

struct heddle_machine {
  hd_arena *arena;
  hd_machine machine;
  const char *notice;
  char lost_links[1024];  // The notice, after measuring.
  pthread_t waker;
  bool is_waking;
  uint32_t wakers_fork_count;
};

struct heddle_plan {
  hd_arena *arena;
  hd_playbill bill;
  const hd_program *program;  // With the facts, what the bill was planned from.
  hd_facts facts;
  const char **file_values;  // By buffer: what its `file` held, or NULL.
  HD_VEC(heddle_file_info) files;
};

const hd_backend *hd_backend_for(const hd_machine *machine);

// heddle_compile, for options that have been read. `profile`, or NULL, stands for options->profile.
heddle_status hd_compile(const heddle_graph *graph, const hd_machine *machine,
                         const heddle_options *options, const hd_profile *profile,
                         heddle_plan **out, heddle_error **err);

// Gives *bill a verified plan and, for CUDA, its code. Both go in `arena`.
hd_status hd_fill_playbill(const hd_program *program, const hd_facts *facts,
                           const hd_machine *machine, hd_arena *arena, hd_playbill *bill,
                           hd_error *err);
// The second half of that, for a bill that has its plan. Of the rewrites, only fusion is in a plan.
hd_status hd_add_code(const hd_facts *facts, hd_arena *arena, hd_playbill *bill, hd_error *err);

// A plan fits its devices with one slot. This refuses more slots, or more execs at once, than their
// memory holds.
hd_status hd_check_slots_fit(const hd_plan *plan, uint32_t slot_count, uint32_t exec_count,
                             hd_arena *arena, hd_error *err);

// Whether a buffer has no value until the caller writes one.
bool hd_plan_needs_value(const heddle_plan *plan, uint32_t buffer);
heddle_buffer_info hd_describe_buffer(const hd_buffer *buffer);

#endif
