// Knowing when replays have ended, with as few CUDA calls as that allows.
//
// The latest replay ends where the devices' streams end, which takes no event at all. Before more
// is put on the streams, each device records a *mark* for it. From the first replay that copies
// bound memory on, the copies have streams of their own, so each replay has one *end event*
// instead, which bound_copies.c records. Both kinds are rings. A launch waits rather than reuse an
// end event too soon, but marks are reused freely.
#ifndef HD_BACKEND_CUDA_COMPLETION_H
#define HD_BACKEND_CUDA_COMPLETION_H

#include "engine/backend/cuda/executor.h"

// Records the latest replay's marks, unless it has them, needs none, or has been seen to end.
hd_status hd_cuda_mark_latest(hd_cuda_executor *p, hd_error *err);

// The replay itself; or, if its marks have been reused, the earliest later one that still has them.
static inline uint64_t hd_cuda_stand_in(const hd_cuda_executor *p, uint64_t replay) {
  return replay + HD_MARK_COUNT <= p->marked ? p->marked - HD_MARK_COUNT + 1 : replay;
}

// These make a stream of the current context wait: for a replay's end, and for all that the
// submission's replay must come after. The latest replay must have been marked.
hd_status hd_cuda_follow_replay(hd_cuda_executor *p, cudaStream_t stream, uint64_t replay,
                                hd_error *err);
hd_status hd_cuda_follow_submission(hd_cuda_executor *p, cudaStream_t stream,
                                    const hd_submission *submission, hd_error *err);

// For one device's commands. HEDDLE_TIMEOUT also where that cannot be told apart from later
// replays.
hd_status hd_cuda_wait_for_device(hd_cuda_executor *p, uint32_t device, uint64_t replay,
                                  uint64_t deadline_ns, hd_error *err);

// As in hd_backend.
hd_status hd_cuda_wait(hd_cuda_executor *p, uint64_t replay, uint64_t timeout_ns, hd_error *err);
hd_status hd_cuda_watch(hd_cuda_executor *p, uint64_t replay, hd_watch *out, hd_error *err);
hd_status hd_cuda_await_watch(const void *executor, hd_watch watch);

#endif
