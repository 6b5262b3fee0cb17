// What follows from the way values and control pass through one PTX function. Each is O(length).
#ifndef HD_CODEGEN_PTX_FLOW_H
#define HD_CODEGEN_PTX_FLOW_H

#include "engine/ir/ptx.h"

// Whether it may wait for another block: it reads, in a loop, a value that one may change
// meanwhile. A function that is not an entry counts as a loop, since it may be called in one.
bool hd_ptx_may_poll(const hd_ptx_item *function, hd_arena *scratch);

// Whether it has a `mul` that names no rounding. The assembler may contract that with a sum.
bool hd_ptx_may_contract(const hd_ptx_item *function);

// Whether such a `mul` of an argument is parted from its sum by a branch. The assembler moves it to
// the sum where the argument is a constant, as in a launch, but not where it is in a register.
bool hd_ptx_carries_product(const hd_ptx_item *function, hd_arena *scratch);

#endif
