// Turns a loop that spans devices into a line on each: see ir/lines.h.
#ifndef HD_PASSES_LOWER_LINES_H
#define HD_PASSES_LOWER_LINES_H

#include "engine/ir/lines.h"

// Whether its devices would lose less by running one command at a time than they gain from flags.
bool hd_lines_pay(const hd_executable *exe, uint32_t block, hd_arena *scratch);

// Gives the block and those inside it their lines, and adds their flags. `graphs` is by device, and
// takes the events that cross the block's border. False, with nothing changed, where devices that
// wait for each other have no link.
bool hd_make_lines(hd_executable *exe, uint32_t block, bool allows_early_launches,
                   hd_device_graph *graphs, hd_arena *arena);

#endif
