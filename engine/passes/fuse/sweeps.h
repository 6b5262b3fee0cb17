// Fusion across the rounds of a loop, for a stencil that goes back and forth between two buffers.
// A sweep is one run of one of its two tasks.
#ifndef HD_PASSES_FUSE_SWEEPS_H
#define HD_PASSES_FUSE_SWEEPS_H

#include "engine/ir/program.h"

// The two tasks of a loop's body. In turn 0 and turn 1, each reads what the other wrote.
typedef struct {
  const hd_task *tasks[2];
  hd_formula formulas[2];
  const hd_affine_access *affines[2];  // By access, then by index().
  uint32_t reach[2][2];  // By turn and axis: how far away the elements that it reads are.
  hd_box halos[2];       // By turn: its target, with all that the other reads around it.
} hd_sweep_pair;

// Whether the block is such a loop.
bool hd_find_sweep_pair(const hd_program *program, uint32_t block, hd_arena *arena,
                        hd_sweep_pair *out);
// The task for `sweeps.count` sweeps, of which the first and the last are of `turn`.
hd_task hd_make_sweeps(const hd_sweep_pair *pair, uint32_t turn, hd_sweeps sweeps, hd_arena *arena);

// A loop of `rounds` rounds, and after it some more kernels. Each count of sweeps is odd.
typedef struct {
  uint64_t rounds;
  uint32_t counts[6], kernel_count;  // The first two are the loop's.
  uint32_t tile[2];
} hd_sweep_schedule;

// Returns whether any schedule beats one sweep a kernel. With `keeps_both`, the first turn's target
// is up to date at the end too.
bool hd_schedule_sweeps(const hd_program *program, const hd_sweep_pair *pair, uint64_t rounds,
                        bool keeps_both, hd_sweep_schedule *out);

#endif
