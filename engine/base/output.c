// A part has no name until it is complete, so that nothing is left of it however the process ends.
// Only a file system that cannot do that, such as NFS, has it under a hidden name from the start.
#include "engine/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "engine/base/attributes.h"
#include "engine/base/text.h"

static hd_status cannot_write(const char *path, int cause, hd_error *err) {
  if (!cause) return HEDDLE_OK;
  return HD_FAIL(err, HEDDLE_IO, HD_NOWHERE, "cannot write '%s': %s", path, strerror(cause));
}

// ---- Checking

static int check_access(const char *path, int mode) {
  return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0 ? 0 : errno;
}

// Returns 0 or an errno, as do all the functions here that return an int.
static int check_writable(const hd_output *output) {
  const hd_path_end *end = &output->end;
  char folder[PATH_MAX];
  if (end->exists ? S_ISDIR(end->info.st_mode) : hd_ends_with(end->path, "/")) return EISDIR;
  if (end->own_descriptor >= 0)
    return (fcntl(end->own_descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? EBADF : 0;
  int cause = end->exists ? check_access(end->path, W_OK) : 0;
  if (cause || !output->has_target) return cause;
  cause = hd_path_beside(end->path, ".", folder);
  return cause ? cause : check_access(folder, W_OK | X_OK);
}

static void drop_part(void *object) {
  hd_output *output = object;
  if (output->fd >= 0) close(output->fd);
  if (*output->part) unlink(output->part);
  output->fd = -1;
  *output->part = '\0';
}

hd_status hd_output_create(const char *path, hd_arena *arena, hd_output **out, hd_error *err) {
  if (!*path) return HD_INVALID(err, HD_NOWHERE, "cannot write a file with an empty name");
  hd_output *output = *out = HD_NEW(arena, hd_output);
  const hd_path_end *end = &output->end;
  output->path = hd_strdup(arena, path);
  output->fd = -1;
  hd_arena_defer(arena, drop_part, output);
  int cause = hd_path_follow(path, &output->end);
  output->has_target = !end->is_descriptor && (!end->exists || S_ISREG(end->info.st_mode));
  if (!cause) cause = check_writable(output);
  if (!cause) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "cannot write '%s': %s", path,
                    cause == EISDIR  ? "it is a folder"
                    : cause == EBADF ? "that descriptor is not open for writing"
                                     : strerror(cause));
}

// ---- Writing

// A copy of a descriptor shares its position. Another process's cannot be copied, so its file is
// appended to.
static int open_directly(const hd_path_end *end, int *fd) {
  *fd =
      end->own_descriptor >= 0
          ? fcntl(end->own_descriptor, F_DUPFD_CLOEXEC, 0)
          : open(end->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (end->is_descriptor ? O_APPEND : 0));
  return *fd < 0 ? errno : 0;
}

// Until it has the target's attributes, a part is for its owner alone.
static int open_part(const hd_output *output, const char *path, int flags, int *fd) {
  *fd = open(path, flags | O_CLOEXEC, access(output->end.path, F_OK) == 0 ? 0600 : 0666);
  return *fd < 0 ? errno : 0;
}

// Links the open part under a hidden name, or creates one there if none is open.
static int name_part(hd_output *output) {
  static atomic_uint serial;
  char name[64], path[PATH_MAX], unnamed[32];
  snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", output->fd);
  int cause = EEXIST;
  while (cause == EEXIST) {
    snprintf(name, sizeof name, ".heddle-%ld-%u.part", (long)getpid(), serial++);
    if ((cause = hd_path_beside(output->end.path, name, path))) return cause;
    if (output->fd < 0)
      cause = open_part(output, path, O_RDWR | O_CREAT | O_EXCL, &output->fd);
    else if (linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0)
      cause = errno;
  }
  if (!cause) memcpy(output->part, path, strlen(path) + 1);
  return cause;
}

static int create_part(hd_output *output) {
  char folder[PATH_MAX];
  bool is_open = access("/proc/self/fd", X_OK) == 0 &&
                 !hd_path_beside(output->end.path, ".", folder) &&
                 !open_part(output, folder, O_RDWR | O_TMPFILE, &output->fd);
  return is_open ? 0 : name_part(output);
}

static int write_all(int fd, hd_bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t count = write(fd, bytes.data + done, bytes.size - done);
    if (count >= 0)
      done += (size_t)count;
    else if (errno == EAGAIN)
      poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

// Some file systems have nothing to sync, and say so.
static int sync_file(const hd_output *output, int fd) {
  return output->durability == HD_UNSYNCED || fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
}

static int sync_folder(const hd_output *output) {
  char folder[PATH_MAX];
  if (output->durability == HD_UNSYNCED || hd_path_beside(output->end.path, ".", folder)) return 0;
  int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return 0;  // A folder may be writable, and not readable.
  int cause = sync_file(output, fd);
  close(fd);
  return cause;
}

hd_status hd_output_write(hd_output *output, const hd_bytes *chunks, size_t count, hd_error *err) {
  drop_part(output);
  output->is_amendment = false;
  int cause = output->has_target ? create_part(output) : open_directly(&output->end, &output->fd);
  for (size_t i = 0; !cause && i < count; i++) cause = write_all(output->fd, chunks[i]);
  if (!cause && output->has_target) cause = sync_file(output, output->fd);
  if (cause || !output->has_target) drop_part(output);
  return cannot_write(output->path, cause, err);
}

hd_status hd_output_open(const hd_output *output, const char *part, int *fd, hd_error *err) {
  if (!output->has_target) return cannot_write(output->path, open_directly(&output->end, fd), err);
  HD_TRY(cannot_write(part, open_part(output, part, O_WRONLY | O_CREAT | O_EXCL, fd), err));
  int cause = sync_folder(output);
  if (cause) {
    close(*fd);
    unlink(part);
    *fd = -1;
  }
  return cannot_write(part, cause, err);
}

// ---- Committing

static int copy_contents(int from, int to, off_t bytes) {
  for (off_t done = 0; done < bytes;) {
    ssize_t count = sendfile(to, from, &done, (size_t)(bytes - done));
    if (!count) return EIO;
    if (count < 0 && errno != EINTR) return errno;
  }
  return ftruncate(to, bytes) == 0 ? 0 : errno;
}

// The room is taken first, so that a full disk leaves the target as it was.
static int overwrite(const hd_output *output, int from, bool *is_torn) {
  struct stat part;
  if (fstat(from, &part) != 0) return errno;
  int to = open(output->end.path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
  if (to < 0) return errno;
  bool has_room = !part.st_size || fallocate(to, FALLOC_FL_KEEP_SIZE, 0, part.st_size) == 0 ||
                  errno == EOPNOTSUPP;
  int cause = has_room ? copy_contents(from, to, part.st_size) : errno;
  if (!cause) cause = sync_file(output, to);
  if (close(to) != 0 && !cause) cause = errno;
  *is_torn = has_room && cause;
  return cause;
}

// A rename would part the target from its other names, or from attributes that this process cannot
// give. EBUSY is a target that is a mount of its own, as in a container.
static int replace(const hd_output *output, const char *part, int fd, bool *is_torn) {
  const char *target = output->end.path;
  struct stat old;
  bool exists = lstat(target, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
  bool can_rename = !exists || (old.st_nlink == 1 && hd_copy_attributes(target, &old, fd));
  int cause = sync_file(output, fd);
  if (cause) return cause;
  if (can_rename && rename(part, target) == 0) return sync_folder(output);
  if (can_rename && errno != EBUSY) return errno;
  cause = sync_folder(output);
  if (!cause) cause = overwrite(output, fd, is_torn);
  if (!cause) unlink(part);
  return cause;
}

static hd_status commit_part(const hd_output *output, const char *part, int fd, bool *is_torn,
                             hd_error *err) {
  int cause = replace(output, part, fd, is_torn);
  if (!*is_torn) return cannot_write(output->path, cause, err);
  return HD_FAIL(err, HEDDLE_IO, HD_NOWHERE,
                 "cannot write '%s': %s; it is half written, and its new contents are in '%s'",
                 output->path, strerror(cause), part);
}

static hd_status check_amended(const hd_output *output, hd_error *err) {
  struct stat now;
  if (stat(output->end.path, &now) != 0 || hd_file_is_unchanged(&output->amended, &now))
    return HEDDLE_OK;
  return HD_FAIL(err, HEDDLE_IO, HD_NOWHERE,
                 "cannot write '%s': something else has just written it, and that would be lost",
                 output->path);
}

static hd_status commit_written(hd_output *output, hd_error *err) {
  bool is_torn = false;
  hd_status status = cannot_write(output->path, *output->part ? 0 : name_part(output), err);
  if (status == HEDDLE_OK && output->is_amendment) status = check_amended(output, err);
  if (status == HEDDLE_OK) status = commit_part(output, output->part, output->fd, &is_torn, err);
  if (status == HEDDLE_OK || is_torn) *output->part = '\0';
  drop_part(output);
  return status;
}

static hd_status commit_opened(const hd_output *output, const char *part, hd_error *err) {
  bool is_torn = false;
  int fd = open(part, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
  if (fd < 0) return cannot_write(part, errno, err);
  hd_status status = commit_part(output, part, fd, &is_torn, err);
  close(fd);
  return status;
}

hd_status hd_output_commit(hd_output *output, const char *part, hd_error *err) {
  if (!output->has_target) return HEDDLE_OK;
  if (!part && output->fd < 0)
    return HD_INVALID(err, HD_NOWHERE, "nothing was written for '%s'", output->path);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  hd_status status = part ? commit_opened(output, part, err) : commit_written(output, err);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

hd_status hd_output_save(const char *path, const hd_bytes *chunks, size_t count,
                         hd_durability durability, hd_arena *arena, hd_error *err) {
  hd_output *output;
  if (hd_output_create(path, arena, &output, err) != HEDDLE_OK) return HEDDLE_IO;
  output->durability = durability;
  HD_TRY(hd_output_write(output, chunks, count, err));
  return hd_output_commit(output, NULL, err);
}
