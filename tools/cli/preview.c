// The first values of a buffer, as `heddle run` shows them.
#include <inttypes.h>
#include <math.h>

#include "tools/cli/cli.h"

// A 16-bit float: a sign, an exponent, and then this many bits of fraction.
static double half_value(uint16_t bits, int fraction_bits) {
  int one = 1 << fraction_bits, top_exponent = 0x7fff >> fraction_bits;
  int exponent = (bits & 0x7fff) >> fraction_bits, fraction = bits & (one - 1);
  int bias = top_exponent / 2 + fraction_bits;
  double size = exponent == 0              ? ldexp(fraction, 1 - bias)
                : exponent != top_exponent ? ldexp(one + fraction, exponent - bias)
                : fraction                 ? NAN
                                           : INFINITY;
  return bits >> 15 ? -size : size;
}

static void print_element(heddle_type type, const void *data, size_t i, FILE *to) {
  switch (type) {
    case HEDDLE_BOOL: fprintf(to, " %s", ((const uint8_t *)data)[i] ? "true" : "false"); break;
    case HEDDLE_I8: fprintf(to, " %" PRId8, ((const int8_t *)data)[i]); break;
    case HEDDLE_I16: fprintf(to, " %" PRId16, ((const int16_t *)data)[i]); break;
    case HEDDLE_I32: fprintf(to, " %" PRId32, ((const int32_t *)data)[i]); break;
    case HEDDLE_I64: fprintf(to, " %" PRId64, ((const int64_t *)data)[i]); break;
    case HEDDLE_U8: fprintf(to, " %" PRIu8, ((const uint8_t *)data)[i]); break;
    case HEDDLE_U16: fprintf(to, " %" PRIu16, ((const uint16_t *)data)[i]); break;
    case HEDDLE_U32: fprintf(to, " %" PRIu32, ((const uint32_t *)data)[i]); break;
    case HEDDLE_U64: fprintf(to, " %" PRIu64, ((const uint64_t *)data)[i]); break;
    case HEDDLE_F32: fprintf(to, " %.7g", ((const float *)data)[i]); break;
    case HEDDLE_F64: fprintf(to, " %.15g", ((const double *)data)[i]); break;
    case HEDDLE_F16: fprintf(to, " %.5g", half_value(((const uint16_t *)data)[i], 10)); break;
    case HEDDLE_BF16: fprintf(to, " %.4g", half_value(((const uint16_t *)data)[i], 7)); break;
    case HEDDLE_C64: {
      const float *parts = (const float *)data + 2 * i;
      fprintf(to, " %.7g%+.7gj", parts[0], parts[1]);
      break;
    }
    case HEDDLE_C128: {
      const double *parts = (const double *)data + 2 * i;
      fprintf(to, " %.15g%+.15gj", parts[0], parts[1]);
      break;
    }
  }
}

void print_preview(const heddle_buffer_info *buffer, const void *data, FILE *to) {
  enum { SHOWN = 8 };
  fprintf(to, "%s: %s", buffer->name, heddle_type_name(buffer->type));
  for (uint32_t axis = 0; axis < buffer->shape.rank; axis++)
    fprintf(to, "%s%" PRId64 "%s", axis ? ", " : "[", buffer->shape.extents[axis],
            axis + 1 == buffer->shape.rank ? "]" : "");
  size_t count = buffer->bytes / heddle_type_size(buffer->type);
  if (count) fprintf(to, " =");
  for (size_t i = 0; i < count && i < SHOWN; i++) print_element(buffer->type, data, i, to);
  fputs(count > SHOWN ? " ...\n" : "\n", to);
}
