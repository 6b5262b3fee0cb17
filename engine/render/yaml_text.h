// Writes Jansson's objects, lists, strings and numbers as YAML, with libyaml's emitter.
#ifndef HD_RENDER_YAML_TEXT_H
#define HD_RENDER_YAML_TEXT_H

#include "engine/render/json_values.h"

// What is `flow_depth` levels below the root goes on one line. `quoted_keys`, which ends in NULL,
// names the strings that a reader might otherwise take for a number, a boolean or null.
const char *hd_yaml_text(hd_json root, int flow_depth, const char *const *quoted_keys);

#endif
