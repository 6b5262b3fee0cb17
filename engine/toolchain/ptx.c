// Reads the declarations at the top level of PTX, token by token.
#include <stdlib.h>
#include <string.h>

#include "engine/toolchain/inspect.h"

typedef struct {
  const char *text;  // The current token; empty at the end.
  size_t length;
} reader;

static bool is_word_char(char c) { return hd_is_name_char(c) || c == '$' || c == '%'; }

static const char *skip_blank(const char *at) {
  for (;;) {
    while (hd_is_space(*at)) at++;
    if (hd_starts_with(at, "//")) {
      at += strcspn(at, "\n");
    } else if (hd_starts_with(at, "/*")) {
      const char *close = strstr(at + 2, "*/");
      at = close ? close + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

// A token is a word, a directive, a string or one sign.
static void next(reader *r) {
  const char *at = r->text = skip_blank(r->text + r->length);
  if (*at == '"') {
    at += 1 + strcspn(at + 1, "\"\n");
    at += *at == '"';
  } else if (*at == '.' || is_word_char(*at)) {
    for (at++; is_word_char(*at);) at++;
  } else if (*at) {
    at++;
  }
  r->length = (size_t)(at - r->text);
}

static bool is(const reader *r, const char *token) {
  return r->length == strlen(token) && !strncmp(r->text, token, r->length);
}

static uint32_t number(const reader *r) {
  unsigned long value = strtoul(r->text, NULL, 0);
  return (uint32_t)HD_MIN(value, UINT16_MAX);
}

// Such as `.param .u64 .ptr .align 1 name` or `.param .align 4 .b8 name[12]`.
static hd_param_facts read_param(reader *r) {
  hd_param_facts param = {0};
  for (; r->length && !is(r, ",") && !is(r, ")"); next(r)) {
    if (r->length > 2 && r->text[0] == '.' && strchr("bsuf", r->text[1]) &&
        hd_is_digit(r->text[2])) {
      param.bytes = (uint32_t)strtoul(r->text + 2, NULL, 10) / 8;
      param.kind = r->text[1] == 'b'   ? HD_PARAM_UNKNOWN
                   : r->text[1] == 'f' ? HD_PARAM_FLOAT
                                       : HD_PARAM_INTEGER;
    } else if (is(r, ".ptr")) {
      param.kind = HD_PARAM_POINTER;
    } else if (is(r, "[")) {
      next(r);
      param = (hd_param_facts){param.bytes * number(r), HD_PARAM_UNKNOWN};
    }
  }
  return param;
}

static uint32_t read_thread_bound(reader *r) {
  uint64_t threads = 1;
  do {
    next(r);
    threads = HD_MIN(threads * number(r), UINT16_MAX);
    next(r);
  } while (is(r, ","));
  return (uint32_t)threads;
}

// From `.entry` to the brace that opens its body.
static void read_entry(reader *r, hd_arena *arena, hd_module_facts *facts) {
  next(r);
  hd_entry_facts entry = {.symbol = hd_strndup(arena, r->text, r->length)};
  for (next(r); r->length && !is(r, "{") && !is(r, ";");) {
    if (is(r, ".param"))
      HD_PUSH(arena, entry.params, read_param(r));
    else if (is(r, ".maxntid") || is(r, ".reqntid"))
      entry.max_threads = read_thread_bound(r);
    else
      next(r);
  }
  if (is(r, "{")) HD_PUSH(arena, facts->entries, entry);
}

static void read_global(reader *r, hd_arena *arena, hd_module_facts *facts) {
  while (r->length && (!is_word_char(*r->text) || hd_is_digit(*r->text))) next(r);
  hd_note_global(hd_strndup(arena, r->text, r->length), arena, facts);
}

bool hd_inspect_ptx(const char *ptx, hd_arena *arena, hd_module_facts *facts) {
  reader r = {ptx, 0};
  next(&r);
  if (!is(&r, ".version")) return false;
  int64_t depth = 0;
  for (; r.length && depth >= 0; next(&r)) {
    if (!depth && is(&r, ".entry")) read_entry(&r, arena, facts);
    if (!depth && is(&r, ".global")) read_global(&r, arena, facts);
    depth += is(&r, "{") + is(&r, "(") - is(&r, "}") - is(&r, ")");
  }
  return depth == 0;
}
