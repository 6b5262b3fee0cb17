// List scheduling: the model in which placements are made and compared.
//
// All rounds of a loop are scheduled as one, with its tasks and the edges among them stretched by
// the number of rounds. So what happens in every round outweighs what happens once. A
// `while` counts as all of its `max` rounds, and an `if` as both of its branches.
#ifndef HD_PASSES_PLACE_SCHEDULE_H
#define HD_PASSES_PLACE_SCHEDULE_H

#include "engine/passes/place/memory_use.h"
#include "engine/passes/place/problem.h"

// What each condition costs in a conditional that spans devices: the host reads it, and launches
// what follows on devices that have gone idle.
enum { HD_HOST_TRIP_NS = 12000 };

typedef struct {
  hd_assignment *assignments;  // By vertex, in stretched time.
  hd_ids
      sequence;  // The vertices as they were assigned: basic block by basic block, sources first.
  double *block_ends_ns;  // By block.
  double makespan_ns;
} hd_schedule;

// Assigns the vertices of each basic block, the ready one with the highest priority first. Each
// goes to devices[v] or, where that is HD_NONE, to the device where it ends soonest: among those
// that have room, if `memory_use` is not NULL. O(edges * devices + vertices * log vertices).
hd_schedule hd_list_schedule(const hd_problem *problem, const double *priorities,
                             const uint32_t *devices, hd_memory_use *memory_use, hd_arena *arena);

#endif
