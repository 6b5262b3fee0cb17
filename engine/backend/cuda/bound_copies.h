// The copies between a slot and the memory that is bound to it. They have streams of their own, so
// one replay's uploads, another's kernels and a third's downloads run at once.
#ifndef HD_BACKEND_CUDA_BOUND_COPIES_H
#define HD_BACKEND_CUDA_BOUND_COPIES_H

#include "engine/backend/cuda/executor.h"

// The *copier* is the state of all that. This takes host memory only. The rest is made when a
// binding first needs it.
void hd_cuda_make_copier(hd_cuda_executor *p, hd_arena *arena);
// Waits for its streams first.
void hd_cuda_release_copier(hd_cuda_executor *p);

// Takes what the copies of such a binding of port `id` need.
hd_status hd_cuda_equip_copier(hd_cuda_executor *p, uint32_t slot, uint32_t id,
                               hd_binding_kind kind, hd_error *err);

// A replay's commands go between these two. The second also records its end event, so once any
// replay has had copies, every later one needs it.
hd_status hd_cuda_copy_inputs(hd_cuda_executor *p, const hd_submission *submission, hd_error *err);
hd_status hd_cuda_copy_outputs(hd_cuda_executor *p, const hd_submission *submission, hd_error *err);

#endif
