// One command of any kind on its device's stream, whether that is being captured or not.
#ifndef HD_BACKEND_CUDA_COMMANDS_H
#define HD_BACKEND_CUDA_COMMANDS_H

#include "engine/backend/cuda/executor.h"

// Resolves the command's relocations for the current slot, and loads all that it needs on its
// device.
hd_status hd_cuda_prepare(hd_cuda_executor *p, hd_cuda_command *ready, hd_arena *arena,
                          hd_error *err);

// Puts the command on the stream of its device, which must be current. Adds the number of graph
// nodes that a capture makes of it to *node_count.
hd_status hd_cuda_enqueue(hd_cuda_executor *p, const hd_cuda_command *ready, size_t *node_count,
                          hd_error *err);

// Access 0 of the loop nest is the target's, and access 1 the source's. The stream's context must
// be current. Adds the number of calls, each a node in a capture, to *node_count.
hd_status hd_cuda_enqueue_copy(hd_cuda_executor *p, cudaStream_t stream, const hd_loop_nest *nest,
                               size_t element_bytes, char *to, const char *from, size_t *node_count,
                               hd_error *err);

// Fills the current slot's tables in, and uploads them. They are freed with their devices.
hd_status hd_cuda_upload_arg_tables(hd_cuda_executor *p, hd_arena *arena, hd_error *err);

// Brings the arguments that use scalars or the caller's memory up to date with the slot's, after
// the work that is queued and before the next replay. One launch on a device changes any number of
// them.
hd_status hd_cuda_patch_arg_tables(hd_cuda_executor *p, hd_error *err);

#endif
