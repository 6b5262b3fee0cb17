// GPUs, and parts of one. This header needs no CUDA headers.
#ifndef HD_BACKEND_CUDA_CUDA_H
#define HD_BACKEND_CUDA_CUDA_H

#include "engine/backend/backend.h"

extern const hd_backend hd_cuda_backend;

#endif
