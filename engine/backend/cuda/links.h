// Peer access between GPUs.
#ifndef HD_BACKEND_CUDA_LINKS_H
#define HD_BACKEND_CUDA_LINKS_H

#include "engine/backend/cuda/table.h"
#include "engine/ir/executable.h"

// The fault of a link that might work if other GPUs were not peers already.
extern const char HD_TOO_MANY_PEERS[];

// Turns on peer access between two GPUs, and tries it both ways. Where it does not work, *fault
// says why, and access is as it was before. It changes the current context.
hd_status hd_cuda_open_link(const hd_cuda_table *cuda, int first, int second, const char **fault,
                            hd_error *err);

// As in hd_backend.
hd_status hd_cuda_open_links(const hd_executable *exe, const char **faults, hd_error *err);

#endif
