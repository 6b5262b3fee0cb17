// Writing files.
#include <string.h>

#include "engine/api/boundary.h"
#include "engine/base/output.h"
#include "engine/load/array_writing.h"

struct heddle_output {
  hd_arena *arena;
  hd_output *output;
};

heddle_status heddle_array_header(const char *path, const heddle_buffer_info *buffer,
                                  const uint64_t *count, void *header, size_t *bytes,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer && header && bytes, err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  *bytes = 0;
  HD_BEGIN(call, err);
  hd_bytes made;
  HD_CALL_TRY(&call, hd_array_header(path, &ours, count, call.arena, &made, &call.cause));
  memcpy(header, made.data, *bytes = made.size);
  return HEDDLE_OK;
}

// Saves to the path, unless there is an output to write to. `buffer` is NULL where the data is no
// array.
static heddle_status write_data(const char *path, hd_output *output,
                                const heddle_buffer_info *buffer, hd_bytes data,
                                heddle_error **err) {
  HD_BEGIN(call, err);
  hd_bytes parts[HD_ARRAY_PARTS] = {data};
  if (buffer)
    HD_CALL_TRY(&call, hd_array_contents(path, buffer, data.data, call.arena, parts, &call.cause));
  return hd_call_report(&call, output ? hd_output_write(output, parts, HD_ARRAY_PARTS, &call.cause)
                                      : hd_output_save(path, parts, HD_ARRAY_PARTS, HD_SYNCED,
                                                       call.arena, &call.cause));
}

heddle_status heddle_array_save(const char *path, const heddle_buffer_info *buffer,
                                const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  return write_data(path, NULL, &ours, (hd_bytes){.data = data}, err);
}

heddle_status heddle_file_save(const char *path, const void *data, size_t bytes,
                               heddle_error **err) {
  HD_REQUIRE_POINTERS(path && (data || !bytes), err);
  return write_data(path, NULL, NULL, (hd_bytes){data, bytes}, err);
}

heddle_status heddle_output_create(const char *path, heddle_output **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  HD_BEGIN(call, err);
  heddle_output *made = HD_NEW(call.arena, heddle_output);
  HD_CALL_TRY(&call, hd_output_create(path, call.arena, &made->output, &call.cause));
  return HD_GIVE_HANDLE(&call, made, out);
}

const char *heddle_output_target(const heddle_output *output) {
  return output && output->output->has_target ? output->output->end.path : NULL;
}

heddle_status heddle_output_write(heddle_output *output, const void *data, size_t bytes,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(output && (data || !bytes), err);
  return write_data(NULL, output->output, NULL, (hd_bytes){data, bytes}, err);
}

heddle_status heddle_output_write_array(heddle_output *output, const heddle_buffer_info *buffer,
                                        const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(output && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  return write_data(output->output->path, output->output, &ours, (hd_bytes){.data = data}, err);
}

heddle_status heddle_output_open(heddle_output *output, const char *part, int *fd,
                                 heddle_error **err) {
  HD_REQUIRE_POINTERS(output && fd && (part || !output->output->has_target), err);
  *fd = -1;
  HD_BEGIN(call, err);
  return hd_call_report(&call, hd_output_open(output->output, part, fd, &call.cause));
}

heddle_status heddle_output_commit(heddle_output *output, const char *part, heddle_error **err) {
  HD_REQUIRE_POINTERS(output, err);
  HD_BEGIN(call, err);
  return hd_call_report(&call, hd_output_commit(output->output, part, &call.cause));
}

void heddle_output_destroy(heddle_output *output) {
  if (output) hd_arena_destroy(output->arena);
}

heddle_overlap heddle_path_overlap(const char *a, const char *b) {
  hd_path_end ends[2];
  if (!a || !b || hd_path_follow(a, &ends[0]) || hd_path_follow(b, &ends[1])) return HEDDLE_APART;
  return hd_path_overlap(&ends[0], &ends[1]);
}
