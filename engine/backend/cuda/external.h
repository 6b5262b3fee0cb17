// External kernels on GPUs. A __global__ function is launched like any other, once it is found.
#ifndef HD_BACKEND_CUDA_EXTERNAL_H
#define HD_BACKEND_CUDA_EXTERNAL_H

#include "engine/backend/cuda/executor.h"
#include "engine/backend/failure.h"

// A node that has a callback or a host function. An unrolled loop gives it several commands.
typedef struct {
  const hd_command *command;  // The first.
  const hd_kernel *kernel;
  heddle_host_call call;  // But for its `args`.
  // Of a callback.
  bool is_set_up;
  bool needs_plain_graph;    // It makes nodes that the body of a conditional node cannot hold.
  cudaGraphExec_t instance;  // Of a graph kernel that is launched eagerly.
  // Of a host function, by slot.
  struct hd_cuda_frame *frames;
} hd_cuda_external;

typedef struct hd_cuda_externals {
  hd_cuda_external **by_task;
  HD_VEC(hd_cuda_external *) all;
  HD_VEC(const hd_command *) graph_steps;  // Those that are the caller's CUDA graphs.
  uint64_t *pinned;                        // The arguments of host functions.
  hd_first_failure failure;                // Of a host function, by its task.
} hd_cuda_externals;

// Refuses an executable that lacks an implementation or a launch size. It makes no CUDA call.
hd_status hd_cuda_check_externals(const hd_executable *exe, hd_error *err);

// After the devices are open. Leaves p->externals NULL where all are __global__ functions.
hd_status hd_cuda_open_externals(hd_cuda_executor *p, hd_arena *arena, hd_error *err);
// After their work has ended.
void hd_cuda_release_externals(hd_cuda_executor *p);

static inline hd_cuda_external *hd_cuda_external_of(const hd_cuda_executor *p,
                                                    const hd_command *command) {
  return p->externals && command->task != HD_NONE ? p->externals->by_task[command->task] : NULL;
}

// ---- callback.c

// Calls its node's `setup` and tries a capture of it, the first time. The arguments must be ready.
hd_status hd_cuda_prepare_callback(hd_cuda_executor *p, const hd_cuda_command *ready,
                                   hd_arena *arena, hd_error *err);
hd_status hd_cuda_call_back(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err);

// ---- graph_kernels.c: a CUDA graph of the caller's, in the place of a callback

// The node's step is one of those that `exe` has.
hd_status hd_cuda_check_graph_kernel(const hd_executable *exe, const hd_command *step,
                                     hd_error *err);
// Refuses bindings to such a graph's memory, unless that is where its node's view is.
hd_status hd_cuda_check_graph_memory(const hd_cuda_executor *p, const hd_submission *submission,
                                     hd_error *err);
// Does nothing for a callback.
hd_status hd_cuda_prepare_graph_kernel(hd_cuda_executor *p, const hd_cuda_command *ready,
                                       hd_error *err);
hd_status hd_cuda_enqueue_graph_kernel(hd_cuda_executor *p, const hd_cuda_command *ready,
                                       hd_error *err);

// ---- host_functions.c

// A *frame* holds the arguments of one node in one slot.
hd_status hd_cuda_open_frames(hd_cuda_executor *p, hd_arena *arena, hd_error *err);
// These give the current slot's node the command's arguments: now, and from the next launch on.
void hd_cuda_fill_frame(const hd_cuda_executor *p, const hd_cuda_command *ready);
hd_status hd_cuda_update_frame(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err);
hd_status hd_cuda_enqueue_host_function(hd_cuda_executor *p, const hd_cuda_command *ready,
                                        hd_error *err);
// Fails once one has.
hd_status hd_cuda_check_host_functions(const hd_cuda_executor *p, hd_error *err);

#endif
