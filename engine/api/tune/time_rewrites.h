// Times whole replays under different sets of rewrites.
#ifndef HD_API_TUNE_TIME_REWRITES_H
#define HD_API_TUNE_TIME_REWRITES_H

#include "engine/api/handles.h"
#include "engine/ir/profile.h"

typedef struct {
  hd_replay_choice best;  // Without its key; its time is 0 where none was timed...
  const char *notice;     // ...and this says why.
} hd_rewrite_timing;

// `measured_ns` is as in hd_code_info. Inputs that have no value are zeros.
hd_status hd_time_rewrites(const heddle_plan *plan, const hd_machine *machine,
                           const double *measured_ns, hd_arena *arena, hd_rewrite_timing *out,
                           hd_error *err);

#endif
