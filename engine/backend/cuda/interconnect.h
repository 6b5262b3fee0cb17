// How GPUs are connected, as NVML and sysfs tell it. Either may be absent, or refuse any question.
#ifndef HD_BACKEND_CUDA_INTERCONNECT_H
#define HD_BACKEND_CUDA_INTERCONNECT_H

#include "engine/backend/cuda/nvml.h"
#include "engine/ir/machine.h"

// An address on the PCI bus, as one number that sorts as nvidia-smi does.
typedef uint64_t hd_bus_address;

// How one GPU is attached.
typedef struct {
  hd_bus_address address;
  hd_nvml_device handle;  // NULL where NVML does not know the GPU.
  int numa;               // -1 where it is not known.
  double pcie_scale;      // Its bandwidth over that of 16 lanes of PCIe 4.
  double host_bytes_per_second;
  uint32_t arch;
  uint32_t switch_link_count, direct_link_count;
  hd_bus_address direct_links[HD_NVML_MOST_LINKS];  // The far end of each.
} hd_interconnect;

// From "0000:1B:00.0".
hd_bus_address hd_bus_address_of(const char *bus_id);

hd_interconnect hd_interconnect_find(const hd_system *system, const char *bus_id, uint32_t arch);

// For two GPUs that have peer access.
hd_link hd_interconnect_link(const hd_system *system, const hd_interconnect *a,
                             const hd_interconnect *b);

#endif
