// Finds the edges that keep a sequence of items in order on the memory that they share: read after
// write, write after read and write after write, on regions. The items are tasks on buffers, or
// steps on replicas.
#ifndef HD_PASSES_COMMON_HAZARDS_H
#define HD_PASSES_COMMON_HAZARDS_H

#include "engine/ir/plan.h"
#include "engine/passes/common/dag.h"

typedef struct hd_hazards hd_hazards;

hd_hazards *hd_hazards_of_tasks(const hd_program *program, hd_arena *arena);
// The steps are the plan's, or are to be.
hd_hazards *hd_hazards_of_steps(const hd_plan *plan, const hd_steps *steps, hd_arena *arena);

// A vertex with no work, through which many items wait for many others.
typedef struct {
  uint32_t origin;  // The vertex that it was made for, which comes after all that the join does.
  uint32_t space;   // The buffer or the replica.
} hd_join;

// Vertex `lap * (end - first) + item - first` is an item, and the joins follow the last of those.
// All edges into a join come before any edge out of it. Edges may repeat.
typedef struct {
  uint32_t item_count;
  HD_VEC(hd_join) joins;
  hd_edges edges;
} hd_hazard_graph;

// Goes `laps` times through the items from `first` to `end`. Two laps show what one round of a
// loop owes the next. O(log) for each access, apart from the edges found.
hd_hazard_graph hd_hazards_scan(hd_hazards *hazards, uint32_t first, uint32_t end, uint32_t laps,
                                hd_arena *arena);

#endif
