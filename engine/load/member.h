// Reads one array of a container, a little at a time. No error here has a position.
#ifndef HD_LOAD_MEMBER_H
#define HD_LOAD_MEMBER_H

#include "engine/load/container.h"

typedef struct {
  const hd_container *container;
  const hd_file_member *member;
  hd_array array;  // Its data has only a size.
  struct hd_zip_reader *zip;
  uint64_t offset;  // Of its elements in the file, unless that is a zip.
} hd_member_reader;

// The elements from `first` up to `end`, in row-major order.
typedef struct {
  uint64_t first, end;
} hd_span;

// Reads and checks what describes the array.
hd_status hd_member_open(const hd_container *container, const hd_file_member *member,
                         hd_arena *arena, hd_member_reader *out, hd_error *err);

// The elements' bytes as they are stored. In a zip, each read must start where the last ended.
hd_status hd_member_read(const hd_member_reader *reader, uint64_t offset, char *into, size_t bytes,
                         hd_error *err);

// A zip has one CRC for all of a member, and a column-major array has each row spread all over.
static inline bool hd_member_is_read_whole(const hd_member_reader *reader) {
  return reader->zip || reader->array.is_column_major;
}

// As hd_array_convert, but only the span's part of `data` is filled, and *changed is added to. The
// span must be the whole of a member that is read whole.
hd_status hd_member_convert(const hd_member_reader *reader, const heddle_buffer_info *buffer,
                            hd_span span, char *data, size_t *changed, hd_arena *arena,
                            hd_error *err);

#endif
