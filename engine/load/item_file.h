// An array file that is read an item at a time: a .npy file whose first axis counts the items, or
// raw items one after another.
#ifndef HD_LOAD_ITEM_FILE_H
#define HD_LOAD_ITEM_FILE_H

#include "engine/load/array.h"

typedef struct {
  int fd;
  hd_array array;  // Its data has a size, and only its start is in memory.
  uint64_t data_offset;
  // For a file that needs converting: one item as the file has it. In a column-major file an item
  // is spread all over, so `block` holds the items from `first` to `end`, as the file orders them.
  char *item, *block;
  uint64_t first, end;
} hd_item_file;

// Reads the header. The file stays open until `arena` ends, and *r must last as long.
hd_status hd_item_file_open(const char *path, hd_arena *arena, hd_item_file *r, hd_error *err);

// Checks that it holds items of the buffer's shape, and counts them.
hd_status hd_item_file_count(const hd_item_file *r, const heddle_buffer_info *buffer,
                             hd_arena *arena, uint64_t *count, hd_error *err);

// Fills `data` with one item. *changed counts the values that were rounded.
hd_status hd_item_file_read(hd_item_file *r, const heddle_buffer_info *buffer, uint64_t index,
                            void *data, size_t *changed, hd_error *err);

#endif
