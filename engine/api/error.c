// The errors that callers get: a cause, its place, and a text that quotes the user's line.
#include <string.h>

#include "engine/api/boundary.h"

struct heddle_error {
  hd_arena *arena;  // NULL for NO_MEMORY_ERROR.
  heddle_status status;
  hd_pos pos;
  const char *file, *message, *text;
};

static const heddle_error NO_MEMORY_ERROR = {
    NULL, HEDDLE_NO_MEMORY, {0, 0, 0}, "", "out of host memory", "error: out of host memory\n"};

// The bytes of the character at `c`; 0 for a control character, and for what is not UTF-8.
static size_t printable_length(const char *c) {
  unsigned char lead = (unsigned char)*c;
  if (lead < 0x80) return (lead >= ' ' && lead != 0x7f) || lead == '\t';
  size_t wanted = lead < 0xc2 || lead > 0xf4 ? 0 : 2 + (lead >= 0xe0) + (lead >= 0xf0), length = 1;
  while (length < wanted && !hd_is_char_start(c[length])) length++;
  return length == wanted ? length : 0;
}

// A long line, such as a whole graph in JSON, is shown around the column.
static void quote_line(const char *line, hd_pos pos, hd_text *text) {
  enum { SHOWN_BEFORE = 100, SHOWN_AFTER = 60 };
  hd_text caret = hd_text_new(text->arena);
  hd_text_printf(text, "%5u | ", pos.line);
  uint32_t column = 0;
  for (const char *c = line; *c && *c != '\n' && column < pos.column + SHOWN_AFTER;) {
    size_t length = printable_length(c);
    if (++column + SHOWN_BEFORE >= pos.column) {
      hd_text_append(text, length ? c : "?", HD_MAX(length, 1));
      if (column < pos.column) hd_text_append(&caret, *c == '\t' ? "\t" : " ", 1);
    }
    c += HD_MAX(length, 1);
  }
  hd_text_printf(text, "\n      | %s^\n", caret.chars);
}

// The cause's first line, the user's line, and then the rest of the cause, such as a compiler's
// log.
static const char *compose(const heddle_error *error, const hd_error *cause,
                           const hd_source *source, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  const char *message = error->message,
             *line = error->pos.line ? hd_find_line(source->text.data, error->pos.line) : NULL;
  int first_length = (int)strcspn(message, "\n");
  if (error->pos.line)
    hd_text_printf(&text, "%s:%u:%u: ", error->file, error->pos.line, error->pos.column);
  hd_text_printf(&text, "error: %.*s\n", first_length, message);
  if (line) quote_line(line, error->pos, &text);
  if (message[first_length]) hd_text_printf(&text, "%s\n", message + first_length + 1);
  if (error->status == HEDDLE_INTERNAL)
    hd_text_printf(&text, "This is a bug in Heddle, found at %s:%d.\n", cause->c_file,
                   cause->c_line);
  return text.chars;
}

static heddle_error *make_error(hd_status status, const hd_error *cause, const hd_source *source) {
  jmp_buf escape;
  hd_arena *volatile arena = NULL;
  if (setjmp(escape)) {
    hd_arena_destroy(arena);
    return (heddle_error *)&NO_MEMORY_ERROR;
  }
  arena = hd_arena_create(&escape);
  const hd_source *own = source ? hd_source_at(source, cause->pos) : NULL;
  bool has_place = own && own->text.data && cause->pos.line;
  heddle_error *made = HD_NEW(arena, heddle_error);
  *made = (heddle_error){arena,
                         status,
                         has_place ? cause->pos : HD_NOWHERE,
                         has_place ? hd_strdup(arena, own->path) : "",
                         hd_strdup(arena, hd_error_message(cause)),
                         NULL};
  made->text = compose(made, cause, own, arena);
  return made;
}

heddle_status hd_report(hd_status status, hd_error *cause, const hd_source *source,
                        heddle_error **err) {
  if (err)
    *err =
        status == HEDDLE_OK || status == HEDDLE_TIMEOUT ? NULL : make_error(status, cause, source);
  hd_error_clear(cause);
  return status;
}

heddle_status heddle_error_status(const heddle_error *error) {
  return error ? error->status : HEDDLE_OK;
}
const char *heddle_error_message(const heddle_error *error) { return error ? error->message : ""; }
const char *heddle_error_file(const heddle_error *error) { return error ? error->file : ""; }
uint32_t heddle_error_line(const heddle_error *error) { return error ? error->pos.line : 0; }
uint32_t heddle_error_column(const heddle_error *error) { return error ? error->pos.column : 0; }
const char *heddle_error_text(const heddle_error *error) { return error ? error->text : ""; }

hd_pos hd_error_pos(const heddle_error *error) { return error->pos; }

void heddle_error_destroy(heddle_error *error) {
  if (error) hd_arena_destroy(error->arena);
}
