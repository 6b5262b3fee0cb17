// One step of any kind on its device's stream, whether that is being captured or not.
#ifndef HD_BACKEND_CUDA_STEPS_H
#define HD_BACKEND_CUDA_STEPS_H

#include "engine/backend/cuda/player.h"

// `launch` is the step's in hd_code, here and below. See hd_cuda_step for what is loose.
bool hd_cuda_is_loose(const hd_cuda_player *p, const hd_step *step, const hd_launch *launch);
// For a notice: the name of a loose step, and why it is one.
const char *hd_cuda_explain_loose(const hd_cuda_player *p, const hd_step *step, hd_arena *arena);

// Resolves the step's addresses for the current slot, and loads all that it needs on its device.
hd_status hd_cuda_prepare(hd_cuda_player *p, const hd_step *step, const hd_launch *launch,
                          hd_arena *arena, hd_cuda_step *out, hd_error *err);

// Puts the step on the stream of its device, which must be current. Adds the number of graph nodes
// that a capture makes of it to *node_count.
hd_status hd_cuda_enqueue(hd_cuda_player *p, const hd_cuda_step *ready, size_t *node_count,
                          hd_error *err);

#endif
