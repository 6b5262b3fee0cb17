// Writing files.
#include <string.h>

#include "engine/api/boundary.h"
#include "engine/base/text.h"
#include "engine/load/array_writing.h"
#include "engine/load/container_writing.h"

struct heddle_output {
  hd_arena *arena;
  hd_output *output;
  const char *name;  // As heddle_array_name gives it.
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

static hd_status create(const char *path, hd_arena *arena, heddle_output *out, hd_error *err) {
  hd_array_name named = hd_array_name_of(path);
  out->name = named.kind ? hd_strdup(arena, named.name) : NULL;
  return hd_output_create(hd_strndup(arena, path, named.file_length), arena, &out->output, err);
}

// Other contents would take the place of all the file's arrays.
static hd_status check_is_whole(const heddle_output *output, hd_error *err) {
  if (!output->name || !*output->name) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "cannot write '%s#%s': only an array is saved under a #NAME",
                    output->output->path, output->name);
}

static hd_named_array name_array(const char *name, const heddle_buffer_info *buffer,
                                 const void *data) {
  return (hd_named_array){name && *name ? name : buffer->name, *buffer, data};
}

// `buffer` is NULL where the data is no array.
static hd_status write_data(const heddle_output *output, const heddle_buffer_info *buffer,
                            hd_bytes data, hd_arena *arena, hd_error *err) {
  if (buffer && output->name) {
    hd_named_array array = name_array(output->name, buffer, data.data);
    return hd_container_write(output->output, &array, 1, arena, err);
  }
  hd_bytes parts[HD_ARRAY_PARTS] = {data};
  HD_TRY(buffer ? hd_array_contents(output->output->path, buffer, data.data, arena, parts, err)
                : check_is_whole(output, err));
  return hd_output_write(output->output, parts, HD_ARRAY_PARTS, err);
}

static heddle_status save(const char *path, const heddle_buffer_info *buffer, hd_bytes data,
                          heddle_error **err) {
  HD_BEGIN(call, err);
  heddle_output output;
  if (create(path, call.arena, &output, &call.cause) != HEDDLE_OK)
    return hd_call_report(&call, HEDDLE_IO);
  HD_CALL_TRY(&call, write_data(&output, buffer, data, call.arena, &call.cause));
  return hd_call_report(&call, hd_output_commit(output.output, NULL, &call.cause));
}

heddle_status heddle_array_save(const char *path, const heddle_buffer_info *buffer,
                                const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  return save(path, &ours, (hd_bytes){.data = data}, err);
}

heddle_status heddle_array_check_save(const char *path, const heddle_buffer_info *buffer,
                                      heddle_error **err) {
  HD_REQUIRE_POINTERS(path && buffer, err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  HD_BEGIN(call, err);
  heddle_output output;
  HD_CALL_TRY(&call, create(path, call.arena, &output, &call.cause));
  hd_named_array array = name_array(output.name, &ours, NULL);
  return hd_call_report(
      &call, output.name
                 ? hd_container_check_write(output.output, &array, 1, call.arena, &call.cause)
                 : hd_array_header(path, &ours, NULL, call.arena, &(hd_bytes){0}, &call.cause));
}

heddle_status heddle_file_save(const char *path, const void *data, size_t bytes,
                               heddle_error **err) {
  HD_REQUIRE_POINTERS(path && (data || !bytes), err);
  return save(path, NULL, (hd_bytes){data, bytes}, err);
}

heddle_status heddle_output_create(const char *path, heddle_output **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  HD_BEGIN(call, err);
  heddle_output *made = HD_NEW(call.arena, heddle_output);
  HD_CALL_TRY(&call, create(path, call.arena, made, &call.cause));
  return HD_GIVE_HANDLE(&call, made, out);
}

const char *heddle_output_target(const heddle_output *output) {
  return output && output->output->has_target ? output->output->end.path : NULL;
}

heddle_status heddle_output_write(heddle_output *output, const void *data, size_t bytes,
                                  heddle_error **err) {
  HD_REQUIRE_POINTERS(output && (data || !bytes), err);
  HD_BEGIN(call, err);
  return hd_call_report(&call,
                        write_data(output, NULL, (hd_bytes){data, bytes}, call.arena, &call.cause));
}

heddle_status heddle_output_write_array(heddle_output *output, const heddle_buffer_info *buffer,
                                        const void *data, heddle_error **err) {
  HD_REQUIRE_POINTERS(output && buffer && (data || !buffer->bytes), err);
  HD_READ_BUFFER_INFO(ours, buffer, err);
  HD_BEGIN(call, err);
  return hd_call_report(
      &call, write_data(output, &ours, (hd_bytes){.data = data}, call.arena, &call.cause));
}

heddle_status heddle_output_write_arrays(heddle_output *output, const heddle_named_array *arrays,
                                         size_t count, heddle_error **err) {
  HD_REQUIRE_POINTERS(output && (arrays || !count), err);
  HD_BEGIN(call, err);
  hd_named_array *all = HD_NEW_ARRAY(call.arena, hd_named_array, count);
  for (size_t i = 0; i < count; i++) {
    HD_REQUIRE_POINTERS(arrays[i].buffer && (arrays[i].data || !arrays[i].buffer->bytes), err);
    HD_READ_BUFFER_INFO(ours, arrays[i].buffer, err);
    all[i] = name_array(arrays[i].name, &ours, arrays[i].data);
  }
  return hd_call_report(&call,
                        hd_container_write(output->output, all, count, call.arena, &call.cause));
}

heddle_status heddle_output_open(heddle_output *output, const char *part, int *fd,
                                 heddle_error **err) {
  HD_REQUIRE_POINTERS(output && fd && (part || !output->output->has_target), err);
  *fd = -1;
  HD_BEGIN(call, err);
  HD_CALL_TRY(&call, check_is_whole(output, &call.cause));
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

static bool follow_file(const char *path, hd_path_end *out) {
  char file[PATH_MAX];
  size_t length = hd_array_name_of(path).file_length;
  if (length >= sizeof file) return false;
  memcpy(file, path, length);
  file[length] = '\0';
  return !hd_path_follow(file, out);
}

heddle_overlap heddle_path_overlap(const char *a, const char *b) {
  hd_path_end ends[2];
  if (!a || !b || !follow_file(a, &ends[0]) || !follow_file(b, &ends[1])) return HEDDLE_APART;
  return hd_path_overlap(&ends[0], &ends[1]);
}
