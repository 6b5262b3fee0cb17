// Makes an executor, and releases it when its arena ends.
#ifndef HD_BACKEND_CUDA_LIFETIME_H
#define HD_BACKEND_CUDA_LIFETIME_H

#include "engine/backend/cuda/executor.h"

// As in hd_backend.
hd_status hd_cuda_create(const hd_executable *exe, const hd_executor_options *options,
                         hd_arena *arena, void **out, hd_error *err);
hd_status hd_cuda_instantiate(void *executor, const hd_executable *exe, hd_refusal *refusals,
                              bool *is_refused, hd_arena *arena, hd_error *err);

#endif
