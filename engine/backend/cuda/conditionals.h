// A choice is *steered* where its GPU takes it with no trip to the host: the kernel of its test
// sets the value of a conditional node in a graph.
#ifndef HD_BACKEND_CUDA_CONDITIONALS_H
#define HD_BACKEND_CUDA_CONDITIONALS_H

#include "engine/backend/cuda/player.h"

// Makes the graph of a choice that hd_choice_is_steerable allows, and sets its `is_steered`. If it
// has a step that no conditional node can hold, or CUDA refuses it, the choice is left to the host
// with a notice.
hd_status hd_cuda_steer(hd_cuda_player *p, uint32_t choice, hd_arena *arena, hd_error *err);

#endif
