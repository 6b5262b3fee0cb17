#include "engine/load/syntax_hints.h"

#include <string.h>

#include "engine/base/text.h"

typedef struct {
  uint32_t first, last;
  const char *name, *cure;
} lookalike;

static const lookalike LOOKALIKES[] = {
    {0x00a0, 0x00a0, "a no-break space", "use a plain space"},
    {0x00ad, 0x00ad, "an invisible character", "delete it"},
    {0x00d7, 0x00d7, "a multiplication sign", "use *"},
    {0x2000, 0x200a, "a typographic space", "use a plain space"},
    {0x200b, 0x200f, "an invisible character", "delete it"},
    {0x2010, 0x2015, "a typographic dash", "use -"},
    {0x2018, 0x201f, "a smart quote", "use a straight quote, \" or '"},
    {0x202f, 0x202f, "a no-break space", "use a plain space"},
    {0x2060, 0x2060, "an invisible character", "delete it"},
    {0x2212, 0x2212, "a typographic minus", "use -"},
    {0x3000, 0x3000, "a full-width space", "use a plain space"},
    {0xfeff, 0xfeff, "a byte order mark", "delete it"},
    {0xff01, 0xff5e, "a full-width character", "use its ASCII form"},
};

// The code point of a character of two or three bytes; else 0.
static uint32_t code_at(const char *at) {
  const unsigned char *c = (const unsigned char *)at;
  if (c[0] < 0xc0 || c[0] >= 0xf0 || hd_is_char_start(at[1])) return 0;
  if (c[0] < 0xe0) return (c[0] & 0x1fU) << 6 | (c[1] & 0x3fU);
  if (hd_is_char_start(at[2])) return 0;
  return (c[0] & 0x0fU) << 12 | (c[1] & 0x3fU) << 6 | (c[2] & 0x3fU);
}

typedef struct {
  const lookalike *kind;  // NULL where there is none.
  uint32_t code, column;
} sighting;

// The first lookalike before the line's comment, from `first_column` on.
static sighting find_lookalike(const char *line, uint32_t first_column) {
  uint32_t column = 0;
  for (const char *c = line; *c && *c != '\n'; c++) {
    if (*c == '#' && (c == line || hd_is_space(c[-1]))) break;
    column += hd_is_char_start(*c);
    uint32_t code = column >= first_column ? code_at(c) : 0;
    for (const lookalike *kind = LOOKALIKES; code && kind < LOOKALIKES + HD_COUNT(LOOKALIKES);
         kind++)
      if (code >= kind->first && code <= kind->last) return (sighting){kind, code, column};
  }
  return (sighting){0};
}

static const char *skip_name(const char *c) {
  while (hd_is_name_char(*c)) c++;
  return c;
}

static const char C_COMMENT[] = "a comment starts with '#', not '//' or '/*'";

static bool starts_c_comment(const char *c) { return c[0] == '/' && (c[1] == '/' || c[1] == '*'); }

// What is wrong with how a line starts, or NULL.
static const char *hint_at(const char *start) {
  if (hd_starts_with(start, "```")) return "this is a Markdown fence; delete the line";
  if (hd_starts_with(start, "<<<<<<<")) return "this is the mark of a merge conflict; resolve it";
  if (starts_c_comment(start)) return C_COMMENT;
  if (*start == '-' && hd_is_name_start(start[1])) return "YAML needs a space after the '-'";
  const char *after = skip_name(start);
  if (!hd_is_name_start(*start)) return NULL;
  if (*after == ':' && after[1] && !hd_is_space(after[1]))
    return "YAML needs a space after the ':'";
  after += strspn(after, " ");
  if (*after == '=') return "write 'key: value', not 'key = value'";
  return *after == '\n' || !*after ? "a key needs a ':' after it" : NULL;
}

hd_status hd_hint_check_line(const char *line, uint32_t line_number, hd_error *err) {
  sighting seen = find_lookalike(line, 1);
  if (seen.kind)
    return HD_INVALID(err, ((hd_pos){line_number, seen.column, 0}), "this is %s (U+%04X); %s",
                      seen.kind->name, seen.code, seen.kind->cure);
  size_t indent = strspn(line, " ");
  const char *cause = hint_at(line + indent);
  return cause ? HD_INVALID(err, ((hd_pos){line_number, (uint32_t)indent + 1, 0}), "%s", cause)
               : HEDDLE_OK;
}

hd_status hd_hint_check_json(const char *source, const char *end, hd_error *err) {
  const char *start = source + strspn(source, " \t\n");
  if (*start != '{' && !starts_c_comment(start)) return HEDDLE_OK;
  char closer = 0;  // Of the string or the '#' comment that `c` is in.
  for (const char *c = start; c < end; c++) {
    if (closer == '"' && *c == '\\')
      c++;
    else if (closer && *c == closer)
      closer = 0;
    else if (!closer && (*c == '"' || *c == '\''))
      closer = *c;
    else if (!closer && *c == '#')
      closer = '\n';
    else if (!closer && starts_c_comment(c) && (c == start || strchr(" \t\n,{[", c[-1])))
      return HD_INVALID(err, hd_pos_after(HD_FILE_START, source, c), "%s", C_COMMENT);
  }
  return HEDDLE_OK;
}

hd_status hd_hint_note(hd_status status, hd_bytes source, hd_error *err) {
  enum { NEAR_COLUMNS = 60 };  // A line may be a whole graph in JSON.
  if (status != HEDDLE_INVALID || !err || !err->pos.line) return status;
  const char *line = hd_find_line(source.data, err->pos.line), *message = hd_error_message(err);
  if (!line || strstr(message, "(U+")) return status;
  uint32_t column = err->pos.column;
  sighting seen = find_lookalike(line, column - HD_MIN(column, NEAR_COLUMNS));
  if (!seen.kind || seen.column > column + NEAR_COLUMNS) return status;
  return HD_INVALID(err, err->pos, "%s (column %u has %s, U+%04X; %s)", message, seen.column,
                    seen.kind->name, seen.code, seen.kind->cure);
}
