// The mistakes of people who type or paste a file. A parser reports each as something else, often
// on another line, so these name the cause once it has failed.
#ifndef HD_LOAD_SYNTAX_HINTS_H
#define HD_LOAD_SYNTAX_HINTS_H

#include "engine/base/file.h"
#include "engine/load/lexer.h"
#include "engine/load/yaml.h"

// For a line that YAML cannot parse: an error where it has a mistake, else HEDDLE_OK.
hd_status hd_hint_check_line(const char *line, uint32_t line_number, hd_error *err);

// For a file that YAML cannot parse beyond `end`: an error where it is JSON with a comment of C's
// before that, else HEDDLE_OK.
hd_status hd_hint_check_json(const char *source, const char *end, hd_error *err);

// Returns `status`. For HEDDLE_INVALID, adds to the message a character on the error's line that
// only looks like ASCII, such as a curly quote.
hd_status hd_hint_note(hd_status status, hd_bytes source, hd_error *err);

// YAML mangles some expressions, at times without complaint. Each function here returns an error
// that shows the quoted form, or HEDDLE_OK where it finds no mistake. "In flow" is inside {} or [].

// For a node with a tag, as in `if: ! done`. Always an error.
hd_status hd_hint_tag(const hd_yaml *node, bool in_flow, hd_arena *arena, hd_error *err);

// `[cdiv(n, 32), 4]`, where the comma has ended the text.
hd_status hd_hint_check_flow_text(const hd_yaml *text, hd_arena *arena, hd_error *err);

// `- y = a ? b : c`, which has become a key and a value.
hd_status hd_hint_check_key(const hd_yaml *key, bool in_flow, hd_arena *arena, hd_error *err);

// For a line that does not parse: `{from: u[0]}`, `map: y = a ? b : c`.
hd_status hd_hint_check_quoting(const char *line, uint32_t line_number, bool starts_in_flow,
                                hd_arena *arena, hd_error *err);

// Operators that C accepts, but that mean something else there than in mathematics.

// Refuses a `^` that reads as a power. Its left operand starts at `first`.
hd_status hd_check_caret(const hd_token *first, const hd_token *caret, hd_error *err);

// Refuses a comparison of a comparison, such as 1 < x < 3. `inner` has the operator of each
// operand, or NULL for one that has none or is in brackets.
hd_status hd_check_chain(const hd_token *outer, const hd_token *const inner[2], hd_error *err);

#endif
