// Tells whether a kernel's source is still the same, with no compiler.
#ifndef HD_API_MODULE_HASH_H
#define HD_API_MODULE_HASH_H

#include "engine/ir/program.h"

// By module: a hash of its code and of the user's headers that it includes. What those compile to
// would differ from one GPU to the next. Their paths do not count, so that a project can be moved,
// and a file that cannot be read counts as empty. Profiles save keys that are made from these.
const uint64_t *hd_hash_modules(const hd_program *program, hd_arena *arena);

#endif
