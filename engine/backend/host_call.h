// A node, as the functions that are registered for its kernel see it.
#ifndef HD_BACKEND_HOST_CALL_H
#define HD_BACKEND_HOST_CALL_H

#include "engine/ir/executable.h"

// Leaves `args`, `symbols` and the fields that only GPUs have for the backend to fill in.
heddle_host_call hd_host_call_make(const hd_program *program, const hd_command *command,
                                   hd_arena *arena);

// Runs a host function in the default floating-point modes, and undoes any that it sets: the thread
// computes other nodes too, and may be CUDA's.
int hd_host_call_run(heddle_host_function function, const heddle_host_call *call);

#endif
