// What a path leads to, once its symbolic links are followed.
#ifndef HD_BASE_PATH_H
#define HD_BASE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "heddle/files.h"

typedef struct {
  // The last name on the way, which need not exist. The link of a descriptor is not followed.
  char path[PATH_MAX];
  bool is_descriptor;  // Of any process.
  int own_descriptor;  // Its number if it is this process's, or -1.
  bool exists;
  struct stat info;  // If it exists.
} hd_path_end;

// Returns 0 or an errno. Only the last name may be missing.
int hd_path_follow(const char *path, hd_path_end *out);

heddle_overlap hd_path_overlap(const hd_path_end *a, const hd_path_end *b);

// The path of `name` in the folder that holds `path`. Returns 0 or an errno.
int hd_path_beside(const char *path, const char *name, char out[PATH_MAX]);

#endif
