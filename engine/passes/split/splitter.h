// What the files of the split pass share.
#ifndef HD_PASSES_SPLIT_SPLITTER_H
#define HD_PASSES_SPLIT_SPLITTER_H

#include "engine/ir/split.h"
#include "engine/passes/footprints/launch.h"
#include "engine/passes/passes.h"

typedef struct {
  const hd_program *program;  // With its footprints.
  const hd_code_info *info;
  const hd_machine *machine;
  hd_splitting made;
  const char **obstacles;  // By kernel: NULL until it is judged, and "" if its code may be split.
  uint32_t effort;         // As for hd_find_witness.
  hd_arena *arena, *brief;
} hd_splitter;

// ---- launches.c

// NULL, or a clause such as "it is a cooperative launch".
const char *hd_obstacle_to_splitting(hd_splitter *s, const hd_task *task);

// The axis of the grid along which a part touches least of the buffers' rows, and does not meet the
// others if that can be.
uint32_t hd_choose_grid_axis(hd_splitter *s, const hd_task *task, uint32_t parts);

// Gives the split its kernel and its private copies. Returns NULL, or a clause that says where two
// parts meet. Only `is_thorough` looks between all neighbours, and for the blocks.
const char *hd_split_launch(hd_splitter *s, const hd_task *task, bool is_thorough, hd_split *split);

// What the first of the parts touches.
hd_planned_accesses hd_first_part_accesses(hd_splitter *s, const hd_task *task,
                                           const hd_split *split);

#endif
