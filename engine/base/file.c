#include "engine/base/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/text.h"

static void close_file(void *file) { (void)fclose(file); }

// Returns 0 or an errno: EFBIG for more than `most_bytes`.
static int read_all(FILE *file, size_t most_bytes, hd_arena *arena, hd_bytes *out) {
  struct stat info;
  if (fstat(fileno(file), &info) != 0) return errno;
  if (S_ISREG(info.st_mode) && (size_t)info.st_size > most_bytes) return EFBIG;
  size_t capacity = S_ISREG(info.st_mode) ? (size_t)info.st_size + 1 : 4097, size = 0;
  char *data = HD_NEW_ARRAY(arena, char, capacity + 1);
  while ((size += fread(data + size, 1, capacity - size, file)) == capacity) {
    if (size > most_bytes) return EFBIG;
    capacity = HD_MIN(2 * capacity, most_bytes + 1);
    data = memcpy(HD_NEW_ARRAY(arena, char, capacity + 1), data, size);
  }
  *out = (hd_bytes){data, size};
  return ferror(file) ? errno : 0;
}

hd_status hd_file_read_within(const char *path, size_t most_bytes, hd_pos pos, hd_arena *arena,
                              hd_bytes *out, bool *out_fits, hd_error *err) {
  *out = (hd_bytes){"", 0};
  hd_arena *open_file = hd_arena_child(arena);
  FILE *file = fopen(path, "rbe");
  int cause = errno;
  if (file) {
    hd_arena_defer(open_file, close_file, file);
    cause = read_all(file, most_bytes, arena, out);
    hd_arena_clear(open_file);
  }
  *out_fits = cause != EFBIG;
  if (!cause || cause == EFBIG) return HEDDLE_OK;
  return HD_INVALID(err, pos, "cannot read '%s': %s", path, strerror(cause));
}

hd_status hd_file_read(const char *path, hd_pos pos, hd_arena *arena, hd_bytes *out,
                       hd_error *err) {
  bool fits;
  HD_TRY(hd_file_read_within(path, PTRDIFF_MAX, pos, arena, out, &fits, err));
  if (!fits) hd_arena_exhausted(arena);
  return HEDDLE_OK;
}

int hd_file_read_at(int fd, uint64_t offset, void *into, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t got = pread(fd, (char *)into + done, bytes - done, (off_t)(offset + done));
    if (got > 0)
      done += (size_t)got;
    else if (!got || errno != EINTR)
      return got ? errno : EOF;
  }
  return 0;
}

const char *hd_read_failure(int cause) { return cause == EOF ? "it has shrunk" : strerror(cause); }

bool hd_file_is_unchanged(const struct stat *then, const struct stat *now) {
  return then->st_ino == now->st_ino && then->st_size == now->st_size &&
         then->st_mtim.tv_sec == now->st_mtim.tv_sec &&
         then->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

const char *hd_file_identity(const char *path, hd_arena *arena) {
  char real[PATH_MAX];
  struct stat info;
  if (!realpath(path, real) || stat(real, &info) != 0) return "";
  return hd_format(arena, "%s %lld %lld.%09ld", real, (long long)info.st_size,
                   (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

const char *hd_path_folder(const char *path, hd_arena *arena) {
  const char *slash = strrchr(path, '/');
  if (!slash) return ".";
  return hd_strndup(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *hd_path_join(const char *folder, const char *path, hd_arena *arena) {
  if (path[0] == '/' || hd_equal(folder, ".")) return hd_strdup(arena, path);
  return hd_format(arena, "%s/%s", folder, path);
}
