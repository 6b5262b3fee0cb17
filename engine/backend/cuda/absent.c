// Stands in for this folder in a build without the CUDA Toolkit. With no CUDA machine to plan for,
// nothing reaches the backend.
#include "engine/backend/cuda/cuda.h"

static hd_status probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                       hd_error *err) {
  (void)spec, (void)arena, (void)out;
  return HD_FAIL(err, HEDDLE_UNAVAILABLE, HD_NOWHERE,
                 "this Heddle was built without the CUDA Toolkit");
}

const hd_backend hd_cuda_backend = {.name = "cuda", .probe = probe};
