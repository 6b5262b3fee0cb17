#include "engine/api/buffer_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/text.h"

// The FILE of a buffer's FILE#NAME, as the graph spells it. `path` ends in the same NAME.
static const char *file_of(const char *written, const char *path, hd_arena *arena) {
  size_t length = strlen(written), rest = strlen(path) - hd_array_name_of(path).file_length;
  return hd_strndup(arena, written, length - HD_MIN(rest, length));
}

static hd_status check_is_named(const char *file, const char *const *files, uint32_t count,
                                hd_error *err) {
  hd_nearest nearest = {.typo = file};
  const char *example = NULL;
  for (uint32_t b = count; b-- > 0;) {
    if (!files[b]) continue;
    if (hd_equal(files[b], file)) return HEDDLE_OK;
    hd_nearest_offer(&nearest, example = files[b]);
  }
  if (!example)
    return HD_INVALID(err, HD_NOWHERE, "cannot replace '%s': no buffer has a 'file'", file);
  return HD_INVALID(err, HD_NOWHERE,
                    "cannot replace '%s': no buffer names that file; did you mean '%s'?", file,
                    nearest.best ? nearest.best : example);
}

// A folder stands for the file of the same name in it.
static const char *replacement_of(const char *file, const heddle_options *options,
                                  hd_arena *arena) {
  for (size_t i = options->file_count; i-- > 0;) {
    struct stat found;
    const char *path = options->files[i].value, *slash = strrchr(file, '/');
    if (!hd_equal(options->files[i].name, file)) continue;
    if (stat(path, &found) != 0 || !S_ISDIR(found.st_mode)) return path;
    return hd_format(arena, "%s%s%s", path, hd_ends_with(path, "/") ? "" : "/",
                     slash ? slash + 1 : file);
  }
  return NULL;
}

hd_status hd_resolve_buffer_files(const hd_graph *graph, const heddle_options *options,
                                  hd_arena *arena, const char ***out, hd_error *err) {
  uint32_t count = graph->buffers.count;
  const char *folder = hd_path_folder(graph->source.path, arena);
  const char **files = HD_NEW_ARRAY(arena, const char *, count);
  const char **paths = *out = HD_NEW_ARRAY(arena, const char *, count);
  for (uint32_t b = 0; b < count; b++) {
    const char *written = graph->buffers.items[b].file;
    if (!written) continue;
    paths[b] = hd_path_join(folder, written, arena);
    files[b] = file_of(written, paths[b], arena);
    const char *other = replacement_of(files[b], options, arena);
    const char *name = written + strlen(files[b]);
    if (other && *name && !hd_container_kind_of(other, strlen(other)))
      return HD_INVALID(err, HD_NOWHERE,
                        "cannot replace '%s': '%s' is not a folder, or a .safetensors or .npz file",
                        files[b], other);
    if (other) paths[b] = hd_format(arena, "%s%s", other, name);
  }
  for (size_t i = 0; i < options->file_count; i++)
    HD_TRY(check_is_named(options->files[i].name, files, count, err));
  return HEDDLE_OK;
}

// Weights seldom come with their graph.
hd_status hd_open_buffer_file(const hd_buffer_decl *buffer, const char *path,
                              hd_containers *containers, hd_arena *arena, hd_array_source *out,
                              hd_error *err) {
  hd_status status = hd_array_source_open(path, buffer->file_pos, containers, arena, out, err);
  hd_array_name named = hd_array_name_of(path);
  if (status != HEDDLE_INVALID || !named.kind ||
      access(hd_strndup(arena, path, named.file_length), F_OK) == 0)
    return status;
  return HD_INVALID(err, buffer->file_pos, "%s; say where it is with --file %s=PATH",
                    hd_error_message(err), file_of(buffer->file, path, arena));
}
