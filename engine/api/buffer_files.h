// The array files that a graph's buffers name, with the caller's replacements.
#ifndef HD_API_BUFFER_FILES_H
#define HD_API_BUFFER_FILES_H

#include "engine/api/handles.h"

// *out is by the graph's buffer: the path of its array, or NULL. Fails for a replacement of a file
// that no buffer names.
hd_status hd_resolve_buffer_files(const hd_graph *graph, const heddle_options *options,
                                  hd_arena *arena, const char ***out, hd_error *err);
// Opens the array of a buffer, at the path that it got there, as hd_array_source_open does.
hd_status hd_open_buffer_file(const hd_buffer_decl *buffer, const char *path,
                              hd_containers *containers, hd_arena *arena, hd_array_source *out,
                              hd_error *err);

#endif
