// The parser's steps from token to token.
#include "engine/load/fields.h"
#include "engine/load/parser.h"

hd_status hd_parser_start(hd_parser *p, const hd_yaml *text, const char *what) {
  HD_TRY(hd_expect(text, HD_YAML_TEXT, what, p->err));
  p->depth = 0;
  return hd_tokenize(text, 0, p->scratch, &p->token, p->err);
}

// For a token that is not the end, and belongs to another language.
static const char *advice_for(const hd_token *token) {
  const char *text = token->text;
  if (hd_equal(text, "**")) return "; write pow(a, b)";
  if (hd_equal(text, "//")) return "; '/' on integers truncates, and a comment starts with '#'";
  if (hd_equal(text, "and") || hd_equal(text, "or")) return "; the operators are C's: && and ||";
  return hd_equal(text, ".") ? hd_scope_float_hint(token[1].text) : "";
}

hd_status hd_parser_unexpected(hd_parser *p, const char *wanted) {
  const hd_token *token = p->token;
  if (token->kind == HD_TOKEN_END)
    return HD_INVALID(p->err, token->pos, "expected %s, but the text ends", wanted);
  return HD_INVALID(p->err, token->pos, "expected %s, not '%s'%s", wanted, token->text,
                    advice_for(token));
}

hd_status hd_parser_finish(hd_parser *p) {
  return p->token->kind == HD_TOKEN_END ? HEDDLE_OK : hd_parser_unexpected(p, "nothing more");
}

bool hd_parser_accept(hd_parser *p, const char *text) {
  if (!hd_parser_is_at(p, text)) return false;
  p->token++;
  return true;
}

hd_status hd_parser_expect(hd_parser *p, const char *text) {
  if (hd_parser_accept(p, text)) return HEDDLE_OK;
  return hd_parser_unexpected(p, hd_format(p->scratch, "'%s'", text));
}

hd_status hd_parser_name(hd_parser *p, const char *wanted, const hd_token **out) {
  *out = p->token;
  if (p->token->kind != HD_TOKEN_NAME) return hd_parser_unexpected(p, wanted);
  p->token++;
  return HEDDLE_OK;
}

void hd_suggest_our_type(hd_nearest *nearest) {
  static const char *const ALIASES[][2] = {
      {"float", "f32"},     {"float32", "f32"},    {"double", "f64"},    {"float64", "f64"},
      {"int", "i32"},       {"int32", "i32"},      {"int64", "i64"},     {"unsigned", "u32"},
      {"uint8", "u8"},      {"uint32", "u32"},     {"size_t", "u64"},    {"char", "i8"},
      {"half", "f16"},      {"float16", "f16"},    {"bfloat16", "bf16"}, {"complex", "c64"},
      {"complex64", "c64"}, {"complex128", "c128"}};
  for (size_t i = 0; i < HD_COUNT(ALIASES); i++)
    if (hd_equal(nearest->typo, ALIASES[i][0])) nearest->best = ALIASES[i][1];
}

hd_status hd_parser_type(hd_parser *p, hd_type *out) {
  const hd_token *name;
  HD_TRY(hd_parser_name(p, "a type such as f32", &name));
  if (hd_type_find(name->text, out)) return HEDDLE_OK;
  hd_nearest nearest = {.typo = name->text};
  for (int type = 0; type < HD_TYPE_COUNT; type++)
    hd_nearest_offer(&nearest, hd_type_name((hd_type)type));
  hd_suggest_our_type(&nearest);
  return HD_INVALID(p->err, name->pos, "unknown type '%s'%s", name->text,
                    hd_nearest_hint(&nearest));
}
