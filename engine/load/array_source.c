#include "engine/load/array_source.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/text.h"
#include "engine/load/container_file.h"

static hd_status at_position(hd_status status, hd_pos pos, hd_error *err) {
  if (status != HEDDLE_OK) err->pos = pos;
  return status;
}

// ---- Opening

static const char *with_index(const char *pattern, uint32_t index, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  for (const char *mark; (mark = strstr(pattern, HD_INDEX_MARK));
       pattern = mark + strlen(HD_INDEX_MARK))
    hd_text_printf(&text, "%.*s%u", (int)(mark - pattern), pattern, index);
  hd_text_printf(&text, "%s", pattern);
  return text.chars;
}

static hd_status open_once(hd_containers *open, const char *file, hd_container_kind kind,
                           const hd_container **out, hd_error *err) {
  uint32_t *id = hd_table_name_slot(&open->ids, file, open->arena);
  if (*id == HD_NONE) {
    HD_TRY(hd_container_open(file, kind, open->arena, out, err));
    *id = open->all.count;
    HD_PUSH(open->arena, open->all, *out);
  }
  *out = open->all.items[*id];
  return HEDDLE_OK;
}

// Adds the members after the first, and their axis.
static hd_status stack(hd_array_source *source, hd_arena *arena, hd_arena *scratch, hd_error *err) {
  heddle_shape *shape = &source->array.shape;
  if (shape->rank == HEDDLE_MAX_RANK)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has more than %d axes", source->array.path,
                      HEDDLE_MAX_RANK);
  for (;;) {
    const char *name = with_index(source->pattern, source->members.count, scratch);
    uint32_t id = hd_table_get_name(&source->container->ids, name);
    if (id == HD_NONE) break;
    HD_PUSH(arena, source->members, id);
  }
  memmove(shape->extents + 1, shape->extents, shape->rank++ * sizeof *shape->extents);
  shape->extents[0] = source->members.count;
  return HEDDLE_OK;
}

static hd_status open_members(hd_array_source *source, hd_containers *open, hd_arena *scratch,
                              hd_error *err) {
  const hd_file_member *first;
  hd_member_reader reader;
  hd_array_name named = hd_array_name_of(source->array.path);
  const char *file = hd_strndup(scratch, source->array.path, named.file_length);
  HD_TRY(open_once(open, file, named.kind, &source->container, err));
  const hd_container *container = source->container;
  HD_TRY(hd_container_find(container, with_index(named.name, 0, scratch), scratch, &first, err));
  HD_TRY(hd_member_open(container, first, scratch, &reader, err));
  HD_PUSH(open->arena, source->members, (uint32_t)(first - container->members.items));
  source->array.shape = reader.array.shape;
  source->array.is_raw = reader.array.is_raw;
  source->pattern = strstr(named.name, HD_INDEX_MARK) ? named.name : NULL;
  return source->pattern ? stack(source, open->arena, scratch, err) : HEDDLE_OK;
}

// Why a file that is missing may not be what was meant.
static hd_status check_marks(const char *path, size_t file_length, hd_arena *arena, hd_error *err) {
  const char *file = hd_strndup(arena, path, file_length), *mark = strrchr(file, '#');
  if (access(file, F_OK) == 0) return HEDDLE_OK;
  if (strstr(file, HD_INDEX_MARK))
    return HD_INVALID(err, HD_NOWHERE,
                      "there is no file '%s'; " HD_INDEX_MARK
                      " stands for an index only in the NAME of FILE#NAME",
                      file);
  if (!mark || access(hd_strndup(arena, file, (size_t)(mark - file)), F_OK) != 0) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "there is no file '%s'; #NAME follows only a name that ends in .safetensors or "
                    ".npz",
                    file);
}

hd_status hd_array_source_open(const char *path, hd_pos pos, hd_containers *containers,
                               hd_arena *arena, hd_array_source *out, hd_error *err) {
  hd_array_name named = hd_array_name_of(path);
  *out = (hd_array_source){0};
  HD_TRY(at_position(check_marks(path, named.file_length, arena, err), pos, err));
  if (!named.kind && !containers->has_all_files)
    return hd_array_load(path, pos, arena, &out->array, err);
  out->array = (hd_array){.path = hd_strdup(containers->arena, path), .pos = pos};
  hd_arena *scratch = hd_arena_child(arena);
  hd_status status = open_members(out, containers, scratch, err);
  hd_arena_clear(scratch);
  return at_position(status, pos, err);
}

// ---- Checking

uint32_t hd_array_source_member_count(const hd_array_source *source,
                                      const heddle_buffer_info *buffer) {
  return source->pattern ? (uint32_t)buffer->shape.extents[0] : 1;
}

// Opens a member, and describes the part of the buffer that it fills.
static hd_status open_part(const hd_array_source *source, const heddle_buffer_info *buffer,
                           uint32_t index, hd_arena *arena, hd_member_reader *reader,
                           heddle_buffer_info *part, hd_error *err) {
  const hd_file_member *member = &source->container->members.items[source->members.items[index]];
  *part = *buffer;
  if (source->pattern) {
    part->name = hd_format(arena, "%s[%u]", buffer->name, index);
    part->bytes /= (size_t)buffer->shape.extents[0];
    memcpy(part->shape.extents, buffer->shape.extents + 1, --part->shape.rank * sizeof(int64_t));
  }
  HD_TRY(hd_member_open(source->container, member, arena, reader, err));
  return hd_array_check(&reader->array, part, arena, err);
}

static hd_status check_stack(const hd_array_source *source, const heddle_buffer_info *buffer,
                             hd_arena *arena, hd_error *err) {
  if (!buffer->shape.rank)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has no axis for the " HD_INDEX_MARK " of '%s'",
                      buffer->name, source->array.path);
  if (buffer->shape.extents[0] <= source->members.count) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "'%s' has no array '%s', but '%s' takes %" PRId64 " of them",
                    source->container->path,
                    with_index(source->pattern, source->members.count, arena), buffer->name,
                    buffer->shape.extents[0]);
}

static hd_status check_members(const hd_array_source *source, const heddle_buffer_info *buffer,
                               hd_arena *scratch, hd_error *err) {
  if (source->pattern) HD_TRY(check_stack(source, buffer, scratch, err));
  for (uint32_t i = 0; i < hd_array_source_member_count(source, buffer); i++) {
    hd_member_reader reader;
    heddle_buffer_info part;
    HD_TRY(open_part(source, buffer, i, scratch, &reader, &part, err));
    hd_arena_clear(scratch);
  }
  return HEDDLE_OK;
}

hd_status hd_array_source_check(const hd_array_source *source, const heddle_buffer_info *buffer,
                                hd_arena *arena, hd_error *err) {
  if (!source->container) return hd_array_check(&source->array, buffer, arena, err);
  return at_position(check_members(source, buffer, hd_arena_child(arena), err), source->array.pos,
                     err);
}

// ---- Reading

typedef struct {
  const hd_array_source *source;
  const heddle_buffer_info *buffer;
  const hd_span *wanted, *wanted_end;  // Those that do not end before the next member.
  char *data;
  size_t changed;
  hd_arena *scratch;
  hd_error *err;
} reading;

// `own` is the member's place in the buffer.
static hd_status read_member(reading *r, uint32_t index, hd_span own) {
  hd_member_reader reader;
  heddle_buffer_info part;
  HD_TRY(open_part(r->source, r->buffer, index, r->scratch, &reader, &part, r->err));
  bool is_whole = hd_member_is_read_whole(&reader);
  const hd_span *first = is_whole ? &own : r->wanted, *end = is_whole ? &own + 1 : r->wanted_end;
  for (const hd_span *s = first; s < end && s->first < own.end; s++) {
    hd_span span = {HD_MAX(s->first, own.first) - own.first, HD_MIN(s->end, own.end) - own.first};
    HD_TRY(hd_member_convert(&reader, &part, span, r->data + index * part.bytes, &r->changed,
                             r->scratch, r->err));
  }
  return HEDDLE_OK;
}

static hd_status read_members(reading *r) {
  uint32_t count = r->buffer->bytes ? hd_array_source_member_count(r->source, r->buffer) : 0;
  HD_TRY(hd_container_check_unchanged(r->source->container, r->err));
  for (uint32_t i = 0; i < count; i++) {
    uint64_t length = r->buffer->bytes / hd_type_size(r->buffer->type) / count;
    hd_span own = {i * length, (i + 1) * length};
    while (r->wanted < r->wanted_end && r->wanted->end <= own.first) r->wanted++;
    if (r->wanted < r->wanted_end && r->wanted->first < own.end) HD_TRY(read_member(r, i, own));
    hd_arena_clear(r->scratch);
  }
  return hd_container_check_unchanged(r->source->container, r->err);
}

hd_status hd_array_source_read(const hd_array_source *source, const heddle_buffer_info *buffer,
                               const hd_span *wanted, size_t wanted_count, void *data,
                               size_t *changed, hd_arena *arena, hd_error *err) {
  if (!source->container) return hd_array_convert(&source->array, buffer, data, changed, err);
  reading r = {source, buffer, wanted, wanted + wanted_count, data, 0, hd_arena_child(arena), err};
  hd_status status = read_members(&r);
  *changed = r.changed;
  return at_position(status, source->array.pos, err);
}
