// Links are followed one at a time, since realpath fails at one whose file is not there yet, and
// passes through a descriptor to a name that its file may no longer have.
#include "engine/base/path.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "engine/base/text.h"

// As in the kernel.
enum { MOST_LINKS = 40 };

static const char *name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

int hd_path_beside(const char *path, const char *name, char out[PATH_MAX]) {
  size_t folder_bytes = *name == '/' ? 0 : (size_t)(name_of(path) - path);
  size_t name_bytes = strlen(name) + 1;
  if (folder_bytes + name_bytes > PATH_MAX) return ENAMETOOLONG;
  memmove(out, path, folder_bytes);
  memcpy(out + folder_bytes, name, name_bytes);
  return 0;
}

// Descriptors are listed in /proc/PID/fd and /proc/PID/task/TID/fd.
static int note_descriptor(hd_path_end *end) {
  char folder[PATH_MAX], real[PATH_MAX], self[PATH_MAX];
  struct statfs system;
  int cause = hd_path_beside(end->path, ".", folder);
  if (cause) return cause;
  if (statfs(folder, &system) != 0) return errno;
  if (system.f_type != PROC_SUPER_MAGIC) return 0;
  if (!realpath(folder, real)) return errno;
  end->is_descriptor = hd_ends_with(real, "/fd");
  if (end->is_descriptor && !end->exists) return EBADF;
  if (end->is_descriptor && realpath("/proc/self", self) && hd_starts_with(real, self) &&
      real[strlen(self)] == '/')
    end->own_descriptor = (int)strtol(name_of(end->path), NULL, 10);
  return 0;
}

int hd_path_follow(const char *path, hd_path_end *out) {
  *out = (hd_path_end){.own_descriptor = -1};
  // This also fails at a link that the kernel would not follow, as another user's in /tmp.
  out->exists = stat(path, &out->info) == 0;
  if (!out->exists && (errno != ENOENT || !*path)) return errno;
  char link[PATH_MAX];
  int cause = hd_path_beside("", path, out->path);
  for (int count = 0; !cause && count <= MOST_LINKS; count++) {
    cause = note_descriptor(out);
    if (cause || out->is_descriptor) return cause;
    ssize_t length = readlink(out->path, link, sizeof link - 1);
    if (length < 0) return errno == EINVAL || errno == ENOENT ? 0 : errno;
    link[length] = '\0';
    cause = hd_path_beside(out->path, link, out->path);
  }
  return cause ? cause : ELOOP;
}

static bool are_one_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool stat_folder(const char *path, struct stat *out) {
  char folder[PATH_MAX];
  return !hd_path_beside(path, ".", folder) && stat(folder, out) == 0;
}

static bool are_one_name(const char *a, const char *b) {
  struct stat folders[2];
  return hd_equal(name_of(a), name_of(b)) && stat_folder(a, &folders[0]) &&
         stat_folder(b, &folders[1]) && are_one_file(&folders[0], &folders[1]);
}

heddle_overlap hd_path_overlap(const hd_path_end *a, const hd_path_end *b) {
  if (a->own_descriptor >= 0 && a->own_descriptor == b->own_descriptor) return HEDDLE_SAME_FILE;
  // A terminal, a socket or /dev/null keeps nothing that another use could destroy.
  if (a->exists && (S_ISCHR(a->info.st_mode) || S_ISSOCK(a->info.st_mode))) return HEDDLE_APART;
  if (!a->is_descriptor && are_one_name(a->path, b->path)) return HEDDLE_SAME_NAME;
  return a->exists && b->exists && are_one_file(&a->info, &b->info) ? HEDDLE_SAME_FILE
                                                                    : HEDDLE_APART;
}
