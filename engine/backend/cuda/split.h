// Cuts a GPU's SMs into the parts that green contexts are made of.
#ifndef HD_BACKEND_CUDA_SPLIT_H
#define HD_BACKEND_CUDA_SPLIT_H

#include "engine/backend/cuda/table.h"
#include "engine/ir/machine.h"

// The SMs of each part: as many as `spec` asks for, or the largest equal parts that the GPU has.
hd_status hd_size_parts(const hd_cuda_table *cuda, int ordinal, const hd_devices_spec *spec,
                        uint32_t *sm_counts, hd_error *err);

// What cuGreenCtxCreate needs for device `device` of a machine that is split. The parts of one
// machine never overlap.
hd_status hd_describe_part(const hd_cuda_table *cuda, const hd_machine *machine, uint32_t device,
                           CUdevResourceDesc *out, hd_error *err);

#endif
