// Strings in an arena. Numbers are read and written in the default modes; see modes.h.
#ifndef HD_BASE_TEXT_H
#define HD_BASE_TEXT_H

#include <stdarg.h>

#include "engine/base/arena.h"

typedef HD_VEC(const char *) hd_strings;

// A string that grows. Start one with hd_text_new; `chars` always ends in a NUL.
typedef struct {
  hd_arena *arena;
  char *chars;
  size_t length, capacity;
} hd_text;

hd_text hd_text_new(hd_arena *arena);
void hd_text_append(hd_text *text, const char *chars, size_t length);
void hd_text_printf(hd_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

// vsnprintf, but it leaves `args` as it was, and a failure gives 0.
size_t hd_print(char *into, size_t capacity, const char *format, va_list args);

char *hd_format(hd_arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
char *hd_format_list(hd_arena *arena, const char *format, va_list args);
char *hd_strndup(hd_arena *arena, const char *chars, size_t length);
// NULL stays NULL.
char *hd_strdup(hd_arena *arena, const char *string);

// The notice with one more remark, unless it has that or is long already. Either may be NULL.
const char *hd_add_remark(const char *notice, const char *remark, hd_arena *arena);

bool hd_equal(const char *a, const char *b);
bool hd_starts_with(const char *string, const char *prefix);
bool hd_ends_with(const char *string, const char *suffix);
// The index of `string` in a list that ends in NULL, or HD_NONE.
uint32_t hd_find_word(const char *const *words, const char *string);

static inline bool hd_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool hd_is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }
static inline bool hd_is_name_start(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
static inline bool hd_is_name_char(char c) { return hd_is_name_start(c) || hd_is_digit(c); }
// Whether the byte starts a UTF-8 character.
static inline bool hd_is_char_start(char c) { return ((unsigned char)c & 0xc0) != 0x80; }

// The position of `end`, in UTF-8 text that has `start` at `pos`.
hd_pos hd_pos_after(hd_pos pos, const char *start, const char *end);

// Where a line starts, counting from 1; NULL past the last.
const char *hd_find_line(const char *text, uint32_t number);

// Whether it is a C identifier.
bool hd_is_name(const char *string);

// strtod, for a const string.
double hd_parse_double(const char *string, const char **end);

// Finds the name that a typo was meant to be. Zero it, set `typo`, and offer each candidate.
typedef struct {
  const char *typo;
  const char *best;
  size_t distance;
  char hint[96];
} hd_nearest;

void hd_nearest_offer(hd_nearest *nearest, const char *candidate);
// "; did you mean 'name'?", or "" if no candidate was near.
const char *hd_nearest_hint(hd_nearest *nearest);

#endif
