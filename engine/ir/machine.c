#include "engine/ir/machine.h"

#include "engine/base/text.h"

hd_machine hd_machine_uniform(uint32_t device_count, hd_arena *arena) {
  static const hd_link EIGHTEEN_NVLINKS = {HD_LINK_SWITCH, 18 * 22e9, 2000, "NV18"};
  hd_machine machine = {
      .backend = HD_BACKEND_CPU,
      .device_count = device_count,
      .devices = HD_NEW_ARRAY(arena, hd_device, device_count),
      .links = HD_NEW_ARRAY(arena, hd_link, (size_t)device_count * device_count),
  };
  for (uint32_t d = 0; d < device_count; d++) {
    machine.devices[d] = (hd_device){.name = "cpu",
                                     .speed = 1,
                                     .sm_count = HD_REFERENCE_SM_COUNT,
                                     .arch = HD_REFERENCE_ARCH,
                                     .numa = -1,
                                     .host_bytes_per_second = 25e9};
    for (uint32_t to = 0; to < device_count; to++)
      *hd_machine_link(&machine, d, to) = EIGHTEEN_NVLINKS;
  }
  return machine;
}

hd_machine hd_machine_copy(const hd_machine *machine, hd_arena *arena) {
  size_t count = machine->device_count;
  hd_machine copy = *machine;
  copy.devices = HD_COPY_ARRAY(arena, hd_device, machine->devices, count);
  copy.links = HD_COPY_ARRAY(arena, hd_link, machine->links, count * count);
  for (size_t d = 0; d < count; d++) copy.devices[d].name = hd_strdup(arena, copy.devices[d].name);
  return copy;
}

const char *hd_backend_name(hd_backend_kind backend) {
  return backend == HD_BACKEND_CUDA ? "cuda" : "cpu";
}
