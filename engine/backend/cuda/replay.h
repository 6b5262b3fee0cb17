// Launching a replay.
#ifndef HD_BACKEND_CUDA_REPLAY_H
#define HD_BACKEND_CUDA_REPLAY_H

#include "engine/backend/cuda/executor.h"

// As in hd_backend.
hd_status hd_cuda_launch(hd_cuda_executor *p, const hd_submission *submission, hd_error *err);

#endif
