#include "engine/load/smi.h"

#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";
static const char *const ACCESS[] = {"OK", "CNS", "GNS", "TNS", "NS", "DR", "U", NULL};

// The length of a terminal style such as ESC[4m, whose ESC a copy may have lost or spelled out;
// else 0.
static size_t style_length(const char *at) {
  static const char *const STARTS[] = {"\x1b[", "^[[", "\xef\xbf\xbd[", "\xe2\x90\x9b[", "["};
  for (size_t i = 0; i < HD_COUNT(STARTS); i++) {
    if (!hd_starts_with(at, STARTS[i])) continue;
    size_t length = strlen(STARTS[i]);
    length += strspn(at + length, "0123456789;");
    return at[length] == 'm' || at[length] == 'K' ? length + 1 : 0;
  }
  return 0;
}

// Web pages add no-break spaces, and Markdown its marks for quotes and code.
static size_t gap_length(const char *at) {
  if (*at && strchr(" \t\r>`", *at)) return 1;
  return hd_starts_with(at, "\xc2\xa0") ? 2 : style_length(at);
}

void hd_smi_advance(hd_smi_cursor *c, size_t bytes) {
  for (; bytes; bytes--) c->pos.column += hd_is_char_start(*c->at++);
}

void hd_smi_skip_gaps(hd_smi_cursor *c) {
  while (gap_length(c->at)) hd_smi_advance(c, gap_length(c->at));
}

bool hd_smi_next_line(hd_smi_cursor *c) {
  hd_smi_cursor next = *c;
  for (const char *end; (end = strchr(next.at, '\n'));) {
    next = (hd_smi_cursor){end + 1, {next.pos.line + 1, 1, 0}};
    hd_smi_skip_gaps(&next);
    if (!*next.at || *next.at == '\n') continue;
    *c = next;
    return true;
  }
  return false;
}

// A length of 0 stands for all up to the next gap.
static hd_smi_word take(hd_smi_cursor *c, size_t length) {
  hd_smi_word w = {.pos = c->pos};
  for (size_t i = 0; length ? i < length : *c->at && *c->at != '\n' && !gap_length(c->at); i++) {
    if (i + 1 < sizeof w.text) w.text[i] = (char)((unsigned char)*c->at < ' ' ? '?' : *c->at);
    hd_smi_advance(c, 1);
  }
  return w;
}

hd_smi_word hd_smi_any(hd_smi_cursor *c) {
  hd_smi_skip_gaps(c);
  return take(c, 0);
}

static size_t numbered_length(const char *at, const char *start) {
  size_t digits = hd_starts_with(at, start) ? strspn(at + strlen(start), DIGITS) : 0;
  return digits ? strlen(start) + digits : 0;
}

hd_smi_word hd_smi_label(hd_smi_cursor *c) {
  hd_smi_skip_gaps(c);
  return take(c, numbered_length(c->at, "GPU"));
}

static size_t listed_length(const char *at, const char *const *words) {
  while (*words && !hd_starts_with(at, *words)) words++;
  return *words ? strlen(*words) : 0;
}

static size_t cell_length(const char *at) {
  static const char *const LINKS[] = {"X", "PIX", "PXB", "PHB", "NODE", "SYS", "SOC", NULL};
  return numbered_length(at, "NV") + listed_length(at, LINKS) + listed_length(at, ACCESS);
}

// A word that only starts as a cell does is none.
hd_smi_word hd_smi_cell(hd_smi_cursor *c) {
  hd_smi_skip_gaps(c);
  size_t length = cell_length(c->at);
  const char *rest = c->at + length;
  bool is_whole = !hd_is_name_start(*rest) || cell_length(rest) || hd_starts_with(rest, "N/A");
  return take(c, is_whole ? length : 0);
}

hd_smi_word hd_smi_numbers(hd_smi_cursor *c) {
  hd_smi_skip_gaps(c);
  return take(c, hd_starts_with(c->at, "N/A") ? strlen("N/A") : strspn(c->at, "0123456789,-"));
}

uint32_t hd_smi_gpu_number(const hd_smi_word *w) {
  size_t length = numbered_length(w->text, "GPU");
  return length && length < 9 && !w->text[length] ? (uint32_t)strtoul(w->text + 3, NULL, 10)
                                                  : HD_NONE;
}

bool hd_smi_is_access(const hd_smi_word *w) { return hd_find_word(ACCESS, w->text) != HD_NONE; }

// Whether the list, with `last` as its last number, is one that nodes of equal size would have.
// Its ranges are then of one length, or its numbers one step apart. One range tells its node.
static bool is_regular(const char *list, const char *last_start, uint64_t last, uint64_t node) {
  char *end;
  uint64_t first = strtoull(list, &end, 10), second = *end ? strtoull(end + 1, NULL, 10) : 0;
  const char *before = last_start - 1;
  while (before > list && hd_is_digit(before[-1])) before--;
  uint64_t previous = strtoull(before, NULL, 10);
  if (last <= previous) return false;
  if (before == list) return *end == '-' && first == node * (last - first + 1);
  return last - previous == second - first;
}

int hd_smi_cut_node(hd_smi_word *cpus) {
  char *end = cpus->text + strlen(cpus->text), *start = end;
  while (start > cpus->text && hd_is_digit(start[-1])) start--;
  if (start == cpus->text || end - start > 6) return -1;
  uint64_t digits = strtoull(start, NULL, 10);
  for (uint64_t scale = 10, cut = 1; cut <= 2 && start + cut < end; scale *= 10, cut++) {
    if (!is_regular(cpus->text, start, digits / scale, digits % scale)) continue;
    *(end - cut) = '\0';
    return (int)(digits % scale);
  }
  return -1;
}
