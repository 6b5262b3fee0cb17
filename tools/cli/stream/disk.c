#include "tools/cli/stream/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/cli/paths.h"
#include "tools/cli/signals.h"

int write_fully(int fd, const void *data, size_t bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = pwrite(fd, (const char *)data + done, bytes - done, (off_t)(offset + done));
    if (count >= 0)
      done += (size_t)count;
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

// In pieces, so that a slow reader does not look stalled.
int write_to_pipe(int fd, const void *data, size_t bytes) {
  enum { PIECE_BYTES = 1 << 18 };
  int cause = 0;
  for (size_t done = 0; done < bytes && !cause;) {
    note_blocking_write(true);
    size_t piece = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
    ssize_t count = write(fd, (const char *)data + done, piece);
    if (count > 0) note_blocking_write(false);
    if (count >= 0)
      done += (size_t)count;
    else if (errno == EAGAIN)
      poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      cause = errno;
  }
  note_blocking_write(false);
  return cause;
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
