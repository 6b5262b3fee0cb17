#include "tools/cli/stream/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/paths.h"

int write_fully(int fd, const void *data, size_t bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes;) {
    const char *rest = (const char *)data + done;
    ssize_t count = offset == NO_OFFSET ? write(fd, rest, bytes - done)
                                        : pwrite(fd, rest, bytes - done, (off_t)(offset + done));
    if (count >= 0)
      done += (size_t)count;
    else if (errno == EAGAIN)
      poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

int read_fully(int fd, void *data, size_t bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = pread(fd, (char *)data + done, bytes - done, (off_t)(offset + done));
    if (count > 0)
      done += (size_t)count;
    else if (!count || errno != EINTR)
      return count ? errno : EIO;
  }
  return 0;
}

// Some file systems have nothing to sync, and say so.
static int outcome_of_sync(int result) { return !result || errno == EINVAL ? 0 : errno; }

int sync_data(int fd) { return outcome_of_sync(fdatasync(fd)); }

int sync_folder(const char *path) {
  char *folder = folder_of(path);
  int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  free(folder);
  if (fd < 0) return 0;  // A folder may be writable, and not readable.
  int cause = outcome_of_sync(fsync(fd));
  close(fd);
  return cause;
}

void widen_pipe(int fd) { (void)fcntl(fd, F_SETPIPE_SZ, 1 << 20); }
