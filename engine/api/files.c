// Reading array files, for the CLI and for programs that exchange data with NumPy.
#include "engine/api/boundary.h"
#include "engine/load/array_format.h"
#include "engine/load/item_file.h"

struct heddle_array {
  hd_arena *arena;
  hd_array_source source;
};

const char *heddle_array_name(const char *path) {
  hd_array_name named = hd_array_name_of(path ? path : "");
  return named.kind ? named.name : NULL;
}

heddle_status heddle_array_load(const char *path, heddle_array **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  HD_BEGIN(call, err);
  heddle_array *made = HD_NEW(call.arena, heddle_array);
  hd_containers containers = {.arena = call.arena};
  HD_CALL_TRY(&call, hd_array_source_open(path, HD_NOWHERE, &containers, call.arena, &made->source,
                                          &call.cause));
  return HD_GIVE_HANDLE(&call, made, out);
}

const heddle_shape *heddle_array_shape(const heddle_array *array) {
  return !array || array->source.array.is_raw ? NULL : &array->source.array.shape;
}

heddle_status heddle_array_convert(const heddle_array *array, const heddle_buffer_info *buffer,
                                   void *data, size_t *changed, heddle_error **err) {
  HD_REQUIRE_POINTERS(array && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  if (changed) *changed = 0;
  HD_BEGIN(call, err);
  hd_span whole = {0, ours.bytes / hd_type_size(ours.type)};
  HD_CALL_TRY(&call, hd_array_source_check(&array->source, &ours, call.arena, &call.cause));
  return hd_call_report(
      &call, hd_array_source_read(&array->source, &ours, &whole, 1, data,
                                  changed ? changed : &(size_t){0}, call.arena, &call.cause));
}

void heddle_array_destroy(heddle_array *array) {
  if (array) hd_arena_destroy(array->arena);
}

heddle_status heddle_array_check_raw(const char *path, heddle_type type, const void *first,
                                     size_t bytes, heddle_error **err) {
  HD_REQUIRE_POINTERS(path && (first || !bytes), err);
  hd_error cause = {0};
  return hd_report(hd_array_require_raw(path, (hd_bytes){first, bytes}, type, &cause), &cause, NULL,
                   err);
}

// ---- Files of items

struct heddle_reader {
  hd_arena *arena;
  hd_item_file file;
};

heddle_status heddle_reader_open(const char *path, heddle_reader **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  HD_BEGIN(call, err);
  heddle_reader *made = HD_NEW(call.arena, heddle_reader);
  HD_CALL_TRY(&call, hd_item_file_open(path, call.arena, &made->file, &call.cause));
  return HD_GIVE_HANDLE(&call, made, out);
}

const heddle_shape *heddle_reader_shape(const heddle_reader *reader) {
  return !reader || reader->file.array.is_raw ? NULL : &reader->file.array.shape;
}

heddle_status heddle_reader_count(heddle_reader *reader, const heddle_buffer_info *buffer,
                                  uint64_t *count, heddle_error **err) {
  HD_REQUIRE_POINTERS(reader && buffer && count, err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  uint64_t found = *count = 0;
  HD_BEGIN(call, err);
  HD_CALL_TRY(&call, hd_item_file_count(&reader->file, &ours, call.arena, &found, &call.cause));
  *count = found;
  return HEDDLE_OK;
}

heddle_status heddle_reader_read(heddle_reader *reader, const heddle_buffer_info *buffer,
                                 uint64_t index, void *data, size_t *changed, heddle_error **err) {
  HD_REQUIRE_POINTERS(reader && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  hd_error cause = {0};
  size_t rounded = 0;
  hd_status status = hd_item_file_read(&reader->file, &ours, index, data, &rounded, &cause);
  if (changed) *changed = rounded;
  return hd_report(status, &cause, NULL, err);
}

void heddle_reader_destroy(heddle_reader *reader) {
  if (reader) hd_arena_destroy(reader->arena);
}
