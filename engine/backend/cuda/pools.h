// A device's pool: one allocation, or if it is sparse, addresses with memory mapped at some.
#ifndef HD_BACKEND_CUDA_POOLS_H
#define HD_BACKEND_CUDA_POOLS_H

#include "engine/backend/cuda/executor.h"

// The device must be current. After a failure, releasing undoes what was done.
hd_status hd_cuda_take_pool(hd_cuda_executor *p, uint32_t device, hd_arena *arena, hd_error *err);
void hd_cuda_release_pool(const hd_cuda_executor *p, uint32_t device);

// Whether those bytes start in a mapping of a sparse pool, and end past it.
bool hd_cuda_leaves_mapping(const hd_cuda_executor *p, const char *first, uint64_t bytes);

#endif
