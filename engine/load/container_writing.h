// Writes arrays into a container, which keeps its other members and its metadata.
#ifndef HD_LOAD_CONTAINER_WRITING_H
#define HD_LOAD_CONTAINER_WRITING_H

#include "engine/base/output.h"
#include "engine/load/container.h"

typedef struct {
  const char *name;
  heddle_buffer_info buffer;
  const void *data;
} hd_named_array;

// Fails as hd_container_write would before it writes. It uses no `data`.
hd_status hd_container_check_write(const hd_output *output, const hd_named_array *arrays,
                                   size_t count, hd_arena *arena, hd_error *err);

// As hd_output_write, in the format that the output's path names.
hd_status hd_container_write(hd_output *output, const hd_named_array *arrays, size_t count,
                             hd_arena *arena, hd_error *err);

#endif
