// What `tune` measures.
#ifndef HD_API_TUNE_TIMING_H
#define HD_API_TUNE_TIMING_H

#include "engine/api/handles.h"
#include "engine/ir/profile.h"

// Times the replays of a plan.

// Replays go on until there have been `most`, or until they have taken `enough_ns` and there have
// been `fewest`, or until they have taken `limit_ns`. The first warms the device, and its time
// counts towards these only where it is over the limit.
typedef struct {
  uint32_t fewest, most;
  double enough_ns, limit_ns;
} hd_replay_budget;

// Makes an exec and replays it. *fastest_ns is at least 1.
hd_status hd_time_replays(const heddle_plan *plan, hd_replay_budget budget, double *fastest_ns,
                          hd_error *err);

// Times one task of a plan, alone on one device and on buffers of its own.

// *ns is what the task adds to a chain of launches; 0 where it does not fit on the device.
hd_status hd_time_task(const heddle_plan *plan, const hd_machine *machine, uint32_t task,
                       uint32_t device, double *ns, hd_error *err);

// Times whole replays under different sets of rewrites.
typedef struct {
  hd_replay_choice best;  // Without its key; its time is 0 where none was timed...
  const char *notice;     // ...and this says why.
} hd_rewrite_timing;

// `measured_ns` is as in hd_code_info. Inputs that have no value are zeros.
hd_status hd_time_rewrites(const heddle_plan *plan, const hd_machine *machine,
                           const double *measured_ns, hd_arena *arena, hd_rewrite_timing *out,
                           hd_error *err);

#endif
