#include "engine/load/container.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/load/array_format.h"
#include "engine/load/container_file.h"
#include "engine/load/safetensors.h"
#include "engine/load/zip.h"

static hd_status read_members(hd_container *container, hd_arena *arena, hd_error *err) {
  char start[HD_ARRAY_FORMAT_BYTES + 1] = "";
  hd_bytes first = {start, HD_MIN((size_t)container->info.st_size, HD_ARRAY_FORMAT_BYTES)};
  if (!first.size) return HD_INVALID(err, HD_NOWHERE, "'%s' is empty", container->path);
  HD_TRY(hd_container_read(container, 0, start, first.size, err));
  if (container->kind == HD_NPZ)
    return hd_starts_with(start, "PK")
               ? hd_zip_read_directory(container, arena, err)
               : hd_array_refuse_contents(container->path, "an .npz archive", first, err);
  return hd_starts_as_safetensors(first)
             ? hd_safetensors_read_header(container, arena, err)
             : hd_array_refuse_contents(container->path, "a safetensors file", first, err);
}

hd_status hd_container_open(const char *path, hd_container_kind kind, hd_arena *arena,
                            const hd_container **out, hd_error *err) {
  hd_container *made = HD_NEW(arena, hd_container);
  *made = (hd_container){.path = hd_strdup(arena, path), .kind = kind};
  HD_TRY(hd_container_open_file(made, arena, err));
  if (kind)
    HD_TRY(read_members(made, arena, err));
  else
    HD_PUSH(arena, made->members, (hd_file_member){.name = ""});
  for (uint32_t id = 0; id < made->members.count; id++)
    *hd_table_name_slot(&made->ids, made->members.items[id].name, arena) = id;
  *out = made;
  return HEDDLE_OK;
}

static const char *list_names(const hd_container *container, hd_arena *arena) {
  enum { MOST_SHOWN = 8 };
  hd_text text = hd_text_new(arena);
  uint32_t count = container->members.count, shown = HD_MIN(count, MOST_SHOWN);
  for (uint32_t id = 0; id < shown; id++) {
    const char *separator = id + 1 < count ? ", " : " and ";
    hd_text_printf(&text, "%s'%.200s'", id ? separator : "", container->members.items[id].name);
  }
  if (shown < count) hd_text_printf(&text, " and %u more", count - shown);
  return text.chars;
}

// Checkpoints of one model often differ by a prefix, such as "transformer.".
static bool differ_by_prefix(const char *a, const char *b) {
  const char *longer = strlen(a) > strlen(b) ? a : b, *shorter = longer == a ? b : a;
  size_t extra = strlen(longer) - strlen(shorter);
  return extra && strchr("./", longer[extra - 1]) && hd_ends_with(longer, shorter);
}

static const char *suggest(const hd_container *container, const char *name, hd_arena *arena) {
  hd_nearest nearest = {.typo = name};
  for (uint32_t id = 0; id < container->members.count; id++) {
    const char *other = container->members.items[id].name;
    if (differ_by_prefix(name, other)) return hd_format(arena, "; did you mean '%s'?", other);
    hd_nearest_offer(&nearest, other);
  }
  if (strchr(name, '{')) return "; only " HD_INDEX_MARK " stands for an index";
  if (nearest.best) return hd_strdup(arena, hd_nearest_hint(&nearest));
  return hd_format(arena, "; it has %s", list_names(container, arena));
}

hd_status hd_container_find(const hd_container *container, const char *name, hd_arena *arena,
                            const hd_file_member **out, hd_error *err) {
  const char *path = container->path;
  uint32_t count = container->members.count;
  if (!count) return HD_INVALID(err, HD_NOWHERE, "'%s' holds no arrays", path);
  if (!*name && count > 1)
    return HD_INVALID(err, HD_NOWHERE, "'%s' holds %u arrays, so write '%s#NAME'; it has %s", path,
                      count, path, list_names(container, arena));
  uint32_t id = *name ? hd_table_get_name(&container->ids, name) : 0;
  if (id == HD_NONE)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has no array '%s'%s", path, name,
                      suggest(container, name, arena));
  *out = &container->members.items[id];
  return HEDDLE_OK;
}
