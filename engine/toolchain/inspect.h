// Facts from compiled code. Each adds entries and variables to *facts, and returns false for code
// that it cannot read.
#ifndef HD_TOOLCHAIN_INSPECT_H
#define HD_TOOLCHAIN_INSPECT_H

#include "engine/ir/facts.h"
#include "engine/ir/ptx.h"

bool hd_inspect_ptx(const char *text, hd_arena *arena, hd_module_facts *facts);
bool hd_inspect_cubin(hd_bytes cubin, hd_arena *arena, hd_module_facts *facts);
bool hd_inspect_fatbin(hd_bytes fatbin, hd_arena *arena, hd_module_facts *facts);

// Whether the driver can run the code on a GPU of that compute capability.
bool hd_ptx_runs_on(const char *text, uint32_t arch);
bool hd_cubin_runs_on(hd_bytes cubin, uint32_t arch);
bool hd_fatbin_runs_on(hd_bytes fatbin, uint32_t arch);

// Machine code also runs on the later GPUs of its family.
static inline bool hd_is_of_family(uint32_t built, uint32_t arch) {
  return built / 10 == arch / 10 && built <= arch;
}

// Notes a variable, unless it is the compiler's own. Fills in its name and `is_mutable`.
void hd_note_variable(hd_variable_facts variable, hd_arena *arena, hd_module_facts *facts);
// Clears `is_mutable` for the variables that no instruction can write.
void hd_find_unwritten(const hd_ptx *ptx, hd_arena *scratch, hd_module_facts *facts);
// Gives each entry its `variables`.
void hd_find_uses(const hd_ptx *ptx, hd_arena *scratch, hd_arena *arena, hd_module_facts *facts);

// A C++ symbol's name as the source would write it, such as "ns::scale<float, 16>". Other symbols
// stay as they are.
const char *hd_plain_name(const char *symbol, hd_arena *arena);
// Whether two such names differ at most in spaces and in the suffixes of numbers.
bool hd_same_name(const char *a, const char *b);

#endif
