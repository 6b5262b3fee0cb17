// libyaml tells its problems apart only by their text. One that is not known here is passed on.
#include "engine/load/yaml_errors.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/load/syntax_hints.h"

static hd_status bad_bytes(const yaml_parser_t *parser, hd_bytes source, hd_error *err) {
  const char *end = source.data + HD_MIN(parser->problem_offset, source.size);
  hd_pos pos = hd_pos_after(HD_FILE_START, source.data, end);
  if (strstr(parser->problem, "control"))
    return HD_INVALID(err, pos, "YAML does not allow the control character U+%04X",
                      (unsigned)parser->problem_value);
  return HD_INVALID(err, pos, "this is not UTF-8 text (%s); save the file as UTF-8",
                    parser->problem);
}

static const char *line_of(hd_bytes source, uint32_t number) {
  const char *line = hd_find_line(source.data, number);
  return line ? line : source.data + source.size;
}

static const char *character_at(const char *line, uint32_t column) {
  while (*line && (!hd_is_char_start(*line) || --column)) line++;
  return line;
}

static bool is_blank_or_comment(const char *line) {
  return strchr("\n#", line[strspn(line, " \t")]) != NULL;
}

// Looks for a mistake in the last line before `line` that is not blank or a comment.
static hd_status check_line_above(hd_bytes source, const char *line, uint32_t number,
                                  hd_error *err) {
  while (*line && --number) {
    for (line--; line > source.data && line[-1] != '\n';) line--;
    if (!is_blank_or_comment(line)) return hd_hint_check_line(line, number, err);
  }
  return HEDDLE_OK;
}

// Plain text has run on into a ':', either from earlier in the line or from the line above.
static hd_status stray_colon(hd_bytes source, hd_pos pos, hd_error *err) {
  const char *line = line_of(source, pos.line), *colon = character_at(line, pos.column);
  if (memmem(line, (size_t)(colon - line), ": ", 2))
    return HD_INVALID(err, pos,
                      "YAML takes this ':' for the end of a key; put the value in quotes");
  HD_TRY(check_line_above(source, line, pos.line, err));
  return HD_INVALID(err, pos, "this key is indented more than the one above, which has a value");
}

// The outermost node has ended, and more follows. The cause may be how its first line starts.
static hd_status after_the_end(hd_bytes source, hd_pos pos, hd_error *err) {
  const char *first = source.data, *line = line_of(source, pos.line);
  uint32_t number = 1;
  for (; number < pos.line && is_blank_or_comment(first); number++)
    first += strcspn(first, "\n") + (strchr(first, '\n') != NULL);
  if (strspn(line, " ") < strspn(first, " "))
    return HD_INVALID(err, pos, "this line is indented less than line %u, the first", number);
  if (hd_starts_with(first, "\xef\xbb\xbf")) HD_TRY(hd_hint_check_line(first, number, err));
  return HD_INVALID(err, pos, "the YAML document has ended before this, and a file holds one");
}

static const char *advice_for(const yaml_parser_t *parser) {
  if (strstr(parser->problem, "invalid Unicode"))
    return "; YAML has no surrogate pairs such as \\ud83d\\ude00, so write the character itself, "
           "as "
           "json.dumps does with ensure_ascii=False";
  if (strstr(parser->problem, "escape"))
    return "; for a backslash write \\\\, or use 'single quotes'";
  if (strstr(parser->context, "quoted scalar")) return "; is its closing quote missing?";
  return hd_starts_with(parser->context, "while parsing a block") ? "; check the indentation" : "";
}

hd_status hd_yaml_explain(const yaml_parser_t *parser, hd_bytes source, uint32_t flow_line,
                          hd_arena *arena, hd_error *err) {
  if (parser->error == YAML_MEMORY_ERROR || !parser->problem) hd_arena_exhausted(arena);
  if (parser->error == YAML_READER_ERROR) return bad_bytes(parser, source, err);
  hd_pos pos = hd_mark_pos(parser->problem_mark), start = hd_mark_pos(parser->context_mark);
  const char *line = line_of(source, pos.line);
  bool in_flow = flow_line && flow_line < pos.line;
  HD_TRY(hd_hint_check_json(source.data, character_at(line, pos.column + 1), err));
  if (strstr(parser->problem, "expected ':'"))
    HD_TRY(hd_hint_check_line(line_of(source, start.line), start.line, err));
  if (!in_flow) HD_TRY(hd_hint_check_line(line, pos.line, err));
  HD_TRY(hd_hint_check_quoting(line, pos.line, in_flow, arena, err));
  if (*character_at(line, pos.column) == '\t')
    return HD_INVALID(err, pos, "YAML does not allow a tab here; use spaces");
  if (strstr(parser->problem, "mapping values")) return stray_colon(source, pos, err);
  if (strstr(parser->problem, "<document start>")) return after_the_end(source, pos, err);
  if (!parser->context) return HD_INVALID(err, pos, "bad YAML: %s", parser->problem);
  return HD_INVALID(err, pos, "bad YAML: %s %s that starts on line %u%s", parser->problem,
                    parser->context, start.line, advice_for(parser));
}
