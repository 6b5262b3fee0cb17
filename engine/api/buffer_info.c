#include "engine/api/boundary.h"

bool hd_read_buffer_info(const heddle_buffer_info *given, heddle_buffer_info *buffer) {
  if (!hd_sized_read(given, buffer, sizeof *buffer) || buffer->shape.rank > HEDDLE_MAX_RANK)
    return false;
  if (!buffer->name) buffer->name = "the buffer";
  size_t bytes = heddle_type_size(buffer->type);
  bool is_sound = bytes > 0;
  for (uint32_t axis = 0; axis < buffer->shape.rank; axis++)
    is_sound &= !__builtin_mul_overflow(bytes, buffer->shape.extents[axis], &bytes);
  return is_sound && bytes == buffer->bytes;
}
