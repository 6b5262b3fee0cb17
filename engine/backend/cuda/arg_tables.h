// Each device's table of arguments, from which batches read theirs.
#ifndef HD_BACKEND_CUDA_ARG_TABLES_H
#define HD_BACKEND_CUDA_ARG_TABLES_H

#include "engine/backend/cuda/executor.h"

// Fills the current slot's tables in, and uploads them. They are freed with their devices.
hd_status hd_cuda_upload_arg_tables(hd_cuda_executor *p, hd_arena *arena, hd_error *err);

// Brings the arguments that use scalars or the caller's memory up to date with the slot's, after
// the work that is queued and before the next replay. One launch on a device changes any number of
// them.
hd_status hd_cuda_patch_arg_tables(hd_cuda_executor *p, hd_error *err);

#endif
