// Reading the parts of a YAML tree, with an error where one has the wrong form.
// `what` names the part for the user: "'args'", "a buffer".
#ifndef HD_LOAD_FIELDS_H
#define HD_LOAD_FIELDS_H

#include "engine/load/yaml.h"

// The value of a key, or NULL.
const hd_yaml *hd_field(const hd_yaml *mapping, const char *key);
// The key itself, or NULL.
const hd_yaml *hd_field_key(const hd_yaml *mapping, const char *key);

hd_status hd_field_require(const hd_yaml *mapping, const char *key, const char *what,
                           const hd_yaml **out, hd_error *err);

// Fails unless it is a mapping whose keys are all in `known`, which ends in NULL.
hd_status hd_fields_check(const hd_yaml *mapping, const char *what, const char *const *known,
                          hd_error *err);

// Fails unless the root of a file is a mapping with `key: 1`. Call it before hd_fields_check, so
// that a later version is not reported as an unknown key.
hd_status hd_check_version(const hd_yaml *root, const char *key, const char *what, hd_error *err);

// A blank value, or what a library writes for one: `null` or `~`.
bool hd_is_nothing(const hd_yaml *node);

// Fails unless the node is of `kind` and is not blank.
hd_status hd_expect(const hd_yaml *node, hd_yaml_kind kind, const char *what, hd_error *err);

// The value of a key, which must be of `kind`. One that is missing or nothing gives an empty node.
hd_status hd_field_as(const hd_yaml *mapping, const char *key, hd_yaml_kind kind, hd_arena *arena,
                      const hd_yaml **out, hd_error *err);

// A copy of the key's text in `arena`, or NULL where the key is missing.
hd_status hd_field_text(const hd_yaml *mapping, const char *key, hd_arena *arena, const char **out,
                        hd_error *err);

// The index of the key's text in `words`, which ends in NULL. A missing key leaves *out as it is.
hd_status hd_field_choice(const hd_yaml *mapping, const char *key, const char *const *words,
                          hd_arena *arena, uint32_t *out, hd_error *err);

// A list's items, or the node alone, or none for NULL.
hd_yamls hd_one_or_many(const hd_yaml *node, hd_arena *arena);

#endif
