// Reading a graph, a topology or a profile, so that an error quotes the file that it is in.
#ifndef HD_API_OPEN_FILE_H
#define HD_API_OPEN_FILE_H

#include "engine/api/handles.h"
#include "engine/ir/profile.h"

// *out lives in *arena, which the caller destroys. Both are NULL for a NULL path.
heddle_status hd_open_topology(const char *path, const hd_topology **out, hd_arena **arena,
                               heddle_error **err);
heddle_status hd_open_profile(const char *path, const hd_profile **out, hd_arena **arena,
                              heddle_error **err);

typedef struct {
  hd_source source;
  void *made;
} hd_load_call;

// Reads the source's file, unless it has its text already, and calls `load` with that text decoded
// and ended by a NUL. The text lasts for that call only. Without a path it does nothing.
heddle_status hd_call_load(hd_arena_work load, hd_load_call *call, hd_arena **arena,
                           heddle_error **err);

#endif
