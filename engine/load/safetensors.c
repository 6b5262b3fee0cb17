#include "engine/load/safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/load/container_file.h"

static const char *const DTYPES[HD_TYPE_COUNT] = {
    [HEDDLE_BOOL] = "BOOL", [HEDDLE_I8] = "I8",   [HEDDLE_U8] = "U8",     [HEDDLE_I16] = "I16",
    [HEDDLE_U16] = "U16",   [HEDDLE_I32] = "I32", [HEDDLE_U32] = "U32",   [HEDDLE_I64] = "I64",
    [HEDDLE_U64] = "U64",   [HEDDLE_F16] = "F16", [HEDDLE_BF16] = "BF16", [HEDDLE_F32] = "F32",
    [HEDDLE_F64] = "F64",   [HEDDLE_C64] = "C64"};

const char *hd_safetensors_dtype(hd_type type) { return DTYPES[type]; }

bool hd_starts_as_safetensors(hd_bytes first) {
  return first.size > HD_SAFETENSORS_LENGTH_BYTES && !memcmp(first.data + 4, "\0\0\0\0{", 5);
}

static void release_json(void *value) { json_decref(value); }

static hd_status parse(const hd_container *container, size_t length, hd_arena *arena, json_t **out,
                       hd_error *err) {
  char *text = HD_NEW_ARRAY(arena, char, length);
  HD_TRY(hd_container_read(container, HD_SAFETENSORS_LENGTH_BYTES, text, length, err));
  json_error_t cause;
  *out = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
  if (*out) {
    hd_arena_defer(arena, release_json, *out);
    return HEDDLE_OK;
  }
  // Jansson gives no cause for most allocations that fail.
  if (!*cause.text || json_error_code(&cause) == json_error_out_of_memory)
    hd_arena_exhausted(arena);
  return hd_container_damaged(
      container, hd_format(arena, "its header is not valid JSON (%s)", cause.text), err);
}

// False unless the entry has each field in its proper form.
static bool read_entry(json_t *entry, uint64_t data_offset, hd_arena *arena,
                       hd_file_member *member) {
  const char *dtype;
  json_t *shape;
  json_int_t first, end;
  if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                  &first, &end) != 0 ||
      !json_is_array(shape) || first < 0 || end < first)
    return false;
  int64_t *extents = HD_NEW_ARRAY(arena, int64_t, json_array_size(shape));
  for (size_t axis = 0; axis < json_array_size(shape); axis++) {
    const json_t *extent = json_array_get(shape, axis);
    extents[axis] = json_integer_value(extent);
    if (!json_is_integer(extent) || extents[axis] < 0) return false;
  }
  member->offset = data_offset + (uint64_t)first;
  member->bytes = member->stored_bytes = (uint64_t)(end - first);
  member->tensor.dtype = hd_strdup(arena, dtype);
  member->tensor.extents = extents;
  member->tensor.rank = json_array_size(shape);
  return true;
}

static int compare_places(const void *a, const void *b) {
  const hd_file_member *x = a, *y = b;
  return x->offset != y->offset ? HD_ORDER(x->offset, y->offset) : HD_ORDER(x->bytes, y->bytes);
}

static hd_status cut_short(const hd_container *container, uint64_t least_bytes, hd_arena *arena,
                           hd_error *err) {
  return hd_container_cut_short(
      container, hd_format(arena, "and its header calls for at least %" PRIu64, least_bytes), err);
}

static hd_status check_places(const hd_container *container, uint64_t data_offset, hd_arena *arena,
                              hd_error *err) {
  uint32_t count = container->members.count;
  hd_file_member *sorted = HD_COPY_ARRAY(arena, hd_file_member, container->members.items, count);
  hd_sort(sorted, count, sizeof *sorted, compare_places);
  uint64_t end = data_offset, size = (uint64_t)container->info.st_size;
  for (const hd_file_member *member = sorted; member < sorted + count; end += member++->bytes)
    if (member->offset != end)
      return hd_container_damaged(
          container,
          hd_format(arena, "the data of '%s' does not start where that before it ends",
                    member->name),
          err);
  if (end > size) return cut_short(container, end, arena, err);
  if (end == size) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' is too long: it has %" PRIu64 " bytes, and its header describes %" PRIu64,
                    container->path, size, end);
}

static hd_status read_header(hd_container *container, hd_arena *arena, hd_arena *scratch,
                             hd_error *err) {
  char start[HD_SAFETENSORS_LENGTH_BYTES];
  HD_TRY(hd_container_read(container, 0, start, sizeof start, err));
  uint64_t length = hd_little_endian(start, sizeof start), data_offset = sizeof start + length;
  if (length > HD_MAX_INDEX_BYTES)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has a header of more than %d MiB", container->path,
                      HD_MAX_INDEX_BYTES >> 20);
  if (data_offset > (uint64_t)container->info.st_size)
    return cut_short(container, data_offset, scratch, err);
  json_t *root, *entry;
  const char *name;
  HD_TRY(parse(container, length, scratch, &root, err));
  json_object_foreach(root, name, entry) {
    if (hd_equal(name, HD_SAFETENSORS_METADATA)) {
      hd_arena_defer(arena, release_json, container->metadata = json_incref(entry));
      continue;
    }
    hd_file_member member = {.name = hd_strdup(arena, name)};
    if (!read_entry(entry, data_offset, arena, &member))
      return hd_container_damaged(
          container, hd_format(scratch, "'%s' lacks a valid dtype, shape or data_offsets", name),
          err);
    HD_PUSH(arena, container->members, member);
  }
  return check_places(container, data_offset, scratch, err);
}

hd_status hd_safetensors_read_header(hd_container *container, hd_arena *arena, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_status status = read_header(container, arena, scratch, err);
  hd_arena_clear(scratch);
  return status;
}

hd_status hd_safetensors_describe(const hd_file_member *member, hd_array *array, hd_error *err) {
  int type = 0;
  while (type < HD_TYPE_COUNT && !(DTYPES[type] && hd_equal(DTYPES[type], member->tensor.dtype)))
    type++;
  if (type == HD_TYPE_COUNT)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' is of type %.40s, which Heddle lacks; convert it to BF16, F16 or F32",
                      array->path, member->tensor.dtype);
  if (member->tensor.rank > HEDDLE_MAX_RANK)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has more than %d axes", array->path, HEDDLE_MAX_RANK);
  array->kind = hd_array_kind((hd_type)type);
  array->is_bf16 = type == HEDDLE_BF16;
  array->item_bytes = hd_type_size((hd_type)type);
  array->data.size = member->bytes;
  array->shape.rank = (uint32_t)member->tensor.rank;
  memcpy(array->shape.extents, member->tensor.extents, member->tensor.rank * sizeof(int64_t));
  return hd_array_check_size(array, err);
}
