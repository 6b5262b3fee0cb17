#include "engine/toolchain/includes.h"

#include <string.h>

#include "engine/base/table.h"
#include "engine/toolchain/headers.h"

const char *hd_skip_blank(const char *at) {
  for (;; at += 2) {
    at += strspn(at, " \t");
    const char *close = hd_starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
    if (close)
      at = close;
    else if (!hd_starts_with(at, "\\\n"))
      return at;
  }
}

const char *hd_next_directive(const char *at) {
  at = strchr(at, '#');
  return at ? hd_skip_blank(at + 1) : NULL;
}

// A macro is the sources' own if they define it before they test it, or define it as nothing, as
// an include guard is. `#ifndef M_PI` before a definition is a test like any other.
typedef struct {
  const char *name;
  bool is_own, is_tested;
  hd_strings values;  // Each to the end of its line.
} macro;

typedef struct {
  hd_table ids;
  HD_VEC(macro) macros;
  hd_ids tested;
  hd_arena *arena;
} reader;

static const char *past_word(const char *at) {
  while (hd_is_name_char(*at)) at++;
  return at;
}

static bool ends_line(const char *at) { return !*at || *at == '\n' || hd_starts_with(at, "//"); }

static macro *macro_at(reader *r, const char *at) {
  const char *name = hd_strndup(r->arena, at, (size_t)(past_word(at) - at));
  uint32_t *id = hd_table_name_slot(&r->ids, name, r->arena);
  if (*id == HD_NONE) {
    *id = r->macros.count;
    HD_PUSH(r->arena, r->macros, (macro){.name = name});
  }
  return &r->macros.items[*id];
}

static void note_conditions(reader *r, const char *at) {
  for (; !ends_line(at = hd_skip_blank(at)); at = HD_MAX(past_word(at), at + 1)) {
    macro *m = hd_is_name_start(*at) ? macro_at(r, at) : NULL;
    if (!m || m->is_tested || hd_equal(m->name, "defined")) continue;
    m->is_tested = true;
    HD_PUSH(r->arena, r->tested, (uint32_t)(m - r->macros.items));
  }
}

static void note_definition(reader *r, const char *at) {
  macro *m = macro_at(r, at);
  const char *value = hd_skip_blank(past_word(at));
  m->is_own |= !m->is_tested || ends_line(value);
  HD_PUSH(r->arena, m->values, value);
}

bool hd_tests_unknown_macro(hd_strings texts, hd_strings options, hd_arena *arena) {
  reader r = {.arena = arena};
  for (uint32_t i = 0; i < options.count; i++)
    if (hd_starts_with(options.items[i], "-D")) note_definition(&r, options.items[i] + 2);
  for (uint32_t i = 0; i < texts.count; i++) {
    for (const char *at = texts.items[i]; (at = hd_next_directive(at));) {
      if (hd_starts_with(at, "if") || hd_starts_with(at, "elif"))
        note_conditions(&r, past_word(at));
      if (hd_starts_with(at, "define")) note_definition(&r, hd_skip_blank(past_word(at)));
    }
  }
  for (uint32_t i = 0; i < r.tested.count; i++) {
    macro m = r.macros.items[r.tested.items[i]];
    if (!m.is_own && !hd_is_macro_as_in_nvcc(m.name)) return true;
    for (uint32_t v = 0; v < m.values.count; v++) note_conditions(&r, m.values.items[v]);
  }
  return false;
}
