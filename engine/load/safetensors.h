// The safetensors format: a length of 8 bytes, a header of that much JSON, and then the data of all
// the arrays with no gaps, little-endian and row-major.
#ifndef HD_LOAD_SAFETENSORS_H
#define HD_LOAD_SAFETENSORS_H

#include "engine/load/container.h"

#define HD_SAFETENSORS_METADATA "__metadata__"
enum { HD_SAFETENSORS_LENGTH_BYTES = 8 };

// The format's name for a type; NULL if it has none.
const char *hd_safetensors_dtype(hd_type type);

bool hd_starts_as_safetensors(hd_bytes first);

// Fills in the members and the metadata. A member may be of a type that Heddle cannot read.
hd_status hd_safetensors_read_header(hd_container *container, hd_arena *arena, hd_error *err);

// Fills in all of `array` but its path, which it must have, and its data, which gets only a size.
hd_status hd_safetensors_describe(const hd_file_member *member, hd_array *array, hd_error *err);

#endif
