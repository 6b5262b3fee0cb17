#include "engine/load/array_writing.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/load/array.h"
#include "engine/load/array_format.h"

enum { HEADER_ALIGNMENT = 64, COUNT_DIGITS = 20 };

static hd_bytes npy_header(hd_type type, const heddle_shape *shape, const uint64_t *count,
                           hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  if (type == HEDDLE_BF16) type = HEDDLE_F32;
  hd_text_append(&text, "\x93NUMPY\1\0\0\0", 10);
  hd_text_printf(&text, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
                 hd_type_size(type) == 1 ? '|' : '<', hd_array_kind(type), hd_type_size(type));
  if (count) hd_text_printf(&text, "%*" PRIu64 ",", COUNT_DIGITS, *count);
  for (uint32_t axis = 0; axis < shape->rank; axis++)
    hd_text_printf(&text, "%" PRId64 ",", shape->extents[axis]);
  hd_text_printf(&text, "), }");
  while ((text.length + 1) % HEADER_ALIGNMENT) hd_text_append(&text, " ", 1);
  hd_text_append(&text, "\n", 1);
  text.chars[8] = (char)((text.length - 10) & 0xff);
  text.chars[9] = (char)((text.length - 10) >> 8);
  return (hd_bytes){text.chars, text.length};
}

hd_status hd_array_header(const char *path, const heddle_buffer_info *buffer, const uint64_t *count,
                          hd_arena *arena, hd_bytes *out, hd_error *err) {
  hd_array_format format;
  HD_TRY(hd_array_format_of(path, (hd_bytes){0}, HD_ARRAY_WRITE, HD_NOWHERE, &format, err));
  *out = format == HD_ARRAY_NPY ? npy_header(buffer->type, &buffer->shape, count, arena)
                                : (hd_bytes){"", 0};
  return HEDDLE_OK;
}

static hd_bytes widen_bf16(hd_bytes narrow, hd_arena *arena) {
  size_t count = narrow.size / sizeof(uint16_t);
  uint16_t *halves = HD_NEW_ARRAY(arena, uint16_t, 2 * count);
  for (size_t i = 0; i < count; i++)
    memcpy(&halves[2 * i + 1], narrow.data + i * sizeof *halves, sizeof *halves);
  return (hd_bytes){(const char *)halves, 2 * narrow.size};
}

void hd_npy_contents(const heddle_buffer_info *buffer, const void *data, hd_arena *arena,
                     hd_bytes out[HD_ARRAY_PARTS]) {
  out[0] = npy_header(buffer->type, &buffer->shape, NULL, arena);
  out[1] = (hd_bytes){data, buffer->bytes};
  if (buffer->type == HEDDLE_BF16) out[1] = widen_bf16(out[1], arena);
}

hd_status hd_array_contents(const char *path, const heddle_buffer_info *buffer, const void *data,
                            hd_arena *arena, hd_bytes out[HD_ARRAY_PARTS], hd_error *err) {
  HD_TRY(hd_array_header(path, buffer, NULL, arena, &out[0], err));
  out[1] = (hd_bytes){data, buffer->bytes};
  if (out[0].size) hd_npy_contents(buffer, data, arena, out);
  return HEDDLE_OK;
}
