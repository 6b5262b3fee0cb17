#include "engine/toolchain/inspect.h"

#include <string.h>

#include "engine/base/table.h"
#include "engine/toolchain/sources.h"

// Past a comment, a word, or one character.
static const char *next_token(const char *at) {
  const char *close = hd_starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
  if (close) return close + 2;
  if (hd_starts_with(at, "//")) return strchrnul(at, '\n');
  if (!hd_is_name_char(*at)) return at + 1;
  while (hd_is_name_char(*at)) at++;
  return at;
}

// Notes of each name, from `at` to the end of the declaration, whether it has had a value each time
// that it was declared. Returns that end.
static const char *read_declaration(const char *at, hd_table *names, hd_arena *arena) {
  const char *name = NULL;
  bool is_in_value = false;
  for (int depth = 0; *at; at = next_token(at)) {
    if (!depth && name && strchr("={,;", *at)) {
      uint32_t *has_value = hd_table_name_slot(
          names, hd_strndup(arena, name, (size_t)(next_token(name) - name)), arena);
      *has_value = *has_value && strchr("={", *at);
      name = NULL;
    }
    if (depth <= 0 && *at == ';') break;
    if (!depth && strchr("={,", *at)) is_in_value = *at != ',';
    if (!depth && !is_in_value && hd_is_name_start(*at)) name = at;
    depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
  }
  return at;
}

static bool is_in_doubt(const hd_variable_info *variable) {
  return variable->is_constant && !variable->has_initial_value;
}

void hd_find_initializers(const hd_module *module, hd_arena *arena, hd_module_info *info) {
  hd_variable_info *first = info->variables.items;
  uint32_t v = 0;
  while (v < info->variables.count && !is_in_doubt(&first[v])) v++;
  if (v == info->variables.count) return;
  hd_arena *scratch = hd_arena_child(arena);
  hd_table names = {0};
  hd_strings texts = hd_module_includes(module, scratch).texts;
  for (uint32_t i = 0; i < texts.count; i++)
    for (const char *at = texts.items[i]; *at;)
      at = hd_starts_with(at, "__constant__") ? read_declaration(next_token(at), &names, scratch)
                                              : next_token(at);
  for (; v < info->variables.count; v++) {
    const char *scope_end = strrchr(first[v].name, ':');
    const char *name = scope_end ? scope_end + 1 : first[v].name;
    name = hd_strndup(scratch, name, strcspn(name, "<"));
    first[v].has_initial_value |= hd_table_get_name(&names, name) == 1;
  }
  hd_arena_clear(scratch);
}
