// Every file that Heddle writes, by the rules in heddle/files.h.
//
// The *target* is the file that a path leads to. Its new contents go into a *part* beside it, and a
// commit then puts them in its place. An output with no target is written directly.
#ifndef HD_BASE_OUTPUT_H
#define HD_BASE_OUTPUT_H

#include "engine/base/file.h"
#include "engine/base/path.h"

typedef enum {
  HD_SYNCED,
  HD_UNSYNCED,  // For a file that can be made again.
} hd_durability;

typedef struct {
  const char *path;  // As it was given.
  hd_path_end end;
  bool has_target;
  hd_durability durability;
  int fd;               // Of the part that hd_output_write made, or -1...
  char part[PATH_MAX];  // ...and its name, or "" while it has none.
  // Set after a write whose contents build on the target's. The commit then fails unless the target
  // is still `amended`, which is zeros where there was none.
  bool is_amendment;
  struct stat amended;
} hd_output;

// Touches nothing, and fails with HEDDLE_INVALID if `path` cannot be written. A part that was not
// committed ends with the arena.
hd_status hd_output_create(const char *path, hd_arena *arena, hd_output **out, hd_error *err);

// Writes and syncs all the contents, in place of any that were not committed.
hd_status hd_output_write(hd_output *output, const hd_bytes *chunks, size_t count, hd_error *err);

// For a caller that writes the contents itself, and closes *fd. With a target, it creates `part`.
hd_status hd_output_open(const hd_output *output, const char *part, int *fd, hd_error *err);

// `part` is that of hd_output_open, or NULL after hd_output_write.
hd_status hd_output_commit(hd_output *output, const char *part, hd_error *err);

// Creates, writes and commits. Every failure is HEDDLE_IO.
hd_status hd_output_save(const char *path, const hd_bytes *chunks, size_t count,
                         hd_durability durability, hd_arena *arena, hd_error *err);

#endif
