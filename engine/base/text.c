#include "engine/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t hd_print(char *into, size_t capacity, const char *format, va_list args) {
  va_list copy;
  va_copy(copy, args);
  int length = vsnprintf(into, capacity, format, copy);
  va_end(copy);
  return length < 0 ? 0 : (size_t)length;
}

hd_text hd_text_new(hd_arena *arena) {
  enum { FIRST_CAPACITY = 32 };
  return (hd_text){arena, HD_NEW_ARRAY(arena, char, FIRST_CAPACITY), 0, FIRST_CAPACITY};
}

static void reserve(hd_text *text, size_t more) {
  if (text->length + more < text->capacity) return;
  text->capacity = HD_MAX(2 * text->capacity, text->length + more + 1);
  text->chars = memcpy(HD_NEW_ARRAY(text->arena, char, text->capacity), text->chars, text->length);
}

void hd_text_append(hd_text *text, const char *chars, size_t length) {
  reserve(text, length);
  memcpy(text->chars + text->length, chars, length);
  text->length += length;
  text->chars[text->length] = '\0';
}

// Most text goes through the stack, so that it is printed once, not measured first.
static void append_formatted(hd_text *text, const char *format, va_list args) {
  char usual[512];
  size_t length = hd_print(usual, sizeof usual, format, args);
  if (length < sizeof usual) {
    hd_text_append(text, usual, length);
    return;
  }
  reserve(text, length);
  text->length += hd_print(text->chars + text->length, length + 1, format, args);
}

void hd_text_printf(hd_text *text, const char *format, ...) {
  va_list args;
  va_start(args, format);
  append_formatted(text, format, args);
  va_end(args);
}

char *hd_format_list(hd_arena *arena, const char *format, va_list args) {
  hd_text text = hd_text_new(arena);
  append_formatted(&text, format, args);
  return text.chars;
}

char *hd_format(hd_arena *arena, const char *format, ...) {
  va_list args;
  va_start(args, format);
  char *text = hd_format_list(arena, format, args);
  va_end(args);
  return text;
}

char *hd_strndup(hd_arena *arena, const char *chars, size_t length) {
  return memcpy(HD_NEW_ARRAY(arena, char, length + 1), chars, length);
}

char *hd_strdup(hd_arena *arena, const char *string) {
  return string ? hd_strndup(arena, string, strlen(string)) : NULL;
}

const char *hd_add_remark(const char *notice, const char *remark, hd_arena *arena) {
  enum { ENOUGH_BYTES = 1000 };  // Every instance of a `for` may have a remark.
  static const char MORE[] = "and more of the kind";
  if (!notice || !remark) return notice ? notice : remark;
  if (strstr(notice, remark) || hd_ends_with(notice, MORE)) return notice;
  return hd_format(arena, "%s; %s", notice, strlen(notice) > ENOUGH_BYTES ? MORE : remark);
}

bool hd_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

bool hd_starts_with(const char *string, const char *prefix) {
  return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool hd_ends_with(const char *string, const char *suffix) {
  size_t length = strlen(string), tail = strlen(suffix);
  return length >= tail && hd_equal(string + length - tail, suffix);
}

uint32_t hd_find_word(const char *const *words, const char *string) {
  for (uint32_t i = 0; words[i]; i++)
    if (hd_equal(words[i], string)) return i;
  return HD_NONE;
}

hd_pos hd_pos_after(hd_pos pos, const char *start, const char *end) {
  for (const char *c = start; c < end; c++)
    pos = *c == '\n' ? (hd_pos){pos.line + 1, 1, pos.file}
                     : (hd_pos){pos.line, pos.column + hd_is_char_start(*c), pos.file};
  return pos;
}

const char *hd_find_line(const char *text, uint32_t number) {
  while (number-- > 1 && (text = strchr(text, '\n'))) text++;
  return text;
}

bool hd_is_name(const char *string) {
  if (!hd_is_name_start(*string)) return false;
  while (hd_is_name_char(*string)) string++;
  return !*string;
}

double hd_parse_double(const char *string, const char **end) {
  char *stop;
  double value = strtod(string, &stop);
  *end = stop;
  return value;
}

enum { LONGEST_SUGGESTION = 64 };

static bool same_letter(char a, char b) {
  return a == b || (hd_is_name_start(a) && a != '_' && (a ^ b) == 0x20);
}

// Edits between two strings, where a swap of neighbours is one edit and case is free.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
  size_t rows[3][LONGEST_SUGGESTION + 1] = {{0}};
  for (size_t i = 0; i <= a_length; i++) {
    size_t *row = rows[i % 3];
    const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    for (size_t j = 0; j <= b_length; j++) {
      row[j] = i + j;
      if (i == 0 || j == 0) continue;
      size_t replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
      size_t inserted = HD_MIN(above[j], row[j - 1]) + 1;
      row[j] = HD_MIN(replaced, inserted);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = HD_MIN(row[j], two_above[j - 2] + 1);
    }
  }
  return rows[a_length % 3][b_length];
}

void hd_nearest_offer(hd_nearest *nearest, const char *candidate) {
  size_t typo_length = strlen(nearest->typo), length = strlen(candidate);
  if (typo_length > LONGEST_SUGGESTION || length > LONGEST_SUGGESTION) return;
  size_t distance = edit_distance(nearest->typo, typo_length, candidate, length);
  if (distance > (HD_MAX(typo_length, length) + 1) / 3) return;
  if (nearest->best && distance >= nearest->distance) return;
  nearest->best = candidate;
  nearest->distance = distance;
}

const char *hd_nearest_hint(hd_nearest *nearest) {
  if (!nearest->best) return "";
  (void)snprintf(nearest->hint, sizeof nearest->hint, "; did you mean '%s'?", nearest->best);
  return nearest->hint;
}
