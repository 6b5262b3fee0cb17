#include "engine/render/layout.h"

#include <string.h>

enum { LINE_WIDTH = 100 };

const char *hd_printable(const char *string, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
    if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
      hd_text_printf(&text, "\\x%02x", *++c);
    else if (*c == '\n' || *c == '\t')
      hd_text_printf(&text, "\\%c", *c == '\n' ? 'n' : 't');
    else if (*c < ' ' || *c == 0x7f)
      hd_text_printf(&text, "\\x%02x", *c);
    else
      hd_text_append(&text, (const char *)c, 1);
  }
  return text.chars;
}

// Characters from U+3000 on are taken to be two cells wide, as Chinese ones are.
static size_t width_of(const char *chars, size_t length) {
  size_t width = 0;
  for (size_t i = 0; i < length; i++)
    width += (size_t)hd_is_char_start(chars[i]) + ((unsigned char)chars[i] >= 0xe3);
  return width;
}

// Adds words to a line that has reached column `indent`. Further lines start at that column too.
static void wrap(hd_text *text, size_t indent, const char *at) {
  for (size_t column = indent; *at;) {
    size_t gap = strspn(at, " "), length = strcspn(at + gap, " ");
    // A family stays with its count, as in "sweep x4".
    if (hd_starts_with(at + gap + length, " x") && hd_is_digit(at[gap + length + 2]))
      length += 1 + strcspn(at + gap + length + 1, " ");
    if (column > indent && length &&
        column + width_of(at, gap + length) > HD_MAX(LINE_WIDTH, indent + 40)) {
      hd_text_printf(text, "\n%*s", (int)indent, "");
      column = indent;
      at += gap;
      gap = 0;
    }
    hd_text_append(text, at, gap + length);
    column += width_of(at, gap + length);
    at += gap + length;
  }
}

void hd_write_wrapped(hd_text *text, const char *lead, const char *words) {
  hd_text_printf(text, "%s", lead);
  wrap(text, strlen(lead), hd_printable(words, text->arena));
  hd_text_printf(text, "\n");
}

void hd_write_paragraphs(hd_text *text, const char *lines) {
  while (*lines) {
    size_t length = strcspn(lines, "\n");
    hd_write_wrapped(text, "", hd_strndup(text->arena, lines, length));
    lines += length + (lines[length] == '\n');
  }
}

void hd_columns_add(hd_columns *columns, const char *cell) {
  HD_PUSH(columns->arena, columns->cells, hd_printable(cell, columns->arena));
}

void hd_write_columns(hd_text *text, const hd_columns *columns) {
  const hd_strings *cells = &columns->cells;
  size_t count = strlen(columns->sides), *widths = HD_NEW_ARRAY(columns->arena, size_t, count);
  for (uint32_t i = 0; i < cells->count; i++)
    widths[i % count] =
        HD_MAX(widths[i % count], width_of(cells->items[i], strlen(cells->items[i])));
  size_t column = 0, owed = 0;  // Spaces are owed until something follows them.
  for (uint32_t i = 0; i < cells->count; i++) {
    const char *cell = cells->items[i];
    size_t spare = widths[i % count] - width_of(cell, strlen(cell));
    bool is_right = columns->sides[i % count] == 'r', is_last = i % count == count - 1;
    owed += 2 + (is_right ? spare : 0);
    if (*cell) {
      hd_text_printf(text, "%*s", (int)owed, "");
      owed = 0;
    }
    if (is_last && !is_right)
      wrap(text, column + 2, cell);
    else
      hd_text_printf(text, "%s", cell);
    owed += is_right ? 0 : spare;
    column += 2 + widths[i % count];
    if (is_last) {
      hd_text_printf(text, "\n");
      column = owed = 0;
    }
  }
}
