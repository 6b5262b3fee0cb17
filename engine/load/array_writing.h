// What a .npy or raw file holds for a buffer. NumPy has no bf16, so a .npy file gets the same
// values as f32.
#ifndef HD_LOAD_ARRAY_WRITING_H
#define HD_LOAD_ARRAY_WRITING_H

#include "engine/base/file.h"
#include "engine/ir/type.h"

// What comes before the elements in the file `path`: nothing if it is raw. Refuses the name of any
// other format. `count`, unless NULL, is one more axis in front, and does not change the size.
hd_status hd_array_header(const char *path, const heddle_buffer_info *buffer, const uint64_t *count,
                          hd_arena *arena, hd_bytes *out, hd_error *err);

// The header and the elements, which may be `data` itself.
enum { HD_ARRAY_PARTS = 2 };
hd_status hd_array_contents(const char *path, const heddle_buffer_info *buffer, const void *data,
                            hd_arena *arena, hd_bytes out[HD_ARRAY_PARTS], hd_error *err);
// The same for a .npy file, whatever its name.
void hd_npy_contents(const heddle_buffer_info *buffer, const void *data, hd_arena *arena,
                     hd_bytes out[HD_ARRAY_PARTS]);

#endif
