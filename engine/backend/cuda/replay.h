// Launching a replay.
#ifndef HD_BACKEND_CUDA_REPLAY_H
#define HD_BACKEND_CUDA_REPLAY_H

#include "engine/backend/cuda/player.h"

// As in hd_backend.
hd_status hd_cuda_launch(hd_cuda_player *p, const hd_cue *cue, hd_error *err);

#endif
