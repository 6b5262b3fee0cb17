// The text of `nvidia-smi topo -m` and `topo -p2p`, as people paste it.
#ifndef HD_LOAD_SMI_H
#define HD_LOAD_SMI_H

#include "engine/ir/machine.h"

// Whether some line is a table's heading, or starts as one of its rows does.
bool hd_smi_is_present(const char *text);

hd_status hd_smi_read(const char *text, hd_arena *arena, hd_topology *out, hd_error *err);

#endif
