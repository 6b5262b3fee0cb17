// Cuts a GPU's SMs into the parts that green contexts are made of.
#ifndef HD_BACKEND_CUDA_SPLIT_H
#define HD_BACKEND_CUDA_SPLIT_H

#include "engine/backend/cuda/table.h"
#include "engine/ir/machine.h"

// The largest `count` equal parts that the GPU has. The same call always gives the same parts.
hd_status hd_split_gpu(const hd_cuda_table *cuda, int ordinal, uint32_t count, CUdevResource *parts,
                       hd_error *err);

// What cuGreenCtxCreate needs for device `device` of a machine that is split.
hd_status hd_describe_part(const hd_cuda_table *cuda, const hd_machine *machine, uint32_t device,
                           CUdevResourceDesc *out, hd_error *err);

#endif
