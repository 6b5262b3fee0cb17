// Loading and launching kernels.
#ifndef HD_BACKEND_CUDA_KERNELS_H
#define HD_BACKEND_CUDA_KERNELS_H

#include "engine/backend/cuda/executor.h"

// Loads one of the executable's functions on a device, unless that has been done.
hd_status hd_cuda_load_function(hd_cuda_executor *p, uint32_t device, uint32_t function,
                                hd_error *err);
// The same on the current device. Returns CUDA's result.
int hd_cuda_try_load(hd_cuda_executor *p, uint32_t d, uint32_t id,
                     struct cudaFuncAttributes *attributes);

// One launch, which is one node in a capture. The command's device must be current.
hd_status hd_cuda_enqueue_kernel(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err);

// The command's present arguments, as its node in a graph takes them.
struct cudaKernelNodeParams hd_cuda_kernel_params(const hd_cuda_executor *p,
                                                  const hd_cuda_command *command);

// A launch on a device's stream, with its attributes. `config` points into it, so it must not move.
typedef struct {
  cudaLaunchConfig_t config;
  cudaLaunchAttribute attributes[4];
} hd_cuda_config;

void hd_cuda_configure(const hd_cuda_executor *p, uint32_t device, const hd_launch *launch,
                       hd_cuda_config *out);

// ---- admit.c

// Loads the function of a user's command, and lets it have the shared memory and the clusters that
// the command asks for, or refuses what the device cannot run.
hd_status hd_cuda_load_kernel(hd_cuda_executor *p, const hd_command *command, hd_arena *arena,
                              hd_error *err);

// ---- variables.c

// The module's variables that one launch binds.
typedef struct hd_cuda_variables {
  void **addresses;             // By the kernel's symbol.
  cudaGraphNode_t kernel_node;  // Once captured. Copies may follow it.
} hd_cuda_variables;

static inline cudaGraphNode_t hd_cuda_kernel_node(const hd_cuda_command *command) {
  return command->variables ? command->variables->kernel_node : command->work_node;
}

// Sets ready->variables, if the loaded kernel has `symbols`.
hd_status hd_cuda_find_variables(hd_cuda_executor *p, hd_cuda_command *ready, hd_arena *arena,
                                 hd_error *err);
// Counts the nodes of the copies, but not the kernel's.
hd_status hd_cuda_enqueue_with_variables(hd_cuda_executor *p, const hd_cuda_command *ready,
                                         size_t *node_count, hd_error *err);

#endif
