// C++ names from symbols, and which of a module's variables are the user's.
#include <stdlib.h>
#include <string.h>

#include "engine/ptx/analyses.h"

// The Itanium ABI's demangler, which is plain C.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

// Not the user's: string literals, the tables of the math library, and the empty tag objects of
// NVIDIA's C++ libraries.
static bool is_built_in(const char *name) {
  static const char *const PREFIXES[] = {
      "$", "__", "cuda::", "thrust::", "cub::", "cooperative_groups::"};
  for (size_t i = 0; i < HD_COUNT(PREFIXES); i++)
    if (hd_starts_with(name, PREFIXES[i])) return true;
  return false;
}

void hd_note_variable(hd_variable_info variable, hd_arena *arena, hd_module_info *info) {
  variable.name = hd_plain_name(variable.symbol, arena);
  variable.is_mutable = !variable.is_constant;
  if (!is_built_in(variable.name)) HD_PUSH(arena, info->variables, variable);
}

// The length of a function's name without its parameters.
static size_t without_params(const char *name) {
  size_t length = strlen(name);
  if (!length || name[length - 1] != ')') return length;
  for (size_t depth = 0, at = length; at-- > 0;) {
    depth += name[at] == ')';
    if (name[at] == '(' && !--depth) return at;
  }
  return length;
}

// The compiler wraps what is local to a file in namespaces that the source does not name.
static const char *skip_hidden_scopes(const char *at) {
  while (hd_starts_with(at, "(anonymous namespace)::") ||
         (hd_starts_with(at, "_INTERNAL_") && strstr(at, "::")))
    at = strstr(at, "::") + 2;
  return at;
}

static char *demangle(const char *symbol, hd_arena *arena) {
  enum { OUT_OF_MEMORY = -1 };
  int status = 0;
  char *full = hd_starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
  if (status == OUT_OF_MEMORY) hd_arena_exhausted(arena);
  if (full) hd_arena_defer(arena, free, full);
  return full;
}

char *hd_cxx_params(const char *symbol, hd_arena *arena) {
  char *full = demangle(symbol, arena), *list = full ? full + without_params(full) : NULL;
  if (!list || !*list) return NULL;
  list[strlen(list) - 1] = '\0';
  return list + 1;
}

const char *hd_plain_name(const char *symbol, hd_arena *arena) {
  char *full = demangle(symbol, arena);
  if (!full) return symbol;
  full[without_params(full)] = '\0';
  char *to = full;
  const char *from = hd_starts_with(full, "void ") ? full + strlen("void ") : full;
  while (*(from = skip_hidden_scopes(from))) *to++ = *from++;
  *to = '\0';
  return full;
}

// Moves past one character, and past what does not matter after it.
static const char *advance(const char *at) {
  if (hd_is_digit(*at++)) {
    size_t suffix = strspn(at, "uUlL");
    if (at[suffix] && strchr(" ,>", at[suffix])) at += suffix;
  }
  return at + strspn(at, " ");
}

bool hd_same_name(const char *a, const char *b) {
  for (; *a && *a == *b; b = advance(b)) a = advance(a);
  return *a == *b;
}
