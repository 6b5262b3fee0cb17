// What the public handles are. Each lives inside its own arena.
#ifndef HD_API_HANDLES_H
#define HD_API_HANDLES_H

#include <pthread.h>

#include "engine/backend/backend.h"
#include "engine/driver/pipeline.h"
#include "engine/ir/profile.h"
#include "engine/load/array_source.h"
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
  hd_compilation compilation;
  uint32_t slot_count;  // 0 stands for 1.
  uint64_t stress_seed;
  bool is_checked;
  // By buffer: its `file`, or NULL. One that is in no container has been converted already.
  const hd_array_source **file_values;
  const uint32_t *alignments;  // By buffer.
  HD_VEC(heddle_file_info) files;
};

// heddle_compile, for read options and no ranks. `profile`, or NULL, stands for options->profile.
heddle_status hd_compile(const heddle_graph *graph, const hd_machine *machine,
                         const heddle_options *options, const hd_profile *profile,
                         heddle_plan **out, heddle_error **err);

// A plan fits its devices with one slot. This refuses more slots, or more execs at once, than their
// memory holds.
hd_status hd_check_slots_fit(const hd_executable *exe, uint32_t slot_count, uint32_t exec_count,
                             hd_arena *arena, hd_error *err);

// Of the graph's text, its includes and its kernels' sources.
uint64_t hd_hash_code(const heddle_plan *plan, hd_arena *arena);

// Whether a buffer has no value until the caller writes one.
bool hd_plan_needs_value(const heddle_plan *plan, uint32_t buffer);
heddle_buffer_info hd_describe_buffer(const hd_buffer *buffer);

#endif
