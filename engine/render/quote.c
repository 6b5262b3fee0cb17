#include "engine/render/quote.h"

// The length of the character at `c` if it must be escaped, with its code point in *code; else 0.
// Beside quotes and backslashes, those are the ones that YAML forbids or takes for a line break.
static size_t awkward_length(const unsigned char *c, unsigned *code) {
  *code = c[0];
  if (c[0] < ' ' || c[0] == 0x7f || c[0] == '"' || c[0] == '\\') return 1;
  *code = c[1];
  if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) return 2;
  if (c[0] < 0xe0 || c[0] > 0xef || !c[1] || !c[2]) return 0;
  *code = (c[0] & 0xfU) << 12 | (c[1] & 0x3fU) << 6 | (c[2] & 0x3fU);
  return *code == 0x2028 || *code == 0x2029 || *code == 0xfeff || *code >= 0xfffe ? 3 : 0;
}

const char *hd_quote(const char *string, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "\"");
  while (*string) {
    unsigned code;
    size_t length = awkward_length((const unsigned char *)string, &code);
    if (!length)
      hd_text_append(&text, string, 1);
    else
      hd_text_printf(&text, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
    string += HD_MAX(length, 1);
  }
  hd_text_printf(&text, "\"");
  return text.chars;
}
