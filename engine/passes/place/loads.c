#include "engine/passes/place/loads.h"

#include <math.h>

void hd_loads_add(hd_loads *loads, const hd_paths *paths, uint32_t from, uint32_t to,
                  uint64_t bytes, double rounds) {
  hd_path path = hd_path_between(paths, from, to, bytes);
  if (path.medium == HD_LINK_OWN) return;
  bool is_pcie = path.medium == HD_LINK_PCIE;
  loads->is_loaded = true;
  loads->out_ns[is_pcie][from] += path.busy_ns * rounds;
  loads->out_receivers[is_pcie][from] |= UINT32_C(1) << to;
  loads->in_ns[is_pcie][to] += path.busy_ns * rounds;
  int source = paths->machine->devices[from].numa, target = paths->machine->devices[to].numa;
  if (!is_pcie || source == target || source < 0 || target < 0) return;
  loads->sockets_ns[source < target] += path.busy_ns * rounds;
  loads->socket_receivers[source < target] |= UINT32_C(1) << to;
}

void hd_loads_settle(hd_loads *loads, const hd_machine *machine, const double *starts_ns,
                     double *ends_ns) {
  if (!loads->is_loaded) return;
  for (uint32_t d = 0; d < machine->device_count; d++) {
    double longest_ns = 0;
    for (int kind = 0; kind < 2; kind++) {
      longest_ns = fmax(longest_ns, loads->in_ns[kind][d]);
      if (loads->socket_receivers[kind] >> d & 1)
        longest_ns = fmax(longest_ns, loads->sockets_ns[kind]);
      for (uint32_t from = 0; from < machine->device_count; from++)
        if (loads->out_receivers[kind][from] >> d & 1)
          longest_ns = fmax(longest_ns, loads->out_ns[kind][from]);
    }
    ends_ns[d] = fmax(ends_ns[d], starts_ns[d] + longest_ns);
  }
  *loads = (hd_loads){0};
}
