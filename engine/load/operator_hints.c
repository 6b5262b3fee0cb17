#include "engine/load/syntax_hints.h"

#include <string.h>

#include "engine/base/text.h"

static bool is_hex(const hd_token *token) {
  return token->kind == HD_TOKEN_NUMBER && strpbrk(token->text, "xX");
}

static bool is_decimal(const hd_token *token) {
  return token->kind == HD_TOKEN_NUMBER && !is_hex(token);
}

static bool is_arithmetic_of_decimals(const hd_token *first, const hd_token *end) {
  for (const hd_token *token = first; token < end; token++)
    if (!is_decimal(token) && !strchr("+-*/()", *token->text)) return false;
  return true;
}

static bool takes_bits(const hd_token *sign) {
  return hd_equal(sign->text, "<<") || hd_equal(sign->text, ">>") || strchr("&^~%", *sign->text);
}

// `^` binds loosely, so in n * 2^10 its left operand is n * 2. Hashes such as h * 31 ^ k and
// h >> 3 ^ k have that form too.
static bool ends_in_base(const hd_token *caret) {
  const hd_token *base = caret - 1;
  if (!is_decimal(base) || takes_bits(base - 1)) return false;
  return base->number.real == 2 || base->number.real == 10 || is_decimal(caret + 1);
}

hd_status hd_check_caret(const hd_token *first, const hd_token *caret, hd_error *err) {
  if (is_hex(caret + 1) || !(is_arithmetic_of_decimals(first, caret) || ends_in_base(caret)))
    return HEDDLE_OK;
  return HD_INVALID(err, caret->pos,
                    "'^' is exclusive or, not a power; write pow(a, b), or 1 << b for an integer "
                    "power of two. For exclusive or, write the number on its left in hex");
}

static bool orders(const hd_token *sign) {
  return sign && strchr("<>", sign->text[0]) && sign->text[0] != sign->text[1];
}

static bool compares(const hd_token *sign) {
  return orders(sign) || (sign && (hd_equal(sign->text, "==") || hd_equal(sign->text, "!=")));
}

hd_status hd_check_chain(const hd_token *outer, const hd_token *const inner[2], hd_error *err) {
  if (!compares(outer) || !(compares(inner[0]) || compares(inner[1]))) return HEDDLE_OK;
  // a < 0 != b < 0 compares two truths.
  if (orders(inner[0]) && orders(inner[1])) return HEDDLE_OK;
  bool is_left = compares(inner[0]);
  const hd_token *first = is_left ? inner[0] : outer, *second = is_left ? outer : inner[1];
  return HD_INVALID(err, second->pos,
                    "comparisons do not chain; write a %s b && b %s c, or put one in brackets to "
                    "compare its 0 or 1",
                    first->text, second->text);
}
