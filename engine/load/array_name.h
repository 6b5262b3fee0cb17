// FILE#NAME, which names one array of a *container*: a .safetensors or .npz file.
#ifndef HD_LOAD_ARRAY_NAME_H
#define HD_LOAD_ARRAY_NAME_H

#include "engine/base/arena.h"

typedef enum { HD_NO_CONTAINER, HD_SAFETENSORS, HD_NPZ } hd_container_kind;

// In a NAME, it stands for the index along a buffer's first axis.
#define HD_INDEX_MARK "{0}"

typedef struct {
  hd_container_kind kind;
  size_t file_length;  // Of FILE, or of the whole path where it names no container.
  const char *name;    // In the path. "" where it gives none.
} hd_array_name;

// By its ending alone, in either case.
hd_container_kind hd_container_kind_of(const char *file, size_t length);

// A `#` starts a NAME only after a container's ending, and not in the name of a file or a folder
// that exists.
hd_array_name hd_array_name_of(const char *path);

#endif
