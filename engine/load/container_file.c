// The file is read and not mapped, since one that shrinks under a mapping ends the process.
#include "engine/load/container_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static hd_status cannot_read(const hd_container *container, const char *cause, hd_error *err) {
  return HD_INVALID(err, HD_NOWHERE, "cannot read '%s': %s", container->path, cause);
}

static void close_file(void *container) { close(((hd_container *)container)->fd); }

hd_status hd_container_open_file(hd_container *container, hd_arena *arena, hd_error *err) {
  container->fd = open(container->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (container->fd < 0) return cannot_read(container, strerror(errno), err);
  hd_arena_defer(arena, close_file, container);
  if (fstat(container->fd, &container->info) != 0 || !S_ISREG(container->info.st_mode))
    return cannot_read(container, "it is not a regular file", err);
  return HEDDLE_OK;
}

hd_status hd_container_read(const hd_container *container, uint64_t offset, void *into,
                            size_t bytes, hd_error *err) {
  uint64_t size = (uint64_t)container->info.st_size;
  if (offset > size || bytes > size - offset)
    return hd_container_damaged(container, "a part of it lies past its end", err);
  int cause = hd_file_read_at(container->fd, offset, into, bytes);
  return cause ? cannot_read(container, hd_read_failure(cause), err) : HEDDLE_OK;
}

hd_status hd_container_check_unchanged(const hd_container *container, hd_error *err) {
  struct stat now;
  if (fstat(container->fd, &now) != 0) return cannot_read(container, strerror(errno), err);
  if (hd_file_is_unchanged(&container->info, &now)) return HEDDLE_OK;
  return cannot_read(container, "it has changed since its header was read", err);
}

hd_status hd_container_cut_short(const hd_container *container, const char *evidence,
                                 hd_error *err) {
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' is cut short, as by a download that did not finish: it has %jd bytes, %s",
                    container->path, (intmax_t)container->info.st_size, evidence);
}

hd_status hd_container_damaged(const hd_container *container, const char *evidence, hd_error *err) {
  return HD_INVALID(err, HD_NOWHERE, "'%s' is damaged: %s", container->path, evidence);
}
