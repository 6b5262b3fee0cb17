// Hashes by which ranks, or a program that resumes a stream, can tell that their work is the same.
#ifndef HD_API_FINGERPRINT_H
#define HD_API_FINGERPRINT_H

#include "engine/api/boundary.h"

// As hd_hash_code, with the arrays that the plan's buffers name.
hd_status hd_fingerprint(const heddle_plan *plan, hd_arena *arena, uint64_t *out, hd_error *err);

// Collective: refuses ranks whose buffers would get other values, as differing in `what`. Each
// source is NULL or in a container. Their data is read only if the ranks have other files.
hd_status hd_compare_files(hd_call *call, const hd_array_source *const *sources,
                           const hd_buffer *buffers, uint32_t count, const char *what);

#endif
