// Array files. One whose name ends in ".npy" is NumPy's; any other holds raw elements.
#ifndef HEDDLE_FILES_H
#define HEDDLE_FILES_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct heddle_array heddle_array;

// Reads a whole file.
HEDDLE_CALL heddle_array_load(const char *path, heddle_array **out, heddle_error **err);

// The shape of a .npy file; NULL for a raw file.
HEDDLE_API const heddle_shape *heddle_array_shape(const heddle_array *array);

// Fills `data`, of buffer->bytes, with the array as `buffer` holds it. Shapes must agree. Another
// type is converted: *changed, where not NULL, counts the values that were rounded, and a value
// that an integer type cannot hold is an error.
HEDDLE_CALL heddle_array_convert(const heddle_array *array, const heddle_buffer_info *buffer,
                                 void *data, size_t *changed, heddle_error **err);

HEDDLE_API void heddle_array_destroy(heddle_array *array);

// Writes a buffer's `data` to an array file. Like heddle_file_save, it never leaves half a file.
HEDDLE_CALL heddle_array_save(const char *path, const heddle_buffer_info *buffer, const void *data,
                              heddle_error **err);

// Writes a file beside `path`, and renames it to `path` once it is complete.
HEDDLE_CALL heddle_file_save(const char *path, const void *data, size_t bytes, heddle_error **err);

// ---- Files of items: a .npy file whose first axis counts them, or raw items one after another.
// A reader holds little of its file at a time, and serves one thread at a time.

typedef struct heddle_reader heddle_reader;

// Reads the header of a regular file.
HEDDLE_CALL heddle_reader_open(const char *path, heddle_reader **out, heddle_error **err);

// The whole shape of a .npy file; NULL for a raw file.
HEDDLE_API const heddle_shape *heddle_reader_shape(const heddle_reader *reader);

// Checks that the file holds items of the buffer's shape, and counts them.
HEDDLE_CALL heddle_reader_count(heddle_reader *reader, const heddle_buffer_info *buffer,
                                uint64_t *count, heddle_error **err);

// Fills `data` with one item, converted as by heddle_array_convert. HEDDLE_IO if it cannot be read.
HEDDLE_CALL heddle_reader_read(heddle_reader *reader, const heddle_buffer_info *buffer,
                               uint64_t index, void *data, size_t *changed, heddle_error **err);

HEDDLE_API void heddle_reader_destroy(heddle_reader *reader);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_FILES_H
