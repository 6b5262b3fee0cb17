// What cuda.c's table of entry points is made of.
#ifndef HD_BACKEND_CUDA_ENTRY_POINTS_H
#define HD_BACKEND_CUDA_ENTRY_POINTS_H

#include "engine/backend/backend.h"
#include "engine/backend/cuda/executor.h"
#include "engine/backend/cuda/table.h"
#include "engine/ir/executable.h"

// Finding out about GPUs. All are as in hd_backend, and leave the caller's context current, but the
// last.
hd_status hd_cuda_probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                        hd_error *err);
hd_status hd_cuda_measure(hd_machine *machine, hd_text *notice, hd_error *err);
void hd_cuda_wake(int ordinal);

// Peer access between GPUs.

// The fault of a link that might work if other GPUs were not peers already.
extern const char HD_TOO_MANY_PEERS[];

// Turns on peer access between two GPUs, and tries it both ways. Where it does not work, *fault
// says why, and access is as it was before. It changes the current context.
hd_status hd_cuda_open_link(const hd_cuda_table *cuda, int first, int second, const char **fault,
                            hd_error *err);

// As in hd_backend.
hd_status hd_cuda_open_links(const hd_executable *exe, const char **faults, hd_error *err);

// Makes an executor, and releases it when its arena ends.

// As in hd_backend.
hd_status hd_cuda_create(const hd_executable *exe, const hd_executor_options *options,
                         hd_arena *arena, void **out, hd_error *err);
hd_status hd_cuda_instantiate(void *executor, const hd_executable *exe, hd_refusal *refusals,
                              bool *is_refused, hd_arena *arena, hd_error *err);

// Launching a replay.

// As in hd_backend.
hd_status hd_cuda_launch(hd_cuda_executor *p, const hd_submission *submission, hd_error *err);

#endif
