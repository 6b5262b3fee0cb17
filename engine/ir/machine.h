// Devices and links, as plain data.
#ifndef HD_IR_MACHINE_H
#define HD_IR_MACHINE_H

#include "engine/base/arena.h"

enum { HD_MAX_DEVICES = 32 };

typedef enum { HD_BACKEND_CPU, HD_BACKEND_CUDA } hd_backend_kind;

// A device of speed 1 is an H100.
enum { HD_REFERENCE_SM_COUNT = 132, HD_REFERENCE_ARCH = 90 };

typedef struct {
  const char *name;
  double speed;
  uint64_t memory_bytes;  // 0 where there is no known limit.
  uint32_t sm_count;
  uint32_t arch;  // Compute capability, such as 90.
  int ordinal;    // CUDA's number for the GPU.
} hd_device;

// One way.
typedef struct {
  double bytes_per_second;
  double latency_ns;
} hd_link;

typedef struct {
  hd_backend_kind backend;
  bool is_split;  // The devices are parts of one GPU, of sm_count SMs each.
  uint32_t device_count;
  hd_device *devices;
  hd_link *links;  // [from * device_count + to]
} hd_machine;

// `device_count` cpu devices, planned as like GPUs on one switch.
hd_machine hd_machine_uniform(uint32_t device_count, hd_arena *arena);
hd_machine hd_machine_copy(const hd_machine *machine, hd_arena *arena);

static inline hd_link *hd_machine_link(const hd_machine *machine, uint32_t from, uint32_t to) {
  return &machine->links[from * machine->device_count + to];
}

const char *hd_backend_name(hd_backend_kind backend);

// What `--devices` asks for.
typedef enum {
  HD_DEVICES_AUTO,
  HD_DEVICES_LISTED,
  HD_DEVICES_SPLIT,
  HD_DEVICES_CPU
} hd_devices_kind;

typedef struct {
  hd_devices_kind kind;
  uint32_t count;  // 0 for auto.
  // CUDA's numbers for listed devices; SM counts for a split, or zeros for equal parts.
  uint32_t numbers[HD_MAX_DEVICES];
} hd_devices_spec;

#endif
