// How long each shared link is taken up. Transfers are not assigned on links one by one; instead a
// basic block cannot end on a device before the links that feed it have carried their load.
#ifndef HD_PASSES_PLACE_LOADS_H
#define HD_PASSES_PLACE_LOADS_H

#include "engine/passes/common/paths.h"

// All zeros is no load.
typedef struct {
  // By device: [0] is its port on a switch, and [1] its PCIe lanes.
  double out_ns[2][HD_MAX_DEVICES], in_ns[2][HD_MAX_DEVICES];
  double sockets_ns[2];  // Between NUMA nodes: [0] to one of a lower number, and [1] to a higher.
  // Likewise, with a bit for each device that the load goes to.
  uint32_t out_receivers[2][HD_MAX_DEVICES], socket_receivers[2];
  bool is_loaded;
} hd_loads;

void hd_loads_add(hd_loads *loads, const hd_paths *paths, uint32_t from, uint32_t to,
                  uint64_t bytes, double rounds);

// Puts off each device's end as far as its links need from its start, and clears the loads.
void hd_loads_settle(hd_loads *loads, const hd_machine *machine, const double *starts_ns,
                     double *ends_ns);

#endif
