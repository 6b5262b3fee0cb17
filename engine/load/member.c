#include "engine/load/member.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/load/container_file.h"
#include "engine/load/safetensors.h"
#include "engine/load/zip.h"

// NumPy itself refuses a header of more than 10,000 bytes.
enum { MOST_HEADER_BYTES = 64 << 10, CHUNK_ELEMENTS = 64 << 10 };

static hd_status read_npy_header(hd_member_reader *r, hd_arena *arena, hd_error *err) {
  char start[HD_NPY_START_BYTES] = "";
  uint64_t size = r->member->bytes;
  HD_TRY(hd_zip_reader_read(r->zip, start, HD_MIN(size, sizeof start), err));
  uint64_t length = size < sizeof start ? 0 : hd_npy_header_bytes(start);
  if (length < sizeof start)
    return HD_INVALID(err, HD_NOWHERE, "'%s' is not a NumPy array", r->array.path);
  if (length > MOST_HEADER_BYTES)
    return HD_INVALID(err, HD_NOWHERE, "'%s' has a header of more than %d KiB", r->array.path,
                      MOST_HEADER_BYTES >> 10);
  char *header = memcpy(HD_NEW_ARRAY(arena, char, length), start, sizeof start);
  HD_TRY(
      hd_zip_reader_read(r->zip, header + sizeof start, HD_MIN(length, size) - sizeof start, err));
  r->array.data = (hd_bytes){header, size};
  return hd_npy_parse(&r->array, arena, err);
}

static hd_status open_whole_file(hd_member_reader *r, hd_arena *arena, hd_error *err) {
  size_t size = (size_t)r->container->info.st_size;
  HD_TRY(hd_array_read_header(r->container->path, r->container->fd, size, arena, &r->array, err));
  r->offset = size - r->array.data.size;
  return HEDDLE_OK;
}

hd_status hd_member_open(const hd_container *container, const hd_file_member *member,
                         hd_arena *arena, hd_member_reader *out, hd_error *err) {
  const char *path = hd_format(arena, "%s#%s", container->path, member->name);
  *out = (hd_member_reader){container, member, .array.path = path, .offset = member->offset};
  if (container->kind == HD_NO_CONTAINER) return open_whole_file(out, arena, err);
  if (container->kind == HD_SAFETENSORS) return hd_safetensors_describe(member, &out->array, err);
  HD_TRY(hd_zip_reader_open(container, member, path, arena, &out->zip, err));
  return read_npy_header(out, arena, err);
}

hd_status hd_member_read(const hd_member_reader *r, uint64_t offset, char *into, size_t bytes,
                         hd_error *err) {
  return r->zip ? hd_zip_reader_read(r->zip, into, bytes, err)
                : hd_container_read(r->container, r->offset + offset, into, bytes, err);
}

static hd_status convert_chunk(hd_array chunk, heddle_buffer_info buffer, char *data,
                               size_t *changed, hd_error *err) {
  size_t size = hd_type_size(buffer.type), rounded;
  buffer.bytes = chunk.data.size / chunk.item_bytes * size;
  HD_TRY(hd_array_convert(&chunk, &buffer, data + chunk.first_index * size, &rounded, err));
  *changed += rounded;
  return HEDDLE_OK;
}

hd_status hd_member_convert(const hd_member_reader *r, const heddle_buffer_info *buffer,
                            hd_span span, char *data, size_t *changed, hd_arena *arena,
                            hd_error *err) {
  hd_array chunk = r->array;
  uint64_t size = chunk.is_raw ? hd_type_size(buffer->type) : chunk.item_bytes,
           count = span.end - span.first;
  if (hd_array_is_verbatim(&chunk, buffer->type))
    return hd_member_read(r, span.first * size, data + span.first * size, count * size, err);
  uint64_t most = chunk.is_column_major ? count : HD_MIN(count, CHUNK_ELEMENTS);
  char *stored = HD_NEW_ARRAY(arena, char, most *size);
  hd_status status = HEDDLE_OK;
  // A zip is read to its end even after a bad value, whose cause may be damage.
  for (uint64_t at = span.first; at < span.end && (status == HEDDLE_OK || r->zip); at += most) {
    chunk.first_index = at;
    chunk.data = (hd_bytes){stored, HD_MIN(most, span.end - at) * size};
    HD_TRY(hd_member_read(r, at * size, stored, chunk.data.size, err));
    if (status == HEDDLE_OK) status = convert_chunk(chunk, *buffer, data, changed, err);
  }
  return status;
}
