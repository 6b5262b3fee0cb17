// System calls that finish what they start. Each returns 0 or an errno.
#ifndef HEDDLE_STREAM_DISK_H
#define HEDDLE_STREAM_DISK_H

#include <stddef.h>
#include <stdint.h>

int write_fully(int fd, const void *data, size_t bytes, uint64_t offset);
// Or to any descriptor, at its own position. A signal ends the process if the reader has stalled.
int write_to_pipe(int fd, const void *data, size_t bytes);
// EIO where the file is too short.
int read_fully(int fd, void *data, size_t bytes, uint64_t offset);
// Puts a file's data on disk; and the names in the folder that holds `path`.
int sync_data(int fd);
int sync_folder(const char *path);

// Enlarges a pipe's buffer if the system allows, so that its two ends wait less for each other.
void widen_pipe(int fd);

#endif
