// The stamps of a traced exec (backend/stamps.h), as GPUs note them. The *stamper* is the code and
// the memory that this takes.
#ifndef HD_BACKEND_CUDA_TRACING_H
#define HD_BACKEND_CUDA_TRACING_H

#include "engine/backend/cuda/executor.h"

// After the devices are open. Leaves p->stamper NULL for an exec that is not traced.
hd_status hd_cuda_open_stamper(hd_cuda_executor *p, hd_stamps *stamps, hd_arena *arena,
                               hd_error *err);
void hd_cuda_release_stamper(hd_cuda_executor *p);

// For cudaGraphInstantiate. A graph would otherwise ignore the priority of the stamps.
static inline unsigned hd_cuda_graph_flags(const hd_cuda_executor *p) {
  return p->stamper ? cudaGraphInstantiateFlagUseNodePriority : 0;
}

// These two need a stamper. The first tells the devices the replay's number, before its work.
hd_status hd_cuda_stamp_replay(hd_cuda_executor *p, uint64_t replay, hd_error *err);
// As hd_cuda_enqueue. The command's device is current.
hd_status hd_cuda_stamp_command(hd_cuda_executor *p, uint32_t command, bool is_end,
                                size_t *node_count, hd_error *err);

// Brings the stamps to host memory, and sets their clocks. No replay may be running.
hd_status hd_cuda_fetch_stamps(hd_cuda_executor *p, hd_error *err);

#endif
