// The members that stay are written from a mapping of the old file, as they are stored. Only
// write() touches it, which fails where a load from a file that has shrunk would end the process.
#include "engine/load/container_writing.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "engine/base/text.h"
#include "engine/load/array_format.h"
#include "engine/load/container_layout.h"
#include "engine/load/safetensors.h"
#include "engine/load/zip.h"

enum { MOST_NAME_BYTES = 4096 };

typedef struct {
  const char *path;
  hd_container_kind kind;
  hd_table names;           // Of the new arrays.
  struct stat found;        // Of the target, or zeros where there is none.
  const hd_container *old;  // NULL where there is nothing to keep.
  hd_arena *arena;
  hd_error *err;
} writer;

static hd_status refuse(const writer *w, const char *cause) {
  return HD_INVALID(w->err, HD_NOWHERE, "cannot write '%s': %s", w->path, cause);
}

// ---- Checking

static bool is_utf8(const char *text) {
  json_t *string = json_string(text);
  bool is_valid = string != NULL;
  json_decref(string);
  return is_valid;
}

static hd_status check_array(writer *w, const hd_named_array *array) {
  const char *name = array->name;
  if (!*name || strlen(name) > MOST_NAME_BYTES || !is_utf8(name))
    return refuse(
        w, hd_format(w->arena, "an array's name takes 1 to %d bytes of UTF-8", MOST_NAME_BYTES));
  if (strstr(name, HD_INDEX_MARK))
    return refuse(w, HD_INDEX_MARK " only reads arrays; a buffer is saved as one");
  uint32_t *seen = hd_table_name_slot(&w->names, name, w->arena);
  if (*seen != HD_NONE) return refuse(w, hd_format(w->arena, "'%s' is given twice", name));
  *seen = 0;
  if (w->kind != HD_SAFETENSORS) return HEDDLE_OK;
  if (hd_equal(name, HD_SAFETENSORS_METADATA))
    return refuse(w, "no array can be called " HD_SAFETENSORS_METADATA);
  if (hd_safetensors_dtype(array->buffer.type)) return HEDDLE_OK;
  return refuse(w, hd_format(w->arena, "'%s' is %s, which safetensors lacks; save it as .npz", name,
                             hd_type_name(array->buffer.type)));
}

static hd_status check_link(const writer *w, const char *target) {
  hd_array_format format;
  if (hd_container_kind_of(target, strlen(target)) == w->kind) return HEDDLE_OK;
  if (!hd_array_format_of(target, (hd_bytes){0}, HD_ARRAY_WRITE, HD_NOWHERE, &format, NULL) &&
      format == HD_ARRAY_RAW)
    return HEDDLE_OK;
  return refuse(w, hd_format(w->arena, "it leads to '%s', the name of another format", target));
}

static hd_status open_old(writer *w) {
  if (stat(w->path, &w->found) != 0) w->found = (struct stat){0};
  if (!w->found.st_size) return HEDDLE_OK;
  if (hd_container_open(w->path, w->kind, w->arena, &w->old, w->err) == HEDDLE_OK) return HEDDLE_OK;
  return HD_INVALID(w->err, HD_NOWHERE,
                    "cannot keep the other arrays of '%s', so remove it or name another file: %s",
                    w->path, hd_error_message(w->err));
}

static hd_status begin(const hd_output *output, const hd_named_array *arrays, size_t count,
                       writer *w) {
  w->path = output->path;
  w->kind = hd_container_kind_of(w->path, strlen(w->path));
  if (!w->kind) return refuse(w, "only a .safetensors or .npz file holds arrays by name");
  for (size_t i = 0; i < count; i++) HD_TRY(check_array(w, &arrays[i]));
  if (!output->has_target) return HEDDLE_OK;
  HD_TRY(check_link(w, output->end.path));
  return open_old(w);
}

hd_status hd_container_check_write(const hd_output *output, const hd_named_array *arrays,
                                   size_t count, hd_arena *arena, hd_error *err) {
  return begin(output, arrays, count, &(writer){.arena = arena, .err = err});
}

// ---- Writing

static void unmap(void *object) {
  const hd_bytes *mapping = object;
  munmap((void *)mapping->data, mapping->size);
}

static hd_status keep_members(const writer *w, hd_stored_members *members) {
  const hd_container *old = w->old;
  hd_bytes *mapping = HD_NEW(w->arena, hd_bytes);
  mapping->size = (size_t)old->info.st_size;
  mapping->data = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, old->fd, 0);
  if (mapping->data == MAP_FAILED)
    return HD_FAIL(w->err, HEDDLE_IO, HD_NOWHERE, "cannot read '%s': %s", w->path, strerror(errno));
  hd_arena_defer(w->arena, unmap, mapping);
  for (uint32_t id = 0; id < old->members.count; id++) {
    const hd_file_member *member = &old->members.items[id];
    uint64_t offset = member->offset;
    if (hd_table_get_name(&w->names, member->name) != HD_NONE) continue;
    if (w->kind == HD_NPZ) HD_TRY(hd_zip_find_data(old, member, &offset, w->err));
    HD_PUSH(w->arena, *members,
            (hd_stored_member){*member, {{mapping->data + offset, member->stored_bytes}}});
  }
  return HEDDLE_OK;
}

static hd_stored_member as_tensor(const hd_named_array *array) {
  const heddle_buffer_info *buffer = &array->buffer;
  hd_file_member member = {
      .name = array->name,
      .bytes = buffer->bytes,
      .stored_bytes = buffer->bytes,
      .tensor = {hd_safetensors_dtype(buffer->type), buffer->shape.extents, buffer->shape.rank}};
  return (hd_stored_member){member, {{array->data, buffer->bytes}}};
}

// Its time is the earliest that a zip has, so that equal arrays make equal files.
static hd_stored_member as_npy(const hd_named_array *array, hd_arena *arena) {
  enum { FIRST_OF_1980 = 0x210000 };
  const char *file = hd_format(arena, "%s.npy", array->name);
  hd_stored_member made = {
      .member = {.name = array->name,
                 .zip = {{file, strlen(file)}, .dos_time = FIRST_OF_1980, .flags = HD_ZIP_UTF8}}};
  hd_file_member *member = &made.member;
  hd_npy_contents(&array->buffer, array->data, arena, made.stored);
  for (const hd_bytes *part = made.stored; part < made.stored + HD_ARRAY_PARTS; part++) {
    if (!part->size) continue;
    member->zip.crc = (uint32_t)crc32_z(member->zip.crc, (const Bytef *)part->data, part->size);
    member->stored_bytes = member->bytes += part->size;
  }
  return made;
}

hd_status hd_container_write(hd_output *output, const hd_named_array *arrays, size_t count,
                             hd_arena *arena, hd_error *err) {
  writer w = {.arena = arena, .err = err};
  hd_stored_members members = {0};
  HD_TRY(begin(output, arrays, count, &w));
  if (w.old) HD_TRY(keep_members(&w, &members));
  for (size_t i = 0; i < count; i++)
    HD_PUSH(arena, members, w.kind == HD_NPZ ? as_npy(&arrays[i], arena) : as_tensor(&arrays[i]));
  hd_container_layout layout =
      w.kind == HD_NPZ ? hd_lay_out_zip(&members, arena)
                       : hd_lay_out_safetensors(&members, w.old ? w.old->metadata : NULL, arena);
  if (layout.index_bytes > HD_MAX_INDEX_BYTES)
    return refuse(&w, hd_format(arena, "the list of its arrays would take more than %d MiB",
                                HD_MAX_INDEX_BYTES >> 20));
  HD_TRY(hd_output_write(output, layout.chunks.items, layout.chunks.count, err));
  output->is_amendment = true;
  output->amended = w.found;
  return HEDDLE_OK;
}
