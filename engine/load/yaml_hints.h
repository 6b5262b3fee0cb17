// YAML mangles some expressions, at times without complaint. Each function here returns an error
// that shows the quoted form, or HEDDLE_OK where it finds no mistake. "In flow" is inside {} or [].
#ifndef HD_LOAD_YAML_HINTS_H
#define HD_LOAD_YAML_HINTS_H

#include "engine/load/yaml.h"

// For a node with a tag, as in `if: ! done`. Always an error.
hd_status hd_hint_tag(const hd_yaml *node, bool in_flow, hd_arena *arena, hd_error *err);

// `[cdiv(n, 32), 4]`, where the comma has ended the text.
hd_status hd_hint_check_flow_text(const hd_yaml *text, hd_arena *arena, hd_error *err);

// `- y = a ? b : c`, which has become a key and a value.
hd_status hd_hint_check_key(const hd_yaml *key, bool in_flow, hd_arena *arena, hd_error *err);

// For a line that does not parse: `{from: u[0]}`, `map: y = a ? b : c`.
hd_status hd_hint_check_quoting(const char *line, uint32_t line_number, bool starts_in_flow,
                                hd_arena *arena, hd_error *err);

#endif
