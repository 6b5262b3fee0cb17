// Whole files and their paths.
#ifndef HD_BASE_FILE_H
#define HD_BASE_FILE_H

#include <sys/stat.h>

#include "engine/base/arena.h"

typedef struct {
  const char *data;
  size_t size;
} hd_bytes;

static inline uint64_t hd_little_endian(const char *bytes, size_t size) {
  uint64_t number = 0;
  while (size--) number = number << 8 | (unsigned char)bytes[size];
  return number;
}

// Reads a file or a pipe to its end. A NUL follows the data. A failure is reported at `pos`.
hd_status hd_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out, hd_error *err);

// The same with a limit. A file of more than `most_bytes` is no error: *out_fits is then false,
// *out is empty, and reading stops at the limit.
hd_status hd_file_read_within(const char *path, size_t most_bytes, hd_pos pos, hd_arena *arena,
                              hd_bytes *out, bool *out_fits, hd_error *err);

// Reads all of `bytes` at an offset. Returns 0, or a cause for hd_read_failure to put into words.
int hd_file_read_at(int fd, uint64_t offset, void *into, size_t bytes);
const char *hd_read_failure(int cause);

// Whether both are of one file, which was not written to between them.
bool hd_file_is_unchanged(const struct stat *then, const struct stat *now);

// Text that changes when the file is replaced or rewritten, without reading it. "" if it is
// missing.
const char *hd_file_identity(const char *path, hd_arena *arena);

// The folder that holds `path`: "." for a bare name.
const char *hd_path_folder(const char *path, hd_arena *arena);
// `path` as seen from `folder`. An absolute path stays as it is.
const char *hd_path_join(const char *folder, const char *path, hd_arena *arena);

#endif
