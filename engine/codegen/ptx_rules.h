// The allow-list: which kernels may be rewritten, and how far.
#ifndef HD_CODEGEN_PTX_RULES_H
#define HD_CODEGEN_PTX_RULES_H

#include "engine/ir/leeway.h"
#include "engine/ir/ptx.h"

// The functions and variables that an entry uses, at any depth, as ids of the module's items.
hd_ids hd_ptx_needs(const hd_ptx *ptx, const hd_ptx_item *entry, hd_arena *arena);

// What a module's PTX does not show.
typedef struct {
  bool has_state;  // Some of its variables change, so a rewritten kernel cannot have its own copy.
  bool has_assembler_options;  // Such as -Xptxas, which a wrapper would be assembled without.
} hd_ptx_origin;

// What may be done to the entry on a device of compute capability `arch`.
hd_leeway hd_ptx_judge(const hd_ptx *ptx, const hd_ptx_item *entry, uint32_t arch,
                       const hd_ptx_origin *origin, hd_arena *arena);

// Whether the instruction only works on registers and parameters, reads no clock, and always goes
// on to the next.
bool hd_ptx_is_private(const hd_ptx_statement *instruction);

#endif
