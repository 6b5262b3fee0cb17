// Facts from compiled code. Each adds entries and a mutable global to *facts, and returns false for
// code that it cannot read.
#ifndef HD_TOOLCHAIN_INSPECT_H
#define HD_TOOLCHAIN_INSPECT_H

#include "engine/ir/facts.h"

bool hd_inspect_ptx(const char *ptx, hd_arena *arena, hd_module_facts *facts);
bool hd_inspect_cubin(hd_bytes cubin, hd_arena *arena, hd_module_facts *facts);

// Notes a variable in global memory, unless it is the compiler's own.
void hd_note_global(const char *symbol, hd_arena *arena, hd_module_facts *facts);

// A C++ symbol's name without its parameters, such as "ns::scale". Other symbols stay as they are.
const char *hd_plain_name(const char *symbol, hd_arena *arena);

#endif
