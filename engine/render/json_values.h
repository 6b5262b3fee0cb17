// Builds JSON with Jansson. Running out of memory leaves through the arena, as an allocation does.
#ifndef HD_RENDER_JSON_VALUES_H
#define HD_RENDER_JSON_VALUES_H

#include <jansson.h>
#include "engine/ir/program.h"
#include "engine/ir/slices.h"
#include "engine/render/summary.h"

// An object or a list.
typedef struct {
  json_t *value;
  hd_arena *arena;
} hd_json;

// An empty object, which lasts as long as the arena.
hd_json hd_json_root(hd_arena *arena);
// The same for what json_pack makes. Its strings must be UTF-8.
hd_json hd_json_pack(hd_arena *arena, const char *format, ...);
void hd_json_append(hd_json list, hd_json item);

// Each of these adds a value to an object, under `key`; or to the end of a list, for a NULL key.
hd_json hd_json_object(hd_json parent, const char *key);
hd_json hd_json_list(hd_json parent, const char *key);
// Paths and names from compiled files need not be UTF-8. Such text has a '?' for each byte that is
// not ASCII.
void hd_json_string(hd_json parent, const char *key, const char *text);
void hd_json_bool(hd_json parent, const char *key, bool value);
void hd_json_integer(hd_json parent, const char *key, uint64_t value);
// null for 0, as for a line that is not known.
void hd_json_nonzero(hd_json parent, const char *key, uint32_t value);
// JSON has no infinity, which loops inside loops can reach, so this stops at 1e300.
void hd_json_real(hd_json parent, const char *key, double value);
// A whole number of any size: an integer where the double is exact, and else a real.
void hd_json_count(hd_json parent, const char *key, double value);
// A time, in microseconds to three places.
void hd_json_time(hd_json parent, const char *key, double ns);
// A device's number, "host" or "managed".
void hd_json_place(hd_json parent, const char *key, uint32_t place);
void hd_json_ids(hd_json parent, const char *key, const hd_ids *ids);

// What was added earlier.
hd_json hd_json_get(hd_json object, const char *key);
hd_json hd_json_at(hd_json list, uint32_t index);

// With a final newline. `flags` are Jansson's.
const char *hd_json_text(hd_json root, size_t flags);

// The part of a plan's JSON that its page has too.

// All but the lists that grow with the graph.
hd_json hd_json_overview(const hd_summary *summary, hd_arena *arena);

// What the page of a plan draws.

// JSON that only page/model.js reads, so it may change with any release. `measured` may be NULL.
const char *hd_page_data(const hd_summary *summary, const hd_measured *measured, hd_arena *arena);

// Writes Jansson's objects, lists, strings and numbers as YAML, with libyaml's emitter.

// What is `flow_depth` levels below the root goes on one line. `quoted_keys`, which ends in NULL,
// names the strings that a reader might otherwise take for a number, a boolean or null.
const char *hd_yaml_text(hd_json root, int flow_depth, const char *const *quoted_keys);

#endif
