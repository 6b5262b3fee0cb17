// Finding out about GPUs. All are as in hd_backend, and leave the caller's context current, but the
// last.
#ifndef HD_BACKEND_CUDA_PROBE_H
#define HD_BACKEND_CUDA_PROBE_H

#include "engine/backend/backend.h"

hd_status hd_cuda_probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                        hd_error *err);
hd_status hd_cuda_measure(hd_machine *machine, hd_text *notice, hd_error *err);
void hd_cuda_wake(int ordinal);

#endif
