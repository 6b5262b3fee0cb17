// Times the replays of a plan.
#ifndef HD_API_TUNE_STOPWATCH_H
#define HD_API_TUNE_STOPWATCH_H

#include "engine/api/handles.h"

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

#endif
