// A profile, as the planner takes it.
#ifndef HD_DRIVER_PROFILE_H
#define HD_DRIVER_PROFILE_H

#include "engine/ir/code_info.h"
#include "engine/ir/profile.h"

typedef struct {
  const double *measured_ns;  // For hd_code_info.
  const char *notice;         // Of what the profile lacks, or NULL.
  hd_rewrites rewrites;       // Those that it found best for this replay, else the usual ones.
} hd_profile_match;

hd_profile_match hd_match_profile(const hd_profile *profile, const hd_program *program,
                                  const hd_code_info *info, const hd_machine *machine,
                                  heddle_capture capture, hd_arena *arena);

#endif
