// Cuts the text of a YAML value into tokens, each with its position in the file.
#ifndef HD_LOAD_LEXER_H
#define HD_LOAD_LEXER_H

#include "engine/ir/expr.h"
#include "engine/load/yaml.h"

typedef enum { HD_TOKEN_END, HD_TOKEN_NAME, HD_TOKEN_NUMBER, HD_TOKEN_SIGN } hd_token_kind;

typedef struct {
  hd_token_kind kind;
  const char *text;
  hd_pos pos;
  hd_number number;
  // A number that C gives a type of its own: 0.5f, 0x80000000, 2^63 and up.
  bool is_typed;
  hd_type type;
} hd_token;

// Reads from byte `offset` of the text. The last token is HD_TOKEN_END.
hd_status hd_tokenize(const hd_yaml *text, size_t offset, hd_arena *arena, const hd_token **out,
                      hd_error *err);

#endif
