// What the files of an exec share. They check the caller's side of each call, so that the backends
// need not.
#ifndef HD_API_EXEC_EXEC_H
#define HD_API_EXEC_EXEC_H

#include "engine/api/boundary.h"
#include "engine/api/exec/bindings.h"
#include "engine/api/exec/latencies.h"

// How many of the latest replays have their time of launch kept.
enum { HD_TIMED_COUNT = 256 };

struct heddle_exec {
  hd_arena *arena;
  uint32_t fork_count;
  const heddle_plan *plan;
  const hd_program *program;
  const hd_backend *backend;
  void *executor;
  hd_channel *channel;         // NULL outside a cluster.
  hd_compilation compilation;  // The plan's, unless the driver has refused a part of it.
  hd_layout layout;
  hd_bindings bindings;
  hd_value *scalars;
  const char *notice;
  const hd_stamps *stamps;  // NULL unless it is traced.
  bool has_ranges, has_external_kernels;
  bool is_in_callers_graph;        // Whose faults any wait looks for.
  struct hd_callbacks *callbacks;  // NULL until the first.
  bool is_given_up;                // No one waits for its replays any more.
  bool has_failed;                 // Then it can only be destroyed...
  hd_error failure;                // ...because of this.

  heddle_counters counters;  // But for the latencies.
  uint64_t launch_ns[HD_TIMED_COUNT];
  hd_latencies latencies;
  heddle_exec *next_stuck;
};

// `trace` is NULL, or has no zeros.
heddle_status hd_exec_create(const heddle_plan *plan, const heddle_trace_options *trace,
                             heddle_exec **out, heddle_error **err);

hd_status hd_exec_check_slot(const heddle_exec *exec, uint32_t slot, hd_error *err);
hd_status hd_exec_check_alive(const heddle_exec *exec, hd_error *err);
// For the status of a call of the backend, which it returns. Running out of memory is final only
// where that `has_begun` to change buffers.
hd_status hd_exec_note(heddle_exec *exec, hd_status status, bool has_begun, const hd_error *err);
hd_status hd_exec_wait(heddle_exec *exec, uint64_t replay, uint64_t timeout_ns, hd_error *err);

// Between port `id` and the caller's memory. It waits for the replays launched so far.
hd_status hd_exec_copy(heddle_exec *exec, uint32_t slot, uint32_t id, char *host, bool to_device,
                       hd_error *err);

// The buffer `id`, if the caller may write it, or else read it.
hd_status hd_exec_find_copyable(const heddle_exec *exec, uint32_t slot, uint32_t id, bool to_device,
                                const hd_buffer **out, hd_error *err);
// heddle_write or heddle_read.
hd_status hd_exec_transfer(heddle_exec *exec, uint32_t slot, uint32_t id, char *host, size_t bytes,
                           bool to_device, hd_error *err);

// Uploads what the buffers' files hold, and adds to the exec's notice.
hd_status hd_exec_give_first_values(heddle_exec *exec, hd_call *call);

// Waits until all have been made. Accepts NULL.
void hd_callbacks_destroy(struct hd_callbacks *callbacks);

#endif
