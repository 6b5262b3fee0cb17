// What follows from the way values and control pass through one PTX function. O(length).
#ifndef HD_CODEGEN_PTX_FLOW_H
#define HD_CODEGEN_PTX_FLOW_H

#include "engine/ir/ptx.h"

// Whether it may wait for another block: it reads, in a loop, a value that one may change
// meanwhile. A function that is not an entry counts as a loop, since it may be called in one.
bool hd_ptx_may_poll(const hd_ptx_item *function, hd_arena *scratch);

#endif
