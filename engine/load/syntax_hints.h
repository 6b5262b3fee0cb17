// The mistakes of people who type or paste a file. A parser reports each as something else, often
// on another line, so these name the cause once it has failed.
#ifndef HD_LOAD_SYNTAX_HINTS_H
#define HD_LOAD_SYNTAX_HINTS_H

#include "engine/base/file.h"

// For a line that YAML cannot parse: an error where it has a mistake, else HEDDLE_OK.
hd_status hd_hint_check_line(const char *line, uint32_t line_number, hd_error *err);

// For a file that YAML cannot parse beyond `end`: an error where it is JSON with a comment of C's
// before that, else HEDDLE_OK.
hd_status hd_hint_check_json(const char *source, const char *end, hd_error *err);

// Returns `status`. For HEDDLE_INVALID, adds to the message a character on the error's line that
// only looks like ASCII, such as a curly quote.
hd_status hd_hint_note(hd_status status, hd_bytes source, hd_error *err);

#endif
