// Writing files.
#include <string.h>

#include "engine/api/buffer_info.h"
#include "engine/base/output.h"
#include "engine/load/array_writing.h"

struct heddle_output {
  hd_arena *arena;
  hd_output *output;
};

typedef struct {
  const char *path;
  heddle_output *handle;
  const heddle_buffer_info *buffer;  // NULL where the data is no array.
  hd_bytes data;
  const uint64_t *count;
  void *header;
  size_t header_bytes;
  int fd;
} output_call;

static hd_status make_header(void *context, hd_arena *arena, hd_error *err) {
  output_call *call = context;
  hd_bytes header;
  HD_TRY(hd_array_header(call->path, call->buffer, call->count, arena, &header, err));
  memcpy(call->header, header.data, call->header_bytes = header.size);
  return HEDDLE_OK;
}

heddle_status heddle_array_header(const char *path, const heddle_buffer_info *buffer,
                                  const uint64_t *count, void *header, size_t *bytes,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer && header && bytes, err);
  heddle_buffer_info ours;
  HD_REQUIRE(hd_read_buffer_info(buffer, &ours), err, HD_BAD_BUFFER_INFO);
  output_call call = {.path = path, .buffer = &ours, .count = count, .header = header};
  heddle_status status = hd_call(make_header, &call, NULL, NULL, err);
  *bytes = call.header_bytes;
  return status;
}

// Saves to the path, unless there is a handle to write to.
static hd_status write_data(void *context, hd_arena *arena, hd_error *err) {
  output_call *call = context;
  hd_output *output = call->handle ? call->handle->output : NULL;
  hd_bytes pieces[HD_ARRAY_PIECES] = {call->data};
  if (call->buffer)
    HD_TRY(hd_array_contents(output ? output->path : call->path, call->buffer, call->data.data,
                             arena, pieces, err));
  return output ? hd_output_write(output, pieces, HD_ARRAY_PIECES, err)
                : hd_output_save(call->path, pieces, HD_ARRAY_PIECES, HD_SYNCED, arena, err);
}

heddle_status heddle_array_save(const char *path, const heddle_buffer_info *buffer,
                                const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer && (data || !buffer->bytes), err);
  heddle_buffer_info ours;
  HD_REQUIRE(hd_read_buffer_info(buffer, &ours), err, HD_BAD_BUFFER_INFO);
  output_call call = {.path = path, .buffer = &ours, .data.data = data};
  return hd_call(write_data, &call, NULL, NULL, err);
}

heddle_status heddle_file_save(const char *path, const void *data, size_t bytes,
                               heddle_error **err) {
  HD_REQUIRE_POINTERS(path && (data || !bytes), err);
  output_call call = {.path = path, .data = {data, bytes}};
  return hd_call(write_data, &call, NULL, NULL, err);
}

static hd_status create(void *context, hd_arena *arena, hd_error *err) {
  output_call *call = context;
  call->handle = HD_NEW(arena, heddle_output);
  return hd_output_create(call->path, arena, &call->handle->output, err);
}

heddle_status heddle_output_create(const char *path, heddle_output **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  output_call call = {.path = path};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(create, &call, &arena, NULL, err));
  call.handle->arena = arena;
  *out = call.handle;
  return HEDDLE_OK;
}

const char *heddle_output_target(const heddle_output *output) {
  return output && output->output->has_target ? output->output->end.path : NULL;
}

heddle_status heddle_output_write(heddle_output *output, const void *data, size_t bytes,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(output && (data || !bytes), err);
  output_call call = {.handle = output, .data = {data, bytes}};
  return hd_call(write_data, &call, NULL, NULL, err);
}

heddle_status heddle_output_write_array(heddle_output *output, const heddle_buffer_info *buffer,
                                        const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(output && buffer && (data || !buffer->bytes), err);
  heddle_buffer_info ours;
  HD_REQUIRE(hd_read_buffer_info(buffer, &ours), err, HD_BAD_BUFFER_INFO);
  output_call call = {.handle = output, .buffer = &ours, .data.data = data};
  return hd_call(write_data, &call, NULL, NULL, err);
}

static hd_status open_part(void *context, hd_arena *arena, hd_error *err) {
  (void)arena;
  output_call *call = context;
  return hd_output_open(call->handle->output, call->path, &call->fd, err);
}

heddle_status heddle_output_open(heddle_output *output, const char *part, int *fd,
                                 heddle_error **err) {
  HD_REQUIRE_POINTERS(output && fd && (part || !output->output->has_target), err);
  output_call call = {.path = part, .handle = output, .fd = -1};
  heddle_status status = hd_call(open_part, &call, NULL, NULL, err);
  *fd = call.fd;
  return status;
}

static hd_status commit(void *context, hd_arena *arena, hd_error *err) {
  (void)arena;
  output_call *call = context;
  return hd_output_commit(call->handle->output, call->path, err);
}

heddle_status heddle_output_commit(heddle_output *output, const char *part, heddle_error **err) {
  HD_REQUIRE_POINTERS(output, err);
  output_call call = {.path = part, .handle = output};
  return hd_call(commit, &call, NULL, NULL, err);
}

void heddle_output_destroy(heddle_output *output) {
  if (output) hd_arena_destroy(output->arena);
}

heddle_overlap heddle_path_overlap(const char *a, const char *b) {
  hd_path_end ends[2];
  if (!a || !b || hd_path_follow(a, &ends[0]) || hd_path_follow(b, &ends[1])) return HEDDLE_APART;
  return hd_path_overlap(&ends[0], &ends[1]);
}
