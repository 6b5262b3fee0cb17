// Tells whether a kernel's code is still the same.
#ifndef HD_DRIVER_MODULE_HASH_H
#define HD_DRIVER_MODULE_HASH_H

#include "engine/ir/code_info.h"
#include "engine/ir/program.h"

// By module: a hash of its code and of the user's headers that the compiler read. What those
// compile to differs from one GPU to the next, so it counts only where the compiler cannot list
// them. Their paths do not count, so that a project can be moved, and a file that cannot be read
// counts as empty. Profiles save keys that are made from these.
const uint64_t *hd_hash_modules(const hd_program *program, const hd_code_info *info,
                                hd_arena *arena);

#endif
