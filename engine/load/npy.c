// NumPy's file format: a magic string, a version, and a Python dictionary that describes the data.
#include <inttypes.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/load/array.h"
#include "engine/load/array_format.h"

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6 };

// The text after `'key':`, or "".
static const char *value_of(const char *header, const char *key) {
  const char *at = strstr(header, key);
  if (!at || !(at = strchr(at, ':'))) return "";
  return at + 1 + strspn(at + 1, " \t\r\n");
}

static bool read_shape(const char *text, heddle_shape *shape) {
  if (*text++ != '(') return false;
  for (;;) {
    text += strspn(text, " \t\r\n,L");
    if (!hd_is_digit(*text) || shape->rank == HEDDLE_MAX_RANK) return *text == ')';
    int64_t *extent = &shape->extents[shape->rank++];
    for (; hd_is_digit(*text); text++) {
      if (*extent > INT64_MAX / 100) return false;
      *extent = *extent * 10 + (*text - '0');
    }
  }
}

static hd_status read_header(hd_array *array, const char *header, hd_error *err) {
  const char *descr = value_of(header, "descr"), *order = value_of(header, "fortran_order");
  if (!*descr || !(hd_starts_with(order, "True") || hd_starts_with(order, "False")))
    return HD_INVALID(err, array->pos, "'%s' has a damaged header", array->path);
  HD_TRY(hd_read_npy_type(descr, array, err));
  array->is_column_major = hd_starts_with(order, "True");
  if (!read_shape(value_of(header, "shape"), &array->shape))
    return HD_INVALID(err, array->pos, "'%s' has a damaged shape, or more than %d axes",
                      array->path, HEDDLE_MAX_RANK);
  return hd_array_check_size(array, err);
}

static size_t dictionary_offset(const char *start) { return start[MAGIC_BYTES] == 1 ? 10 : 12; }

uint64_t hd_npy_header_bytes(const char start[HD_NPY_START_BYTES]) {
  if (memcmp(start, MAGIC, MAGIC_BYTES) != 0) return 0;
  return dictionary_offset(start) + hd_little_endian(start + 8, dictionary_offset(start) - 8);
}

hd_status hd_npy_parse(hd_array *array, hd_arena *arena, hd_error *err) {
  const unsigned char *bytes = (const unsigned char *)array->data.data;
  size_t size = array->data.size;
  if (memcmp(bytes, MAGIC, HD_MIN(size, MAGIC_BYTES)) != 0)
    return HD_INVALID(err, array->pos,
                      "'%s' is not a .npy file; raw elements need a name with another ending",
                      array->path);
  if (size < HD_NPY_START_BYTES)
    return HD_INVALID(err, array->pos, "'%s' is %s", array->path, size ? "cut short" : "empty");
  if (bytes[6] < 1 || bytes[6] > 3)
    return HD_INVALID(err, array->pos, "'%s' is a .npy file of version %u; 1 to 3 can be read",
                      array->path, bytes[6]);
  size_t start = dictionary_offset(array->data.data);
  size_t length = hd_npy_header_bytes(array->data.data) - start;
  if (length > size - start) return HD_INVALID(err, array->pos, "'%s' is cut short", array->path);
  const char *header = hd_strndup(arena, array->data.data + start, length);
  array->data = (hd_bytes){array->data.data + start + length, size - start - length};
  return read_header(array, header, err);
}

hd_status hd_array_parse(const char *path, hd_bytes contents, hd_pos pos, hd_arena *arena,
                         hd_array *out, hd_error *err) {
  hd_array_format format;
  // The buffer is not known yet, so hd_array_check_raw has the last word.
  HD_TRY(hd_array_format_of(path, contents, HD_ARRAY_READ_BYTES, pos, &format, err));
  *out = (hd_array){.path = hd_strdup(arena, path),
                    .pos = pos,
                    .data = contents,
                    .is_raw = format == HD_ARRAY_RAW};
  out->is_for_bytes =
      hd_array_format_of(path, contents, HD_ARRAY_READ, pos, &format, NULL) != HEDDLE_OK;
  return out->is_raw ? HEDDLE_OK : hd_npy_parse(out, arena, err);
}

hd_status hd_array_load(const char *path, hd_pos pos, hd_arena *arena, hd_array *out,
                        hd_error *err) {
  hd_bytes contents;
  HD_TRY(hd_file_read(path, pos, arena, &contents, err));
  return hd_array_parse(path, contents, pos, arena, out, err);
}

hd_status hd_array_read_header(const char *path, int fd, size_t size, hd_arena *arena,
                               hd_array *out, hd_error *err) {
  enum { HEADER_BYTES = 1 << 17 };  // NumPy itself refuses more than 10,000.
  char *start = HD_NEW_ARRAY(arena, char, HEADER_BYTES + 1);
  int cause = hd_file_read_at(fd, 0, start, HD_MIN(size, HEADER_BYTES));
  if (cause)
    return HD_FAIL(err, HEDDLE_IO, HD_NOWHERE, "cannot read '%s': %s", path,
                   hd_read_failure(cause));
  if (hd_npy_header_bytes(start) > HEADER_BYTES)
    return HD_INVALID(err, HD_NOWHERE, "cannot read '%s': its header is too long", path);
  return hd_array_parse(path, (hd_bytes){start, size}, HD_NOWHERE, arena, out, err);
}
