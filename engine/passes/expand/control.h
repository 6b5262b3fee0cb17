// The nodes that make control blocks: `repeat`, `while` and a run-time `if`.
#ifndef HD_PASSES_EXPAND_CONTROL_H
#define HD_PASSES_EXPAND_CONTROL_H

#include "engine/passes/expand/expander.h"

typedef hd_status (*hd_list_expander)(hd_expander *x, const hd_nodes *nodes);

hd_status hd_expand_repeat(hd_expander *x, const hd_node *node, hd_list_expander expand_list);
hd_status hd_expand_while(hd_expander *x, const hd_node *node, hd_list_expander expand_list);
hd_status hd_expand_branches(hd_expander *x, const hd_node *node, hd_list_expander expand_list);

#endif
