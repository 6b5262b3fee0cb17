// List scheduling: the model in which placements are made and compared.
//
// All rounds of a loop are scheduled as one, with its tasks and the edges among them stretched by
// the number of rounds. So what happens in every round outweighs what happens once. A
// `while` counts as all of its `max` rounds, and an `if` as both of its branches.
#ifndef HD_PASSES_PLACE_SCHEDULE_H
#define HD_PASSES_PLACE_SCHEDULE_H

#include "engine/passes/place/footprint.h"
#include "engine/passes/stages.h"

// What each test costs in a choice that spans devices: the host reads it, and launches what follows
// on devices that have gone idle.
enum { HD_HOST_TRIP_NS = 12000 };

typedef struct {
  const hd_program *program;
  const hd_paths *paths;
  const hd_dependences *dependences;
  const hd_costs *costs;
  uint32_t vertex_count;
  const uint32_t *runs;  // By vertex. HD_NONE for the task that stands for a block.
  const double *rounds;  // By vertex: how often it runs in a replay.
  // Or NULL. [vertex * device_count + device] counts against that device when the scheduler
  // chooses.
  const double *outlooks_ns;
} hd_problem;

hd_problem hd_problem_make(const hd_program *program, const hd_paths *paths,
                           const hd_dependences *dependences, const hd_costs *costs,
                           hd_arena *arena);

// Of one round.
hd_cost hd_problem_cost(const hd_problem *problem, uint32_t vertex, uint32_t device);
// How often the edge is crossed in a replay.
double hd_problem_edge_rounds(const hd_problem *problem, const hd_edge *edge);
// The user's pin, or HD_NONE.
uint32_t hd_problem_pin(const hd_problem *problem, uint32_t vertex);

typedef struct {
  hd_booking *bookings;   // By vertex, in stretched time.
  hd_ids sequence;        // The vertices as they were booked: run by run, sources first.
  double *block_ends_ns;  // By block.
  double makespan_ns;
} hd_schedule;

// Books the vertices of each run, the ready one with the highest priority first. Each goes to
// devices[v] or, where that is HD_NONE, to the device where it ends soonest: among those that have
// room, if `footprint` is not NULL. O(edges * devices + vertices * log vertices).
hd_schedule hd_list_schedule(const hd_problem *problem, const double *priorities,
                             const uint32_t *devices, hd_footprint *footprint, hd_arena *arena);

#endif
