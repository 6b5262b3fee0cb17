#include "engine/load/syntax_hints.h"

#include <string.h>

#include "engine/base/text.h"

static const char BRACKETS[] = "inside {} or [], YAML takes brackets and commas for its own";
static const char CONDITIONAL[] = "YAML takes the ':' of 'a ? b : c' for the end of a key";

static bool ends_line(const char *c) {
  return !*c || *c == '\n' || *c == '\r' || (c[0] == ' ' && c[1] == '#');
}

// Where the expression that the user meant ends.
static const char *expression_end(const char *start, bool in_flow) {
  const char *c = start;
  for (int depth = 0; !ends_line(c); c++) {
    if (in_flow && depth == 0 && strchr(",]}", *c)) break;
    depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
  }
  while (c > start && c[-1] == ' ') c--;
  return c;
}

static hd_status suggest_quotes(const char *cause, const char *start, hd_pos pos, bool in_flow,
                                hd_arena *arena, hd_error *err) {
  hd_text quoted = hd_text_new(arena);
  for (const char *c = start, *end = expression_end(start, in_flow); c < end; c++) {
    if (*c == '"' || *c == '\\') hd_text_append(&quoted, "\\", 1);
    hd_text_append(&quoted, c, 1);
  }
  return HD_INVALID(err, pos, "%s; write \"%s\"", cause, quoted.chars);
}

hd_status hd_hint_tag(const hd_yaml *node, bool in_flow, hd_arena *arena, hd_error *err) {
  return suggest_quotes("YAML takes a leading '!' for a tag, and drops it", node->spelling,
                        node->pos, in_flow, arena, err);
}

hd_status hd_hint_check_flow_text(const hd_yaml *text, hd_arena *arena, hd_error *err) {
  if (text->style != HD_YAML_PLAIN || *text->spelling_end != ',') return HEDDLE_OK;
  int open = 0;
  for (const char *c = text->text; *c; c++) open += (*c == '(') - (*c == ')');
  if (open <= 0) return HEDDLE_OK;
  return suggest_quotes(BRACKETS, text->spelling, text->pos, true, arena, err);
}

hd_status hd_hint_check_key(const hd_yaml *key, bool in_flow, hd_arena *arena, hd_error *err) {
  if (key->style != HD_YAML_PLAIN || !strchr(key->text, '?')) return HEDDLE_OK;
  return suggest_quotes(CONDITIONAL, key->spelling, key->pos, in_flow, arena, err);
}

static const char *skip_quoted(const char *c) {
  char quote = *c;
  for (c++; *c && *c != '\n' && *c != quote; c++)
    if (quote == '"' && c[0] == '\\' && c[1]) c++;
  return *c == quote ? c + 1 : c;
}

// Follows plain text to where YAML ends it. Sets *cause if that is in the middle of an expression.
static const char *skip_plain(const char *start, bool in_flow, const char **cause) {
  bool has_question = false;
  const char *c = start;
  for (; !ends_line(c); c++) {
    has_question |= *c == '?';
    if (in_flow && *c == '[') *cause = BRACKETS;
    if (*c == ':' && has_question) *cause = CONDITIONAL;
    if (*cause || (*c == ':' && (c[1] == ' ' || ends_line(c + 1)))) break;
    if (in_flow && strchr(",]{}", *c)) break;
  }
  // `y = u[lo: hi]` outside a flow.
  if (*c == ':' && !*cause && memchr(start, '[', (size_t)(c - start)))
    *cause = "YAML takes ': ' for the end of a key";
  return c > start ? c : c + 1;
}

hd_status hd_hint_check_quoting(const char *line, uint32_t line_number, bool starts_in_flow,
                                hd_arena *arena, hd_error *err) {
  int flow_depth = starts_in_flow;
  for (const char *c = line; !ends_line(c) && *c != '#';) {
    if (*c == '"' || *c == '\'') {
      c = skip_quoted(c);
    } else if (strchr(" \t,:[]{}", *c) || (c[0] == '-' && c[1] == ' ')) {
      flow_depth += (*c == '[' || *c == '{') - (*c == ']' || *c == '}');
      c++;
    } else {
      const char *start = c, *cause = *c == '!' ? "YAML takes a leading '!' for a tag" : NULL;
      c = skip_plain(start, flow_depth > 0, &cause);
      if (!cause) continue;
      hd_pos pos = hd_pos_after((hd_pos){line_number, 1, 0}, line, start);
      return suggest_quotes(cause, start, pos, flow_depth > 0, arena, err);
    }
  }
  return HEDDLE_OK;
}
