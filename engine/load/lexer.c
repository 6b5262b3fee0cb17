#include "engine/load/lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"

// A token takes many times the memory of its text.
enum { MAX_TOKENS = 1000000 };

// Follows the scalar's value through its spelling in the source. Quoting and folding add and
// remove only quotes and white space, so the other characters come in the same order in both.
typedef struct {
  const char *value, *spelling, *spelling_end;
  hd_pos pos;
} tracker;

static void step(tracker *t) {
  if (*t->spelling++ == '\n')
    t->pos = (hd_pos){t->pos.line + 1, 1, t->pos.file};
  else if (hd_is_char_start(*t->spelling))
    t->pos.column++;
}

// Moves to the spelling of the next character of the value.
static void seek(tracker *t) {
  while (t->spelling < t->spelling_end && *t->spelling != *t->value) step(t);
}

// The position of `value`, which is no earlier in the text than the one before.
static hd_pos locate(tracker *t, const char *value) {
  if (!t->spelling) return t->pos;
  for (; t->value < value; t->value++) {
    if (hd_is_space(*t->value)) continue;
    seek(t);
    if (t->spelling < t->spelling_end) step(t);
  }
  if (*value) seek(t);
  return t->pos;
}

static hd_status read_integer(hd_token *token, bool is_hex, hd_error *err) {
  if (!is_hex && token->text[0] == '0' && token->text[1])
    return HD_INVALID(err, token->pos, "'%s' starts with a zero, which C would read as octal",
                      token->text);
  errno = 0;
  uint64_t value = strtoull(token->text, NULL, is_hex ? 16 : 10);
  if (errno) return HD_INVALID(err, token->pos, "'%s' does not fit in 64 bits", token->text);
  token->number = hd_integer((int64_t)value);
  token->is_typed = value > INT64_MAX || (is_hex && value > INT32_MAX && value <= UINT32_MAX);
  token->type = value > INT64_MAX ? HEDDLE_U64 : HEDDLE_U32;
  return HEDDLE_OK;
}

static hd_status read_number(hd_token *token, hd_error *err) {
  const char *text = token->text, *end;
  bool is_hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
  const char *digits = text + (is_hex ? 2 : 0);
  if (*digits && !digits[strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789")])
    return read_integer(token, is_hex, err);
  double real = hd_parse_double(text, &end);
  token->is_typed = hd_equal(end, "f");
  token->type = HEDDLE_F32;
  bool is_imaginary = hd_equal(end, "j");
  // As in C, a hexadecimal float needs its exponent: without one, a closing 'f' would be a digit.
  if ((*end && !token->is_typed && !is_imaginary) || (is_hex && !strpbrk(text, "pP")))
    return HD_INVALID(err, token->pos, "'%s' is not a number", text);
  if (token->is_typed ? isinf((float)real) : isinf(real))
    return HD_INVALID(err, token->pos, "'%s' is too large for %s", text,
                      token->is_typed ? "f32" : "f64");
  token->number = is_imaginary ? hd_complex(0, real) : hd_real(real);
  if (!is_imaginary && strpbrk(text, "eE") && !is_hex && real == floor(real) && real < 0x1p63) {
    token->number.has_integer = true;
    token->number.integer = (int64_t)real;
  }
  return HEDDLE_OK;
}

// As in C, it runs on over letters, so that "2x" is one bad token.
static size_t number_length(const char *text) {
  bool is_hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
  size_t length = 1;
  while (hd_is_name_char(text[length]) || text[length] == '.' ||
         ((text[length] == '+' || text[length] == '-') &&
          strchr(is_hex ? "pP" : "eE", text[length - 1])))
    length++;
  return length;
}

static size_t sign_length(const char *text) {
  static const char *const PAIRS[] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "**", "//"};
  if (hd_starts_with(text, "...")) return 3;
  for (size_t i = 0; i < HD_COUNT(PAIRS); i++)
    if (hd_starts_with(text, PAIRS[i])) return 2;
  size_t length = 1;
  while (!hd_is_char_start(text[length])) length++;
  return length;
}

static size_t classify(const char *text, hd_token_kind *kind) {
  size_t length = 0;
  if (!*text) {
    *kind = HD_TOKEN_END;
  } else if (hd_is_name_start(*text)) {
    *kind = HD_TOKEN_NAME;
    while (hd_is_name_char(text[length])) length++;
  } else if (hd_is_digit(text[0]) || (text[0] == '.' && hd_is_digit(text[1]))) {
    *kind = HD_TOKEN_NUMBER;
    length = number_length(text);
  } else {
    *kind = HD_TOKEN_SIGN;
    length = sign_length(text);
  }
  return length;
}

hd_status hd_tokenize(const hd_yaml *text, size_t offset, hd_arena *arena, const hd_token **out,
                      hd_error *err) {
  tracker where = {text->text, text->spelling, text->spelling_end, text->pos};
  HD_VEC(hd_token) tokens = {0};
  const char *at = text->text + offset;
  do {
    while (hd_is_space(*at)) at++;
    hd_token token = {.pos = locate(&where, at)};
    if (*at && tokens.count == MAX_TOKENS)
      return HD_INVALID(err, text->pos, "this expression is more than %d tokens long", MAX_TOKENS);
    size_t length = classify(at, &token.kind);
    token.text = hd_strndup(arena, at, length);
    at += length;
    if (token.kind == HD_TOKEN_NUMBER) HD_TRY(read_number(&token, err));
    HD_PUSH(arena, tokens, token);
  } while (HD_LAST(tokens).kind != HD_TOKEN_END);
  *out = tokens.items;
  return HEDDLE_OK;
}
