// The contents of an array file, and their conversion to a buffer's type and order.
#ifndef HD_LOAD_ARRAY_H
#define HD_LOAD_ARRAY_H

#include "engine/base/file.h"
#include "engine/ir/type.h"

typedef struct {
  const char *path;
  hd_pos pos;  // Where a graph names the file, if one does.
  hd_bytes data;
  bool is_for_bytes;  // It is in another format, and raw only by its name.
  bool is_raw;        // The rest is known only where it is not.
  heddle_shape shape;
  char kind;     // NumPy's: 'b', 'i', 'u', 'f', 'c', or 'V' for the bits of bf16.
  bool is_bf16;  // The file says so, where a .npy file has 'V' for any pair of bytes.
  uint32_t item_bytes;
  bool is_big_endian, is_column_major;
  uint64_t first_index;  // For messages, where `data` is a part of the array.
} hd_array;

// The `kind` of a file that holds the type.
char hd_array_kind(hd_type type);

// Reads a .npy or raw file, as hd_array_format_of decides.
hd_status hd_array_load(const char *path, hd_pos pos, hd_arena *arena, hd_array *out,
                        hd_error *err);

// The same from the file's contents, which a NUL follows and which must outlive the array.
hd_status hd_array_parse(const char *path, hd_bytes contents, hd_pos pos, hd_arena *arena,
                         hd_array *out, hd_error *err);

// The same from the start of an open file of `size` bytes. Only that start is in memory.
hd_status hd_array_read_header(const char *path, int fd, size_t size, hd_arena *arena,
                               hd_array *out, hd_error *err);

// How many bytes come before the elements of a .npy file that starts so; 0 if it is none.
enum { HD_NPY_START_BYTES = 12 };
uint64_t hd_npy_header_bytes(const char start[HD_NPY_START_BYTES]);

// For an array whose data is a .npy file, of which only the header need be in memory. Describes it,
// and leaves the elements as its data.
hd_status hd_npy_parse(hd_array *array, hd_arena *arena, hd_error *err);

// Checks that the data has the size that the shape and the type give.
hd_status hd_array_check_size(const hd_array *array, hd_error *err);

// Refuses a file in another format that is named .raw, unless the buffer is one of bytes.
hd_status hd_array_check_raw(const hd_array *array, hd_type type, hd_error *err);

// Also checks that the array has the buffer's shape or, for a raw file, its size.
hd_status hd_array_check(const hd_array *array, const heddle_buffer_info *buffer, hd_arena *arena,
                         hd_error *err);

// Whether its bytes are those of a buffer of that type, with no conversion.
bool hd_array_is_verbatim(const hd_array *array, hd_type type);

// For an array that passed hd_array_check. *changed counts the values that were rounded. A value
// beyond the range of the buffer's type is an error, as is one that an integer type would round.
hd_status hd_array_convert(const hd_array *array, const heddle_buffer_info *buffer, void *data,
                           size_t *changed, hd_error *err);

// What a user is told of a `changed` that is not 0.
const char *hd_rounding_notice(size_t changed, const char *path, hd_type type, hd_arena *arena);

#endif
