#include "engine/ir/code_info.h"

enum { FIRST_ARCH_WITH_CLUSTERS = 90 };

uint32_t hd_barred_devices(const hd_program *program, const hd_task *task, const hd_code_info *info,
                           const hd_machine *machine) {
  if (!task->launch) return 0;
  const hd_module_info *module =
      &info->modules[program->kernels.items[task->launch->kernel].module];
  uint32_t without_code = 0, without_clusters = 0;
  for (uint32_t d = 0; d < machine->device_count; d++) {
    uint32_t arch = machine->devices[d].arch;
    without_code |= (uint32_t)(hd_find_missing(module, arch) != NULL) << d;
    without_clusters |= (uint32_t)(task->launch->cluster[0] && arch < FIRST_ARCH_WITH_CLUSTERS)
                        << d;
  }
  uint32_t barred = without_code | without_clusters;
  return (uint32_t)__builtin_popcount(barred) == machine->device_count ? without_code : barred;
}
