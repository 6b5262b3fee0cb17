// What loading kernels and launching them share.
#ifndef HD_BACKEND_CPU_KERNEL_STATE_H
#define HD_BACKEND_CPU_KERNEL_STATE_H

#include "engine/backend/cpu/kernels.h"

struct hd_cpu_launch {
  const hd_command *command;
  const hd_ptx *ptx;
  hd_kernel_launch launch;  // Without its device's memory.
  bool has_static_shared;
  char *arguments;
  uint32_t *variables;  // By symbol: its mapping.
};

typedef struct {
  HD_VEC(char *) bases;        // By mapping. The variables and the table are its own.
  hd_environment environment;  // With the interpreter's addresses.
  hd_runner *runner;           // NULL for a device that has no launch.
  hd_kernel_fault fault;
  const hd_ptx *faulty_ptx;
} hd_cpu_kernel_device;

// The mappings are the allocations, then each device's table, and then the variables.
struct hd_cpu_kernels {
  const hd_executable *exe;
  hd_cpu_launch **steps, **batches;
  HD_VEC(hd_mapping) mappings;
  hd_cpu_kernel_device devices[HD_MAX_DEVICES];
  bool is_cancelled;  // Atomic.
};

static inline uint64_t hd_mapping_address(uint32_t mapping) {
  return hd_region_address(HD_FIRST_REGION + (uint64_t)mapping);
}

static inline uint32_t hd_table_mapping(const hd_executable *exe, uint32_t device) {
  return exe->allocations.count + device;
}

// "smooth.cu:12". Where `ptx` names no file, the line is one of the PTX of the step's kernel.
void hd_cpu_say_line(const hd_executable *exe, const hd_command *step, const hd_ptx *ptx,
                     const hd_ptx_token *token, char *text, size_t capacity);

#endif
