// Copies of an entry that take more arguments: part kernels (see ir/split.h) and indirect ones.
#ifndef HD_PTX_ENTRY_COPIES_H
#define HD_PTX_ENTRY_COPIES_H

#include "engine/ir/program.h"
#include "engine/ptx/parser.h"

// Adds the text of an entry `symbol` for the entry's own module. It is right only if no function
// that the entry calls reads the geometry. O(length).
void hd_ptx_write_part(const hd_ptx_item *entry, const char *symbol, uint32_t axis, bool has_lines,
                       hd_text *text);

// NULL, or a clause that says why the next function cannot be used.
const char *hd_ptx_obstacle_to_indirection(const hd_ptx *ptx, const hd_ptx_item *entry,
                                           const hd_indirection *how, hd_arena *scratch);
void hd_ptx_write_indirect(const hd_ptx_item *entry, const char *symbol, const hd_indirection *how,
                           bool has_lines, hd_text *text);

#endif
