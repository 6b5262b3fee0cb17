// What libyaml could not parse, in a user's words.
#ifndef HD_LOAD_YAML_ERRORS_H
#define HD_LOAD_YAML_ERRORS_H

#include <yaml.h>

#include "engine/base/file.h"

// Always an error. `flow_line` is where the outermost open { or [ is, or 0.
hd_status hd_yaml_explain(const yaml_parser_t *parser, hd_bytes source, uint32_t flow_line,
                          hd_arena *arena, hd_error *err);

static inline hd_pos hd_mark_pos(yaml_mark_t mark) {
  return (hd_pos){(uint32_t)mark.line + 1, (uint32_t)mark.column + 1, 0};
}

#endif
