// Takes the choice of rounding from the assembler. PTX lets it contract a `mul` and an `add` that
// name no rounding mode, and whether it does changes with the code around them. So a kernel would
// round otherwise inside a wrapper, unless both are built from PTX that leaves no choice.
#ifndef HD_TOOLCHAIN_ROUNDING_H
#define HD_TOOLCHAIN_ROUNDING_H

#include "engine/ir/facts.h"
#include "engine/ir/machine.h"
#include "engine/ir/program.h"

// The text with a rounding mode on every float `mul`, `add` and `sub`, and with `may_contract`, an
// `fma` for each product and sum that are contracted. `text` itself where that changes nothing, or
// it is not PTX. O(length).
const char *hd_ptx_fix_rounding(const char *text, bool may_contract, hd_arena *arena);

// Does that to the PTX of each image, and assembles those of a GPU again. An image that cannot be
// assembled as it was stays as it is, and its kernels are then never rewritten.
hd_status hd_fix_rounding(const hd_module *module, const hd_machine *machine, hd_arena *arena,
                          hd_module_facts *facts, hd_error *err);

#endif
