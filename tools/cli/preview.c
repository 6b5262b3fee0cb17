#include <inttypes.h>
#include <stdio.h>

#include "tools/cli/cli.h"

static void print_element(heddle_type type, const void *data, size_t i) {
  switch (type) {
    case HEDDLE_BOOL: printf(" %s", ((const uint8_t *)data)[i] ? "true" : "false"); break;
    case HEDDLE_I8: printf(" %" PRId8, ((const int8_t *)data)[i]); break;
    case HEDDLE_I16: printf(" %" PRId16, ((const int16_t *)data)[i]); break;
    case HEDDLE_I32: printf(" %" PRId32, ((const int32_t *)data)[i]); break;
    case HEDDLE_I64: printf(" %" PRId64, ((const int64_t *)data)[i]); break;
    case HEDDLE_U8: printf(" %" PRIu8, ((const uint8_t *)data)[i]); break;
    case HEDDLE_U16: printf(" %" PRIu16, ((const uint16_t *)data)[i]); break;
    case HEDDLE_U32: printf(" %" PRIu32, ((const uint32_t *)data)[i]); break;
    case HEDDLE_U64: printf(" %" PRIu64, ((const uint64_t *)data)[i]); break;
    case HEDDLE_F32: printf(" %.7g", ((const float *)data)[i]); break;
    case HEDDLE_F64: printf(" %.15g", ((const double *)data)[i]); break;
  }
}

void print_preview(const heddle_buffer_info *buffer, const void *data) {
  enum { SHOWN = 8 };
  printf("%s: %s", buffer->name, heddle_type_name(buffer->type));
  for (uint32_t axis = 0; axis < buffer->shape.rank; axis++)
    printf("%s%" PRId64 "%s", axis ? ", " : "[", buffer->shape.extents[axis],
           axis + 1 == buffer->shape.rank ? "]" : "");
  size_t count = buffer->bytes / heddle_type_size(buffer->type);
  if (count) printf(" =");
  for (size_t i = 0; i < count && i < SHOWN; i++) print_element(buffer->type, data, i);
  puts(count > SHOWN ? " ..." : "");
}
