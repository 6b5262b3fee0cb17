// Users' kernels on cpu devices, through the interpreter. It has addresses of its own, in which
// each allocation, each table of arguments and each variable of a module is a region.
#ifndef HD_BACKEND_CPU_KERNELS_H
#define HD_BACKEND_CPU_KERNELS_H

#include "engine/backend/arguments.h"
#include "engine/backend/layout.h"
#include "engine/interpreter/interpreter.h"

typedef struct hd_cpu_kernels hd_cpu_kernels;
typedef struct hd_cpu_launch hd_cpu_launch;

// Decodes all the code that is to run, or refuses it. *out is NULL where there is none.
hd_status hd_cpu_load_kernels(const hd_executable *exe, bool is_checked, hd_arena *arena,
                              hd_cpu_kernels **out, hd_error *err);

// The launch of a step alone, or that of the wrapper of a batch. NULL where there is none, or
// `kernels` is NULL.
hd_cpu_launch *hd_cpu_step_launch(const hd_cpu_kernels *kernels, uint32_t step);
hd_cpu_launch *hd_cpu_batch_launch(const hd_cpu_kernels *kernels, uint32_t command);

// For the device's own thread, before each replay.
void hd_cpu_start_kernels(hd_cpu_kernels *kernels, uint32_t device,
                          const hd_environment *environment);
// Returns HD_NONE, or the step that has failed.
uint32_t hd_cpu_run_launch(hd_cpu_kernels *kernels, hd_cpu_launch *launch);
// For that step.
hd_status hd_cpu_report_fault(const hd_cpu_kernels *kernels, uint32_t step, hd_error *err);

// Makes each running launch fail soon, and each later one. Any thread may call it. Accepts NULL.
void hd_cpu_cancel_kernels(hd_cpu_kernels *kernels);

#endif
