// The text of `nvidia-smi topo -m`, as people paste it.
#ifndef HD_LOAD_SMI_H
#define HD_LOAD_SMI_H

#include "engine/ir/machine.h"

// Whether some line starts as the table's heading or one of its rows does.
bool hd_smi_is_present(const char *text);

hd_status hd_smi_read(const char *text, hd_arena *arena, hd_topology *out, hd_error *err);

#endif
