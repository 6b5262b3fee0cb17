// Contiguous temps that stand in for views which a kernel or a library cannot take.
#ifndef HD_PASSES_EXPAND_STAGING_H
#define HD_PASSES_EXPAND_STAGING_H

#include "engine/passes/expand/lines.h"

typedef struct {
  hd_tensor temp, view;
  hd_pos pos;
} hd_staging;

// Those that are still to be copied back.
typedef HD_VEC(hd_staging) hd_stagings;

// Replaces *t by a temp, which gets its values unless `mode` is only to write all of it.
hd_status hd_stage(hd_expander *x, const hd_node *node, hd_mode mode, hd_pos pos, hd_tensor *t,
                   hd_stagings *pending);
hd_status hd_unstage(hd_expander *x, const hd_node *node, const hd_stagings *pending);

// A line for a node of another kind, which takes no notice of that one's `split`.
hd_line hd_side_line(hd_expander *x, const hd_node *node);

#endif
