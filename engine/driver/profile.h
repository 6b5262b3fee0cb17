// Telling whether a profile, or a stopped stream, is of this program.
#ifndef HD_DRIVER_PROFILE_H
#define HD_DRIVER_PROFILE_H

#include "engine/ir/code_info.h"
#include "engine/ir/profile.h"
#include "engine/ir/program.h"

typedef struct {
  const double *measured_ns;  // For hd_code_info.
  const char *notice;         // Of what the profile lacks, or NULL.
  hd_rewrites rewrites;       // Those that it found best for this replay, else the usual ones.
} hd_profile_match;

hd_profile_match hd_match_profile(const hd_profile *profile, const hd_program *program,
                                  const hd_code_info *info, const hd_machine *machine,
                                  heddle_capture capture, hd_arena *arena);

// By module: a hash of its code and of the user's headers that the compiler read. What those
// compile to differs from one GPU to the next, so it counts only where the compiler cannot list
// them. Their paths do not count, so that a project can be moved, and a file that cannot be read
// counts as empty. Profiles save keys that are made from these.
const uint64_t *hd_hash_modules(const hd_program *program, const hd_code_info *info,
                                hd_arena *arena);

#endif
