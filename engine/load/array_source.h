// What the name of an array leads to: a .npy or raw file, which is read at once, or members of a
// container, whose data is read only when it is wanted. A NAME with {0} is a *stack* of members
// along a new first axis.
#ifndef HD_LOAD_ARRAY_SOURCE_H
#define HD_LOAD_ARRAY_SOURCE_H

#include "engine/load/member.h"

typedef struct {
  hd_array array;                 // With a container, it has only its path, `pos` and shape.
  const hd_container *container;  // Or NULL.
  hd_ids members;                 // Of a stack: all that the container has, from 0 on.
  const char *pattern;            // The NAME of a stack, or NULL.
} hd_array_source;

// The containers that are open, so that each header is read once. Zero it, and set `arena`.
typedef struct {
  hd_arena *arena;
  bool has_all_files;  // A .npy or raw file is opened as a container too.
  hd_table ids;        // By path.
  HD_VEC(const hd_container *) all;
} hd_containers;

// A source in a container lasts as long as containers->arena, and any other as long as `arena`.
// `err` must not be NULL, here and below.
hd_status hd_array_source_open(const char *path, hd_pos pos, hd_containers *containers,
                               hd_arena *arena, hd_array_source *out, hd_error *err);

// As hd_array_check. A stack may be longer than the buffer, which then takes its first members.
hd_status hd_array_source_check(const hd_array_source *source, const heddle_buffer_info *buffer,
                                hd_arena *arena, hd_error *err);

// How many members a buffer takes, of a source that passed that check.
uint32_t hd_array_source_member_count(const hd_array_source *source,
                                      const heddle_buffer_info *buffer);

// As hd_array_convert. `wanted` is in order and has no overlaps, and the rest of `data` may be left
// alone.
hd_status hd_array_source_read(const hd_array_source *source, const heddle_buffer_info *buffer,
                               const hd_span *wanted, size_t wanted_count, void *data,
                               size_t *changed, hd_arena *arena, hd_error *err);

#endif
