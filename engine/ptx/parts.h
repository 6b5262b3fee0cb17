// The code of part kernels. See ir/split.h.
#ifndef HD_PTX_PARTS_H
#define HD_PTX_PARTS_H

#include "engine/ptx/parser.h"

// Adds the text of an entry `symbol` for the entry's own module. It is right only if no function
// that the entry calls reads the geometry. O(length).
void hd_ptx_write_part(const hd_ptx_item *entry, const char *symbol, uint32_t axis, bool has_lines,
                       hd_text *text);

#endif
