// The caller's memory: what it is, and memory that is taken for the caller.
#ifndef HD_BACKEND_CUDA_MEMORY_H
#define HD_BACKEND_CUDA_MEMORY_H

#include "engine/backend/cuda/executor.h"

// *ordinal is that of the GPU whose own memory it is, or -1 for any that the host can reach.
hd_status hd_cuda_find_memory(const hd_cuda_executor *p, const void *memory, bool *is_pageable,
                              int *ordinal, hd_error *err);

// Finds the kind of a binding, or refuses it.
hd_status hd_cuda_classify(const hd_cuda_executor *p, const hd_port *port, hd_binding *binding,
                           hd_error *err);

// On the device's NUMA node, where that is known. A context must be current.
hd_status hd_cuda_alloc_pinned(const hd_cuda_table *cuda, const hd_device *device, size_t bytes,
                               void **out, hd_error *err);

// As in hd_backend.
hd_status hd_cuda_alloc(const hd_device *device, bool is_pinned, size_t bytes, void **out,
                        hd_error *err);
void hd_cuda_free(const hd_device *device, bool is_pinned, void *memory);

#endif
