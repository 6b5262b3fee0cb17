// As in NumPy, a type that is named for one of C's has the size that it has on this host.
#include "engine/load/array_format.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"

typedef struct {
  char kind;
  uint32_t bytes;
  const char *codes;  // Each may follow a byte order, as may the kind with the size.
  const char *names;  // Each between spaces. These take no byte order.
} npy_type;

_Static_assert(sizeof(long) == 8 && sizeof(long double) == 16, "the sizes below are those of LP64");

static const npy_type TYPES[] = {
    {'b', 1, "?", " bool bool_ bool8 "},
    {'i', 1, "b", " int8 byte "},
    {'i', 2, "h", " int16 short "},
    {'i', 4, "i", " int32 intc "},
    {'i', 8, "lqpn", " int64 int int_ int0 intp long longlong "},
    {'u', 1, "B", " uint8 ubyte "},
    {'u', 2, "H", " uint16 ushort "},
    {'u', 4, "I", " uint32 uintc "},
    {'u', 8, "LQPN", " uint64 uint uint0 uintp ulong ulonglong "},
    {'f', 2, "e", " float16 half "},
    {'f', 4, "f", " float32 single "},
    {'f', 8, "d", " float64 float float_ double "},
    {'f', 16, "g", " float128 longdouble longfloat "},
    {'c', 8, "F", " complex64 csingle singlecomplex "},
    {'c', 16, "D", " complex128 complex complex_ cdouble cfloat "},
    {'c', 32, "G", " complex256 clongdouble clongfloat longcomplex "},
    {'V', 2, "", ""},
};

enum { MAX_LENGTH = 24 };

static const char *after_order(const char *word) { return word + (*word && strchr("<>|=", *word)); }

static bool is_spelled(const npy_type *type, const char *word) {
  char text[MAX_LENGTH + 3];
  snprintf(text, sizeof text, " %s ", word);
  if (!strchr(word, ' ') && strstr(type->names, text)) return true;
  const char *code = after_order(word);
  if (strlen(code) == 1) return strchr(type->codes, *code);
  snprintf(text, sizeof text, "%u", type->bytes);
  return *code == type->kind && hd_equal(code + 1 + strspn(code + 1, "0"), text);
}

// Leaves `word` alone unless the value is a short string. Python 2 may put a u before one.
static void unquote(const char *value, char word[MAX_LENGTH + 1]) {
  value += *value == 'u';
  const char *end = *value == '\'' || *value == '"' ? strchr(value + 1, *value) : NULL;
  if (end && end - value - 1 <= MAX_LENGTH) memcpy(word, value + 1, (size_t)(end - value - 1));
}

static const char *other_kind(const char *descr, const char *word) {
  if (*descr == '[' || strchr(word, ',')) return "records";
  switch (*after_order(word)) {
    case 'O': return "Python objects";
    case 'S':
    case 'U': return "text";
    case 'M':
    case 'm': return "dates or times";
    default: return "another type";
  }
}

hd_status hd_read_npy_type(const char *descr, hd_array *array, hd_error *err) {
  char word[MAX_LENGTH + 1] = "";
  unquote(descr, word);
  for (const npy_type *type = TYPES; type < TYPES + HD_COUNT(TYPES); type++) {
    if (!is_spelled(type, word)) continue;
    array->kind = type->kind;
    array->item_bytes = type->bytes;
    array->is_big_endian = *word == '>';
    return HEDDLE_OK;
  }
  return HD_INVALID(err, array->pos, "'%s' holds %s (%.*s); only booleans and numbers can be read",
                    array->path, other_kind(descr, word), (int)HD_MIN(strcspn(descr, ",\n"), 40),
                    descr);
}
