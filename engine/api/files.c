// Reading array files, for the CLI and for programs that exchange data with NumPy.
#include "engine/api/boundary.h"
#include "engine/api/buffer_info.h"
#include "engine/load/array_format.h"
#include "engine/load/item_file.h"

struct heddle_array {
  hd_arena *arena;
  hd_array array;
};

typedef struct {
  const char *path;
  heddle_array *made;
  const hd_array *array;
  heddle_buffer_info buffer;
  void *into;
  size_t changed;
} file_call;

static hd_status load(void *context, hd_arena *arena, hd_error *err) {
  file_call *call = context;
  call->made = HD_NEW(arena, heddle_array);
  return hd_array_load(call->path, HD_NOWHERE, arena, &call->made->array, err);
}

heddle_status heddle_array_load(const char *path, heddle_array **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  file_call call = {.path = path};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(load, &call, &arena, NULL, err));
  call.made->arena = arena;
  *out = call.made;
  return HEDDLE_OK;
}

const heddle_shape *heddle_array_shape(const heddle_array *array) {
  return !array || array->array.is_raw ? NULL : &array->array.shape;
}

static hd_status convert(void *context, hd_arena *arena, hd_error *err) {
  file_call *call = context;
  HD_TRY(hd_array_check(call->array, &call->buffer, arena, err));
  return hd_array_convert(call->array, &call->buffer, call->into, &call->changed, err);
}

heddle_status heddle_array_convert(const heddle_array *array, const heddle_buffer_info *buffer,
                                   void *data, size_t *changed, heddle_error **err) {
  HD_REQUIRE_POINTERS(array && buffer && (data || !buffer->bytes), err);
  file_call call = {.array = &array->array, .into = data};
  HD_REQUIRE(hd_read_buffer_info(buffer, &call.buffer), err, HD_BAD_BUFFER_INFO);
  heddle_status status = hd_call(convert, &call, NULL, NULL, err);
  if (changed) *changed = call.changed;
  return status;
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

typedef struct {
  const char *path;
  heddle_reader *reader;
  heddle_buffer_info buffer;
  uint64_t count;
} reader_call;

static hd_status open_reader(void *context, hd_arena *arena, hd_error *err) {
  reader_call *call = context;
  call->reader = HD_NEW(arena, heddle_reader);
  return hd_item_file_open(call->path, arena, &call->reader->file, err);
}

heddle_status heddle_reader_open(const char *path, heddle_reader **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  reader_call call = {.path = path};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(open_reader, &call, &arena, NULL, err));
  call.reader->arena = arena;
  *out = call.reader;
  return HEDDLE_OK;
}

const heddle_shape *heddle_reader_shape(const heddle_reader *reader) {
  return !reader || reader->file.array.is_raw ? NULL : &reader->file.array.shape;
}

static hd_status count_items(void *context, hd_arena *arena, hd_error *err) {
  reader_call *call = context;
  return hd_item_file_count(&call->reader->file, &call->buffer, arena, &call->count, err);
}

heddle_status heddle_reader_count(heddle_reader *reader, const heddle_buffer_info *buffer,
                                  uint64_t *count, heddle_error **err) {
  HD_REQUIRE_POINTERS(reader && buffer && count, err);
  reader_call call = {.reader = reader};
  HD_REQUIRE(hd_read_buffer_info(buffer, &call.buffer), err, HD_BAD_BUFFER_INFO);
  heddle_status status = hd_call(count_items, &call, NULL, NULL, err);
  *count = status == HEDDLE_OK ? call.count : 0;
  return status;
}

heddle_status heddle_reader_read(heddle_reader *reader, const heddle_buffer_info *buffer,
                                 uint64_t index, void *data, size_t *changed, heddle_error **err) {
  HD_REQUIRE_POINTERS(reader && buffer && (data || !buffer->bytes), err);
  heddle_buffer_info ours;
  HD_REQUIRE(hd_read_buffer_info(buffer, &ours), err, HD_BAD_BUFFER_INFO);
  hd_error cause = {0};
  size_t rounded = 0;
  hd_status status = hd_item_file_read(&reader->file, &ours, index, data, &rounded, &cause);
  if (changed) *changed = rounded;
  return hd_report(status, &cause, NULL, err);
}

void heddle_reader_destroy(heddle_reader *reader) {
  if (reader) hd_arena_destroy(reader->arena);
}
