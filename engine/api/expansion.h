// What can be learnt of a graph without planning it.
#ifndef HD_API_EXPANSION_H
#define HD_API_EXPANSION_H

#include "engine/api/handles.h"

// What a graph's buffers name. Zero it, and set the arena of `containers`.
typedef struct {
  const char **paths;        // By the graph's buffer, or NULL.
  hd_array_source *sources;  // Likewise. The array's path is NULL where none is read.
  hd_containers containers;
} hd_graph_files;

// Settings come first, then the shapes that the caller gives, then those of the graph's own files.
hd_status hd_gather_overrides(const hd_graph *graph, const heddle_options *options, hd_arena *arena,
                              hd_overrides *out, hd_graph_files *files, hd_error *err);

// The program that heddle_compile would plan for that many devices. `err` must not be NULL.
hd_status hd_expand_for(const hd_graph *graph, const heddle_options *options, uint32_t device_count,
                        hd_arena *arena, const hd_program **out, hd_error *err);

// The user's files that a plan was made from.

// Fills in plan->files, once the plan has its program and its code.
void hd_list_read_files(const hd_graph *graph, const char *const *array_paths, heddle_plan *plan,
                        hd_arena *arena);

#endif
