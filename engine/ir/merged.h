// A merged kernel is generated code that runs launches of one shape, its *members*, block by block:
// each block does its part of one after another. With one member, it only changes how that is
// launched.
//
// A *cell* is registers that stand for some bytes of a thread's memory. Stores go there, loads take
// what is there, and it is *flushed* to memory only when that is needed, or at the end.
#ifndef HD_IR_MERGED_H
#define HD_IR_MERGED_H

#include "engine/ir/executable.h"

enum { HD_MOST_CELLS = 64 };

// A load or a store.
typedef struct {
  uint32_t site;     // As in hd_access_function.
  uint32_t cell;     // HD_NONE if it goes straight to memory.
  uint64_t flushed;  // A bit for each cell that is flushed before it.
} hd_merged_access;

typedef struct {
  uint32_t function;
  // Either of these flushes all cells first.
  bool follows_barrier, keeps_branches;
  uint32_t arg_count;
  const uint32_t *params;            // By argument: the kernel's parameter that holds it.
  const hd_merged_access *accesses;  // By site of its legality; NULL if it uses no cells.
} hd_merged_body;

typedef struct hd_merged_kernel {
  const hd_merged_body *bodies;  // By member.
  uint32_t body_count, param_count;
  uint32_t block[3];    // The members' size.
  uint64_t dead_cells;  // Those that are not flushed at the end.
  // One of its blocks runs `coarsening * packing` blocks that follow each other along the axis.
  // Each thread does the work of `coarsening`, and `packing` are side by side.
  uint32_t axis, coarsening, packing;
} hd_merged_kernel;

typedef struct {
  uint32_t first[3], end[3];
} hd_block_box;

static inline uint64_t hd_block_box_volume(const hd_block_box *box) {
  return (uint64_t)(box->end[0] - box->first[0]) * (box->end[1] - box->first[1]) *
         (box->end[2] - box->first[2]);
}

// Commands in a row, each after the one before, that run some steps between them. With more than
// one command, each runs a band of blocks along the axis, and none has events.
typedef struct {
  hd_members members;  // In the plan's order.
  uint32_t command_count, axis;
} hd_merged_run;

typedef struct hd_merged_launch {
  const hd_merged_kernel *kernel;
  hd_block_box blocks;  // Of its members' grid.
  const hd_merged_run *run;
  uint32_t position;      // Among the run's commands.
  uint32_t first_member;  // Among the run's members.
} hd_merged_launch;

// The steps that a command answers for. The first command of a run does so for all of it.
hd_members hd_command_members(const hd_command *command);

// How many commands do that work, for one that is not later in a run.
static inline uint32_t hd_command_run_length(const hd_command *command) {
  return command->kind == HD_COMMAND_MERGED ? command->merged->run->command_count : 1;
}

// The blocks of the launch itself.
void hd_merged_grid(const hd_merged_launch *launch, uint32_t out[3]);

// ---- What a step's threads touch

typedef struct {
  const hd_located_access *items;  // NULL where that is not known.
  uint32_t count;
  const hd_command *step;
} hd_located_accesses;

hd_located_accesses hd_locate_accesses(const hd_executable *exe, const hd_command *step,
                                       hd_arena *arena);

// The rounds of an unrolled loop ask about the same steps again. It starts as zeros.
typedef struct {
  struct {
    const hd_command *a, *b;
    hd_distances distances;
  } entries[256];
} hd_distance_cache;

// Of a's threads from b's.
hd_distances hd_find_distances(const hd_located_accesses *a, const hd_located_accesses *b,
                               hd_distance_cache *cache);

// How far apart two threads may be that depend on each other.
typedef enum { HD_IN_THREAD, HD_IN_BLOCK, HD_IN_GRID } hd_dependence_scope;
hd_dependence_scope hd_scope_of(const hd_distances *distances);

// Holds the blocks of the step that write anything, and at least one.
hd_block_box hd_writing_blocks(const hd_located_accesses *accesses);

#endif
