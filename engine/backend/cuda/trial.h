// Sends a pattern over a link, in each way that a replay may use it.
#ifndef HD_BACKEND_CUDA_TRIAL_H
#define HD_BACKEND_CUDA_TRIAL_H

#include "engine/backend/cuda/table.h"

// GPU `own` has peer access to `far`, or is that GPU. Sets *fault if data is lost, and otherwise
// leaves it alone. It changes the current context.
hd_status hd_cuda_try_link(const hd_cuda_table *cuda, int own, int far, const char **fault,
                           hd_error *err);

#endif
