// The expression grammar, and the means to read the phrases that hold expressions.
#ifndef HD_LOAD_PARSER_H
#define HD_LOAD_PARSER_H

#include "engine/base/text.h"
#include "engine/ir/expr.h"
#include "engine/load/lexer.h"
#include "engine/load/scope.h"

typedef struct {
  hd_scope scope;
  hd_arena *arena;    // For what is read.
  hd_arena *scratch;  // For tokens and for the scope.
  hd_error *err;
  const hd_token *token;  // The next one.
  uint32_t allowed;       // Of HD_USES_RUN_TIME, what the current expression may hold.
  uint32_t depth;
  hd_exprs sizes;  // The subscripts so far, for hd_mark_sizes.
} hd_parser;

// As `allowed`: nothing of HD_USES_RUN_TIME, so the expression can be worked out at plan time.
enum { HD_CONSTANT = 0 };

// ---- Whole YAML values. `what` names one for the user, as in "'threads'".

hd_status hd_parse_expr(hd_parser *p, const hd_yaml *text, const char *what, uint32_t allowed,
                        const hd_expr **out);
hd_status hd_parse_view(hd_parser *p, const hd_yaml *text, const char *what, const hd_expr **out);
// A view that is to be written.
hd_status hd_parse_target(hd_parser *p, const hd_yaml *text, const char *what, const hd_expr **out);
// The value of an optional key; NULL where it is missing.
hd_status hd_parse_field(hd_parser *p, const hd_yaml *mapping, const char *key, uint32_t allowed,
                         const hd_expr **out);
// One constant, or a list of them.
hd_status hd_parse_constants(hd_parser *p, const hd_yaml *node, const char *what, hd_exprs *out);

// ---- Token by token, from hd_parser_start to hd_parser_finish.

hd_status hd_parser_start(hd_parser *p, const hd_yaml *text, const char *what);
hd_status hd_parser_finish(hd_parser *p);

static inline bool hd_parser_is_at(const hd_parser *p, const char *text) {
  return hd_equal(p->token->text, text);
}
// Takes the next token if it reads `text`.
bool hd_parser_accept(hd_parser *p, const char *text);
hd_status hd_parser_expect(hd_parser *p, const char *text);
// "expected `wanted`, not ...", at the next token.
hd_status hd_parser_unexpected(hd_parser *p, const char *wanted);

hd_status hd_parser_name(hd_parser *p, const char *wanted, const hd_token **out);
hd_status hd_parser_type(hd_parser *p, hd_type *out);
hd_status hd_parser_expr(hd_parser *p, uint32_t allowed, const hd_expr **out);
hd_status hd_parser_view(hd_parser *p, const hd_expr **out);
hd_status hd_parser_target(hd_parser *p, const hd_expr **out);
// Expressions with commas between, and then the token `close`.
hd_status hd_parser_list(hd_parser *p, uint32_t allowed, const char *close, hd_exprs *out);

// Where the typo is C's or NumPy's name for a type, suggests ours.
void hd_suggest_our_type(hd_nearest *nearest);

#endif
