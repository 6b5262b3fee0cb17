// A node, as the functions that are registered for its kernel see it.
#ifndef HD_BACKEND_HOST_CALL_H
#define HD_BACKEND_HOST_CALL_H

#include "engine/ir/plan.h"

// Leaves `args`, `symbols` and the fields that only GPUs have for the backend to fill in.
heddle_host_call hd_host_call_make(const hd_program *program, const hd_step *step, hd_arena *arena);

#endif
