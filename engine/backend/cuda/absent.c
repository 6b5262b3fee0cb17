// Stands in for this folder in a build without the CUDA Toolkit. With no CUDA machine to plan for,
// nothing reaches the backend.
#include "engine/backend/cuda/cuda.h"

hd_status hd_cuda_probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                        hd_error *err) {
  (void)spec, (void)arena, (void)out;
  return HD_FAIL(err, HEDDLE_UNAVAILABLE, HD_NOWHERE,
                 "this Heddle was built without the CUDA Toolkit");
}

hd_status hd_cuda_measure(hd_machine *machine, hd_text *notice, hd_error *err) {
  (void)notice;
  return hd_cuda_probe(NULL, NULL, machine, err);
}

void hd_cuda_wake(int ordinal) { (void)ordinal; }

const hd_backend hd_cuda_backend = {0};
