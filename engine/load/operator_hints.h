// Operators that C accepts, but that mean something else there than in mathematics.
#ifndef HD_LOAD_OPERATOR_HINTS_H
#define HD_LOAD_OPERATOR_HINTS_H

#include "engine/load/lexer.h"

// Refuses a `^` that reads as a power. Its left operand starts at `first`.
hd_status hd_check_caret(const hd_token *first, const hd_token *caret, hd_error *err);

// Refuses a comparison of a comparison, such as 1 < x < 3. `inner` has the operator of each
// operand, or NULL for one that has none or is in brackets.
hd_status hd_check_chain(const hd_token *outer, const hd_token *const inner[2], hd_error *err);

#endif
