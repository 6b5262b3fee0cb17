// Array files, and the writing of any file. An array whose name ends in ".npy", in either case, is
// NumPy's. FILE#NAME is one array of a *container*, whose name ends in ".safetensors" or ".npz".
// Any other file holds raw elements, unless its name or its first bytes show another format, which
// is an error.
#ifndef HEDDLE_FILES_H
#define HEDDLE_FILES_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct heddle_array heddle_array;

// The NAME in `path`: "" for a container with none, and NULL for any other file. A `#` in the name
// of a file or a folder that exists starts no NAME.
HEDDLE_API const char *heddle_array_name(const char *path);

// Reads a whole file. Of a container it reads the headers, and keeps the file open. With no NAME,
// that must have one array. A NAME with {0} stacks the arrays that have 0, 1 and so on in its
// place.
HEDDLE_CALL heddle_array_load(const char *path, heddle_array **out, heddle_error **err);

// NULL for a raw file.
HEDDLE_API const heddle_shape *heddle_array_shape(const heddle_array *array);

// Fills `data`, of buffer->bytes, with the array as `buffer` holds it. Shapes must agree. Another
// type is converted: *changed, where not NULL, counts the values that were rounded, and a value
// that an integer type cannot hold, or that overflows a float, is an error. A stack may be longer
// than the buffer, which takes its first arrays.
HEDDLE_CALL heddle_array_convert(const heddle_array *array, const heddle_buffer_info *buffer,
                                 void *data, size_t *changed, heddle_error **err);

HEDDLE_API void heddle_array_destroy(heddle_array *array);

// As heddle_write, with the array of a regular file, converted as by heddle_array_convert. It reads
// only about what this process's devices hold, unless the array is in an .npz or is
// column-major. On a joined machine it is collective, and refuses ranks whose arrays differ.
HEDDLE_CALL heddle_write_file(heddle_exec *exec, uint32_t slot, uint32_t buffer, const char *path,
                              size_t *changed, heddle_error **err);

// For data that comes through a pipe: fails unless `path`, and the `bytes` that it starts with, may
// be raw elements of that type. No more than HEDDLE_FORMAT_BYTES are looked at.
#define HEDDLE_FORMAT_BYTES 4096
HEDDLE_CALL heddle_array_check_raw(const char *path, heddle_type type, const void *first,
                                   size_t bytes, heddle_error **err);

// What comes before the elements in the file `path`: no bytes if it is raw. `count`, unless NULL,
// is one more axis in front, and its value does not change *bytes. NumPy has no bf16, so the header
// for that says f32. A container is an error.
#define HEDDLE_MAX_HEADER_BYTES 320
HEDDLE_CALL heddle_array_header(const char *path, const heddle_buffer_info *buffer,
                                const uint64_t *count, void *header, size_t *bytes,
                                heddle_error **err);

// ---- Writing
//
// Symbolic links are followed, also to a file that is not there yet. An open descriptor such as
// /dev/stdout, a pipe and a device are written directly. Any other file, the *target*, gets its new
// contents in a *part* beside it, which is synced and then renamed. It keeps its owner, group,
// mode, ACL and other attributes. Where a rename would lose one of those or a hard link, the
// complete part is copied into the target instead, once there is room for it.
//
// An array that is saved in a container replaces the one of its NAME, or with no NAME that of its
// buffer's name. The others stay. The commit fails if the file has changed since they were read.

// Each creates an output, writes it and commits it.
HEDDLE_CALL heddle_array_save(const char *path, const heddle_buffer_info *buffer, const void *data,
                              heddle_error **err);
HEDDLE_CALL heddle_file_save(const char *path, const void *data, size_t bytes, heddle_error **err);

// Touches nothing. HEDDLE_INVALID if heddle_array_save would refuse the path or the buffer.
HEDDLE_CALL heddle_array_check_save(const char *path, const heddle_buffer_info *buffer,
                                    heddle_error **err);

// Saving in steps, so that several files can be complete before any is replaced.
typedef struct heddle_output heddle_output;

// Touches nothing. HEDDLE_INVALID if `path` cannot be written.
HEDDLE_CALL heddle_output_create(const char *path, heddle_output **out, heddle_error **err);

// The path of its target, or NULL if it is written directly.
HEDDLE_API const char *heddle_output_target(const heddle_output *output);

// Each writes all the contents.
HEDDLE_CALL heddle_output_write(heddle_output *output, const void *data, size_t bytes,
                                heddle_error **err);
HEDDLE_CALL heddle_output_write_array(heddle_output *output, const heddle_buffer_info *buffer,
                                      const void *data, heddle_error **err);

// The same for several arrays of one container. A NAME in the output's path is not used.
typedef struct heddle_named_array {
  const char *name;  // NULL or "" for the buffer's.
  const heddle_buffer_info *buffer;
  const void *data;
} heddle_named_array;
HEDDLE_CALL heddle_output_write_arrays(heddle_output *output, const heddle_named_array *arrays,
                                       size_t count, heddle_error **err);

// For a caller that writes the contents itself, and closes *fd. With a target, this creates the
// file `part`, which must be new and beside it, and which outlasts the output.
HEDDLE_CALL heddle_output_open(heddle_output *output, const char *part, int *fd,
                               heddle_error **err);

// Puts the new contents in the target's place. `part` is NULL unless the caller wrote one.
HEDDLE_CALL heddle_output_commit(heddle_output *output, const char *part, heddle_error **err);

// Discards what was written and not committed.
HEDDLE_API void heddle_output_destroy(heddle_output *output);

typedef enum heddle_overlap {
  HEDDLE_APART = 0,
  HEDDLE_SAME_NAME = 1,  // Both lead to one name in one folder, where there need be no file yet.
  HEDDLE_SAME_FILE = 2   // To one file, by a hard link or a descriptor.
} heddle_overlap;

// Whether writing one path would change the other. FILE#NAME stands for its FILE.
HEDDLE_API heddle_overlap heddle_path_overlap(const char *a, const char *b);

// ---- Files of items: a .npy file whose first axis counts them, or raw items one after another.
// A reader holds little of its file at a time, and serves one thread at a time.

typedef struct heddle_reader heddle_reader;

// Reads the header of a regular file, which is no container.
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

// ---- The files that a plan was made from, which a program should not write over

typedef enum heddle_file_kind {
  HEDDLE_FILE_GRAPH = 0,
  HEDDLE_FILE_ARRAY = 1,  // The `file` of a buffer.
  HEDDLE_FILE_CODE = 2    // The `file` of a kernel, or a header that the compiler read.
} heddle_file_kind;

// The strings live as long as the plan.
typedef struct heddle_file_info {
  size_t size;
  const char *path;
  heddle_file_kind kind;
  const char *buffer;  // The name of an array's buffer, or NULL.
  const char *array;   // What heddle_array_name gives for the buffer's `file`. `path` has no #NAME.
} heddle_file_info;

// Files have ids from 0 to their count. One file may have several.
HEDDLE_API uint32_t heddle_plan_file_count(const heddle_plan *plan);
HEDDLE_CALL heddle_plan_file(const heddle_plan *plan, uint32_t id, heddle_file_info *info,
                             heddle_error **err);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_FILES_H
