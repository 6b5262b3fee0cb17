// An open .safetensors or .npz file, with the list of its *members*. Opening reads nothing of their
// data. Several threads may use one at once. No error here has a position.
#ifndef HD_LOAD_CONTAINER_H
#define HD_LOAD_CONTAINER_H

#include <sys/stat.h>

#include "engine/base/table.h"
#include "engine/load/array.h"
#include "engine/load/array_name.h"

// Of a safetensors header, and of a zip directory.
enum { HD_MAX_INDEX_BYTES = 8 << 20 };

typedef struct {
  const char *name;
  uint64_t offset;               // In the file: of its data, or in a zip of its local header.
  uint64_t bytes, stored_bytes;  // They differ only where it is compressed.
  union {
    struct {
      const char *dtype;
      const int64_t *extents;
      size_t rank;
    } tensor;
    struct {
      hd_bytes file_name;
      uint32_t crc, dos_time;
      uint16_t method, flags;
    } zip;
  };
} hd_file_member;

typedef struct {
  const char *path;
  hd_container_kind kind;
  int fd;
  struct stat info;  // As it was opened.
  HD_VEC(hd_file_member) members;
  hd_table ids;             // By name. Where a zip repeats one, the last counts, as in NumPy.
  struct json_t *metadata;  // A safetensors file's __metadata__, or NULL.
} hd_container;

// The file stays open until `arena` ends. With HD_NO_CONTAINER, a .npy or raw file is the one
// member.
hd_status hd_container_open(const char *path, hd_container_kind kind, hd_arena *arena,
                            const hd_container **out, hd_error *err);

// The name "" stands for the only member. The error gives the nearest name, or those that there
// are.
hd_status hd_container_find(const hd_container *container, const char *name, hd_arena *arena,
                            const hd_file_member **out, hd_error *err);

#endif
