// Makes a player, and releases it when its arena ends.
#ifndef HD_BACKEND_CUDA_LIFETIME_H
#define HD_BACKEND_CUDA_LIFETIME_H

#include "engine/backend/cuda/player.h"

// As in hd_backend.
hd_status hd_cuda_create(const hd_playbill *bill, const hd_layout *layout, hd_arena *arena,
                         void **out, hd_error *err);

#endif
