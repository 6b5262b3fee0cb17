#include "engine/load/array_name.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool has_ending(const char *file, size_t length, const char *ending) {
  size_t own = strlen(ending);
  return length >= own && !strncasecmp(file + length - own, ending, own);
}

hd_container_kind hd_container_kind_of(const char *file, size_t length) {
  if (has_ending(file, length, ".safetensors")) return HD_SAFETENSORS;
  return has_ending(file, length, ".npz") ? HD_NPZ : HD_NO_CONTAINER;
}

static bool exists(const char *path, size_t length) {
  char start[PATH_MAX];
  struct stat unused;
  if (length >= sizeof start) return false;
  memcpy(start, path, length);
  start[length] = '\0';
  return lstat(start, &unused) == 0;
}

hd_array_name hd_array_name_of(const char *path) {
  for (const char *mark = path; (mark = strchr(mark, '#')); mark++) {
    size_t length = (size_t)(mark - path);
    hd_container_kind kind = hd_container_kind_of(path, length);
    if (kind && !exists(path, length + strcspn(mark, "/")))
      return (hd_array_name){kind, length, mark + 1};
  }
  size_t length = strlen(path);
  return (hd_array_name){hd_container_kind_of(path, length), length, path + length};
}
