// Whether an array file is NumPy's or raw. Raw elements have no mark of their own, so a file is raw
// unless its name or its first bytes show another format.
#ifndef HD_LOAD_ARRAY_FORMAT_H
#define HD_LOAD_ARRAY_FORMAT_H

#include "engine/base/file.h"
#include "engine/load/array.h"
#include "heddle/files.h"

typedef enum { HD_ARRAY_RAW, HD_ARRAY_NPY } hd_array_format;

typedef enum {
  HD_ARRAY_READ,
  // For a buffer of u8 or i8, whose elements may be the bytes of any file. A name that ends in
  // ".raw" says that they are, and then only a NumPy file is refused.
  HD_ARRAY_READ_BYTES,
  HD_ARRAY_WRITE,
} hd_array_use;

// How much of a file's start is looked at.
enum { HD_ARRAY_FORMAT_BYTES = HEDDLE_FORMAT_BYTES };

// Fails at `pos` for any other format, with a message that names it and says what to do. Endings
// compare without case. `first` is as much of the file's start as is at hand: with none the name
// decides alone, and with few bytes fewer formats are known. No file is opened. For a link that is
// written through, the name of its target counts too.
hd_status hd_array_format_of(const char *path, hd_bytes first, hd_array_use use, hd_pos pos,
                             hd_array_format *out, hd_error *err);

// Fails for a .safetensors or .npz file, with or without a #NAME, as hd_array_format_of does.
hd_status hd_array_refuse_container(const char *path, hd_error *err);

// Fails for a file that does not start as the `expected` format does, and says what it is instead.
hd_status hd_array_refuse_contents(const char *path, const char *expected, hd_bytes first,
                                   hd_error *err);

// As hd_array_format_of, for what must be raw elements of that type.
hd_status hd_array_require_raw(const char *path, hd_bytes first, heddle_type type, hd_error *err);

// Tells text from raw elements.

// For at most HD_ARRAY_FORMAT_BYTES of a file's start.
bool hd_looks_like_text(hd_bytes first);

// The type in the header of a .npy file, in any spelling that numpy.dtype takes for a number.

// `descr` starts with the Python value, such as '<f4'. Sets the array's kind, item size and byte
// order, or fails with what the file holds instead of numbers.
hd_status hd_read_npy_type(const char *descr, hd_array *array, hd_error *err);

#endif
