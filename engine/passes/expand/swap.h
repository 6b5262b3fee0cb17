// The `swap` of a loop.
#ifndef HD_PASSES_EXPAND_SWAP_H
#define HD_PASSES_EXPAND_SWAP_H

#include "engine/passes/expand/expander.h"

// After how many rounds each name has its own buffer again.
uint32_t hd_swap_period(const hd_node *loop);
hd_status hd_check_swaps(hd_expander *x, const hd_node *loop);

// For what is expanded from now on, as after one more round.
void hd_swap_names(hd_env *env, const hd_node *loop);

// The names must have their own buffers. Gives each what it would stand for after so many rounds.
hd_status hd_swap_contents(hd_expander *x, const hd_node *loop, uint32_t turns);

#endif
