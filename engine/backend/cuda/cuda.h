// GPUs, and parts of one. This header needs no CUDA headers.
#ifndef HD_BACKEND_CUDA_CUDA_H
#define HD_BACKEND_CUDA_CUDA_H

#include "engine/backend/backend.h"

// Describes the devices that `spec` asks for. HEDDLE_UNAVAILABLE where there is no driver or no
// GPU, or this build has no CUDA; HEDDLE_DEVICE where the driver or a GPU does not work.
hd_status hd_cuda_probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                        hd_error *err);

// Times every link of a CUDA machine, and each device's link to the host. Each gets the figures of
// its slower way. A link that fails its trial is removed, and *notice says so. Leaves the caller's
// context current.
hd_status hd_cuda_measure(hd_machine *machine, hd_text *notice, hd_error *err);

// Creates the GPU's primary context, if it can. It is for a thread of its own.
void hd_cuda_wake(int ordinal);

extern const hd_backend hd_cuda_backend;

#endif
