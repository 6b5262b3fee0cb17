// Reads a member of a zip archive from its start, through zlib. It never inflates more than it is
// asked for, and one byte to see that the member ends where it should.
#include <zlib.h>

#include "engine/load/container_file.h"
#include "engine/load/zip.h"

// No deflated byte stands for more than BEST_RATIO.
enum { INPUT_BYTES = 32 << 10, MOST_OUTPUT_BYTES = 1 << 30, BEST_RATIO = 1032 };

struct hd_zip_reader {
  const hd_container *container;
  const hd_file_member *member;
  const char *path;
  uint64_t offset, end;  // Of the stored bytes that have not been read.
  uint64_t left_bytes;   // Of those that they stand for.
  uLong crc;
  z_stream stream;
  unsigned char input[INPUT_BYTES];
};

static hd_status damaged(const hd_zip_reader *r, const char *evidence, hd_error *err) {
  return HD_INVALID(err, HD_NOWHERE, "'%s' is damaged: %s", r->path, evidence);
}

static void end_stream(void *stream) { inflateEnd(stream); }

hd_status hd_zip_reader_open(const hd_container *container, const hd_file_member *member,
                             const char *path, hd_arena *arena, hd_zip_reader **out,
                             hd_error *err) {
  hd_zip_reader *r = *out = HD_NEW(arena, hd_zip_reader);
  r->container = container;
  r->member = member;
  r->path = path;
  r->left_bytes = member->bytes;
  HD_TRY(hd_zip_find_data(container, member, &r->offset, err));
  r->end = r->offset + member->stored_bytes;
  bool is_stored = member->zip.method == HD_ZIP_STORED;
  if (!is_stored && member->zip.method != HD_ZIP_DEFLATED)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' is compressed by zip's method %u; save it with numpy.savez or "
                      "numpy.savez_compressed",
                      path, member->zip.method);
  if (is_stored ? member->bytes != member->stored_bytes
                : member->bytes / BEST_RATIO > member->stored_bytes)
    return damaged(r, "its stored bytes cannot hold the size that it claims", err);
  if (is_stored) return HEDDLE_OK;
  if (inflateInit2(&r->stream, -MAX_WBITS) != Z_OK) hd_arena_exhausted(arena);
  hd_arena_defer(arena, end_stream, &r->stream);
  return HEDDLE_OK;
}

static hd_status take_stored(hd_zip_reader *r, void *into, size_t bytes, hd_error *err) {
  r->offset += bytes;
  return hd_container_read(r->container, r->offset - bytes, into, bytes, err);
}

// *got is less than `bytes` only where the data ends.
static hd_status inflate_some(hd_zip_reader *r, char *into, size_t bytes, size_t *got,
                              hd_error *err) {
  z_stream *z = &r->stream;
  z->next_out = (unsigned char *)into;
  int result = Z_OK;
  for (*got = 0; *got < bytes && result != Z_STREAM_END;) {
    if (!z->avail_in) {
      z->next_in = r->input;
      z->avail_in = (uInt)HD_MIN(r->end - r->offset, sizeof r->input);
      HD_TRY(take_stored(r, r->input, z->avail_in, err));
    }
    z->avail_out = (uInt)HD_MIN(bytes - *got, MOST_OUTPUT_BYTES);
    result = inflate(z, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
      return HD_FAIL(err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
    if (result != Z_OK && result != Z_STREAM_END)
      return damaged(r, "its compressed data is not valid", err);
    *got = (size_t)((char *)z->next_out - into);
  }
  return HEDDLE_OK;
}

static hd_status take_deflated(hd_zip_reader *r, char *into, size_t bytes, hd_error *err) {
  size_t got;
  HD_TRY(inflate_some(r, into, bytes, &got, err));
  if (got < bytes) return damaged(r, "it inflates to less than its size", err);
  if (r->left_bytes) return HEDDLE_OK;
  HD_TRY(inflate_some(r, &(char){0}, 1, &got, err));
  return got ? damaged(r, "it inflates to more than its size", err) : HEDDLE_OK;
}

hd_status hd_zip_reader_read(hd_zip_reader *r, char *into, size_t bytes, hd_error *err) {
  if (!bytes) return HEDDLE_OK;
  r->left_bytes -= bytes;
  HD_TRY(r->member->zip.method == HD_ZIP_STORED ? take_stored(r, into, bytes, err)
                                                : take_deflated(r, into, bytes, err));
  r->crc = crc32_z(r->crc, (const unsigned char *)into, bytes);
  if (r->left_bytes || r->crc == r->member->zip.crc) return HEDDLE_OK;
  return damaged(r, "its data does not match its CRC", err);
}
