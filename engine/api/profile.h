// A profile, as the planner takes it.
#ifndef HD_API_PROFILE_H
#define HD_API_PROFILE_H

#include "engine/ir/profile.h"

typedef struct {
  const double *measured_ns;  // For hd_facts.
  const char *notice;         // Of what the profile lacks, or NULL.
} hd_profile_match;

hd_status hd_match_profile(const hd_profile *profile, const hd_program *program,
                           const hd_machine *machine, hd_arena *arena, hd_profile_match *out,
                           hd_error *err);

#endif
