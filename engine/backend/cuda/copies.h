// A copy of any view, in as few calls as its strides allow.
#ifndef HD_BACKEND_CUDA_COPIES_H
#define HD_BACKEND_CUDA_COPIES_H

#include "engine/backend/cuda/executor.h"

// Access 0 of the loop nest is the target's, and access 1 the source's. The stream's context must
// be current. Adds the number of calls, each a node in a capture, to *node_count.
hd_status hd_cuda_enqueue_copy(hd_cuda_executor *p, cudaStream_t stream, const hd_loop_nest *nest,
                               size_t element_bytes, char *to, const char *from, size_t *node_count,
                               hd_error *err);

#endif
