// The bytes of a new container, as chunks that point into the members' contents.
#ifndef HD_LOAD_CONTAINER_LAYOUT_H
#define HD_LOAD_CONTAINER_LAYOUT_H

#include "engine/load/array_writing.h"
#include "engine/load/container.h"

typedef struct {
  hd_file_member member;  // Its offset is not used.
  hd_bytes stored[HD_ARRAY_PARTS];
} hd_stored_member;

typedef HD_VEC(hd_stored_member) hd_stored_members;

typedef struct {
  HD_VEC(hd_bytes) chunks;
  size_t index_bytes;  // Of its header or its directory.
} hd_container_layout;

// `metadata` may be NULL.
hd_container_layout hd_lay_out_safetensors(const hd_stored_members *members,
                                           struct json_t *metadata, hd_arena *arena);
hd_container_layout hd_lay_out_zip(const hd_stored_members *members, hd_arena *arena);

#endif
