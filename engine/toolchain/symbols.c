#include <string.h>

#include "engine/toolchain/inspect.h"

// Compiled code does not say which variables are const, so a user's table counts as mutable too.
// Known not to be: string literals, the tables of the math library, and the empty tag objects of
// NVIDIA's C++ libraries.
void hd_note_global(const char *symbol, hd_arena *arena, hd_module_facts *facts) {
  static const char *const PARTS[] = {"4cuda", "6thrust", "3cub", "18cooperative_groups"};
  if (*symbol == '$' || hd_starts_with(symbol, "__")) return;
  for (size_t i = 0; i < HD_COUNT(PARTS); i++)
    if (hd_starts_with(symbol, "_ZN") && strstr(symbol, PARTS[i])) return;
  if (!facts->mutable_global)
    facts->mutable_global = hd_strdup(arena, hd_plain_name(symbol, arena));
}

// The Itanium ABI writes `f` as _Z1f and `ns::f` as _ZN2ns1fE.
const char *hd_plain_name(const char *symbol, hd_arena *arena) {
  if (!hd_starts_with(symbol, "_Z")) return symbol;
  const char *at = symbol + 2, *end = symbol + strlen(symbol);
  bool is_nested = *at == 'N';
  at += is_nested || *at == 'L';
  hd_text name = hd_text_new(arena);
  while (hd_is_digit(*at) && (is_nested || !name.length)) {
    size_t length = 0;
    for (; hd_is_digit(*at) && length < (size_t)(end - symbol); at++)
      length = length * 10 + (size_t)(*at - '0');
    if (length > (size_t)(end - at)) return symbol;
    if (name.length) hd_text_append(&name, "::", 2);
    hd_text_append(&name, at, length);
    at += length;
  }
  return name.length ? name.chars : symbol;
}
