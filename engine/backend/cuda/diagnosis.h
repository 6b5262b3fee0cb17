// How far the devices have got, for the reports of a fault and of a time-out. Where nothing is
// captured, each stream writes a progress word (backend/progress.h) to pinned memory as it goes,
// which can still be read after a fault. Graphs tell only what their events do.
#ifndef HD_BACKEND_CUDA_DIAGNOSIS_H
#define HD_BACKEND_CUDA_DIAGNOSIS_H

#include "engine/backend/cuda/executor.h"

// Leaves p->progress_words NULL where the commands are captured.
hd_status hd_cuda_open_progress(hd_cuda_executor *p, hd_error *err);

// For the replay that is being launched. The command's device must be current.
hd_status hd_cuda_note_progress(hd_cuda_executor *p, uint32_t command, bool has_ended,
                                hd_error *err);

// Adds to the error of a HEDDLE_FAULT what is known about the node.
void hd_cuda_blame(hd_cuda_executor *p, hd_error *err);

// As in hd_backend.
hd_status hd_cuda_inspect(hd_cuda_executor *p, uint64_t replay, hd_progress *out, hd_error *err);

#endif
