// Peer access between GPUs.
#ifndef HD_BACKEND_CUDA_LINKS_H
#define HD_BACKEND_CUDA_LINKS_H

#include "engine/backend/cuda/table.h"
#include "engine/ir/plan.h"

// Gives the current context access to the memory of GPU `peer`, if it lacks that. Sets *is_full to
// whether the driver refused because one of the two has too many peers, which is no failure.
hd_status hd_cuda_enable_peer(const hd_cuda_table *cuda, int peer, bool *is_full, hd_error *err);

// As in hd_backend.
hd_status hd_cuda_open_links(const hd_plan *plan, const char **faults, hd_error *err);

#endif
