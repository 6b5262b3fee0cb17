// Printable bytes alone prove nothing: an f32 array of 0.7 reads "333?333?", an f16 array of 0.9
// reads "3;3;", and a dark image is all digits and signs. So text must also have the form of a list
// of numbers, or the variety and the separators of lines and words.
#include "engine/load/array_format.h"

#include <string.h>

#include "engine/base/text.h"

static bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
static bool has(hd_bytes text, char c) { return memchr(text.data, c, text.size); }
static bool has_lines(hd_bytes text) { return has(text, '\n') || has(text, '\r'); }

static size_t distinct_count(hd_bytes text) {
  bool seen[256] = {0};
  size_t count = 0;
  for (size_t i = 0; i < text.size; i++) {
    count += !seen[(unsigned char)text.data[i]];
    seen[(unsigned char)text.data[i]] = true;
  }
  return count;
}

// The end of the number at `at`, or `at` if none is there. The text may end in the middle of one.
static const char *skip_number(const char *at) {
  const char *start = at + is_one_of(*at, "+-");
  if (hd_starts_with(start, "nan") || hd_starts_with(start, "NaN") || hd_starts_with(start, "inf"))
    return start + 3;
  const char *end = start + strspn(start, "0123456789");
  if (*end == '.') end += 1 + strspn(end + 1, "0123456789");
  if (end == start + (*start == '.')) return *end ? at : end;
  if (!is_one_of(*end, "eE")) return end;
  end += 1 + is_one_of(end[1], "+-");
  return end + strspn(end, "0123456789");
}

// 0 if anything else is there.
static size_t number_count(const char *at) {
  static const char SEPARATORS[] = " \t\r\n,;[]\"";
  size_t count = 0;
  while (*(at += strspn(at, SEPARATORS))) {
    const char *end = skip_number(at);
    if (end == at || (*end && !is_one_of(*end, SEPARATORS))) return 0;
    at = end;
    count++;
  }
  return count;
}

// The first line may be a heading.
static bool is_number_list(hd_bytes text) {
  size_t count = number_count(text.data);
  const char *second_line = text.data + strcspn(text.data, "\r\n");
  if (text.size && text.data[text.size - 1] == '\n' && (count || number_count(second_line) >= 2))
    return true;
  if (has_lines(text)) return count >= 3 || number_count(second_line) >= 4;
  return count >= 3 && distinct_count(text) >= 4 && (text.size >= 16 || !has(text, ';'));
}

// The length of the UTF-8 character that starts with a byte above ASCII; 0 if it is none.
static size_t wide_length(const char *at) {
  unsigned char lead = (unsigned char)*at;
  size_t length = lead < 0xc2 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 1; i < length; i++)
    if (hd_is_char_start(at[i])) return 0;
  return length;
}

// Each character counts by how unlikely it is among numbers. A few may be in a legacy encoding.
static bool is_prose(hd_bytes text) {
  enum { RARE = 1, COMMON = 4, NOT_UTF8 = -32, ENOUGH = 16 * COMMON };
  int64_t evidence = 0;
  bool has_letters = false;
  for (size_t i = 0; i < text.size; i++) {
    char c = text.data[i];
    has_letters |= is_lower(c);
    if ((unsigned char)c < 0x80) {
      evidence += is_lower(c) || hd_is_digit(c) || is_one_of(c, " \t\r\n,.\":") ? COMMON : RARE;
      continue;
    }
    size_t length = wide_length(text.data + i);
    evidence += length ? COMMON : NOT_UTF8;
    i += length ? length - 1 : 0;
  }
  if (evidence < ENOUGH || distinct_count(text) < 10) return false;
  // Raw bytes that avoid the control characters seldom have a line break either.
  if (has_lines(text) && evidence >= 2 * (int64_t)text.size) return true;
  return has_letters && (has(text, ' ') || has(text, '"')) &&
         2 * evidence >= 7 * (int64_t)text.size;
}

// Drops a byte order mark, and keeps one byte of each unit of UTF-16.
static size_t narrow(hd_bytes first, char *into) {
  const char *from = first.data;
  bool is_little = !memcmp(from, "\xff\xfe", 2), is_big = !memcmp(from, "\xfe\xff", 2);
  size_t size = 0;
  if (is_little || is_big)
    for (size_t i = 2; i + 1 < first.size; i += 2)
      into[size++] = (char)(from[i + is_little] ? 0 : from[i + is_big]);
  else
    for (size_t i = memcmp(from, "\xef\xbb\xbf", 3) ? 0 : 3; i < first.size; i++)
      into[size++] = from[i];
  into[size] = 0;
  return size;
}

bool hd_looks_like_text(hd_bytes first) {
  char chars[HD_ARRAY_FORMAT_BYTES + 1];
  if (first.size < 4) return false;
  hd_bytes text = {chars, narrow(first, chars)};
  for (size_t i = 0; i < text.size; i++)
    if (((unsigned char)chars[i] < ' ' && !hd_is_space(chars[i])) || chars[i] == 0x7f) return false;
  return is_number_list(text) || is_prose(text);
}
