// A conditional that its GPU decides, with no trip to the host: the kernel of its condition sets
// the value of a conditional node in a graph.
#ifndef HD_BACKEND_CUDA_CONDITIONALS_H
#define HD_BACKEND_CUDA_CONDITIONALS_H

#include "engine/backend/cuda/capture.h"

// Makes the block's graph. If CUDA refuses it, this adds to *refusal and sets *is_refused instead.
hd_status hd_cuda_build_conditional(hd_cuda_executor *p, hd_cuda_capturer *capturer, uint32_t block,
                                    hd_refusal *refusal, bool *is_refused, hd_arena *arena,
                                    hd_error *err);

#endif
