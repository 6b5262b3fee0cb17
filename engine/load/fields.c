#include "engine/load/fields.h"

#include "engine/base/text.h"
#include "engine/base/units.h"

static uint32_t find(const hd_yaml *mapping, const char *key) {
  for (uint32_t i = 0; i < mapping->keys.count; i++)
    if (hd_equal(mapping->keys.items[i]->text, key)) return i;
  return HD_NONE;
}

const hd_yaml *hd_field(const hd_yaml *mapping, const char *key) {
  uint32_t i = find(mapping, key);
  return i == HD_NONE ? NULL : mapping->items.items[i];
}

const hd_yaml *hd_field_key(const hd_yaml *mapping, const char *key) {
  uint32_t i = find(mapping, key);
  return i == HD_NONE ? NULL : mapping->keys.items[i];
}

hd_status hd_field_require(const hd_yaml *mapping, const char *key, const char *what,
                           const hd_yaml **out, hd_error *err) {
  *out = hd_field(mapping, key);
  return *out ? HEDDLE_OK : HD_INVALID(err, mapping->pos, "%s needs '%s'", what, key);
}

hd_status hd_fields_check(const hd_yaml *mapping, const char *what, const char *const *known,
                          hd_error *err) {
  HD_TRY(hd_expect(mapping, HD_YAML_MAPPING, what, err));
  for (uint32_t i = 0; i < mapping->keys.count; i++) {
    const hd_yaml *key = mapping->keys.items[i];
    if (hd_find_word(known, key->text) != HD_NONE) continue;
    hd_nearest nearest = {.typo = key->text};
    for (const char *const *name = known; *name; name++) hd_nearest_offer(&nearest, *name);
    const char *hint = hd_nearest_hint(&nearest);
    hd_status status = HD_INVALID(err, key->pos, "unknown key '%s' in %s%s", key->text, what, hint);
    for (const char *const *name = known; !*hint && *name; name++)
      status = HD_INVALID(err, key->pos, "%s%s %s", hd_error_message(err),
                          name == known ? "; there are" : ",", *name);
    return status;
  }
  return HEDDLE_OK;
}

hd_status hd_check_version(const hd_yaml *root, const char *key, const char *what, hd_error *err) {
  const hd_yaml *version = root->kind == HD_YAML_MAPPING ? hd_field(root, key) : NULL;
  if (!version) return HD_INVALID(err, root->pos, "%s needs '%s: 1'", what, key);
  HD_TRY(hd_expect(version, HD_YAML_TEXT, "the version", err));
  if (hd_equal(version->text, "1")) return HEDDLE_OK;
  double number;
  bool is_later = hd_parse_number(version->text, &number) && number > 1;
  return HD_INVALID(err, version->pos, "this Heddle reads format version 1, not '%s'%s",
                    version->text, is_later ? "; the file needs a later release" : "");
}

static bool is_blank(const hd_yaml *node) {
  return node->kind == HD_YAML_TEXT && node->style == HD_YAML_PLAIN && !*node->text;
}

bool hd_is_nothing(const hd_yaml *node) {
  return is_blank(node) || (node->kind == HD_YAML_TEXT && node->style == HD_YAML_PLAIN &&
                            (hd_equal(node->text, "null") || hd_equal(node->text, "~")));
}

hd_status hd_expect(const hd_yaml *node, hd_yaml_kind kind, const char *what, hd_error *err) {
  static const char *const KINDS[] = {"a single value", "a list", "a mapping"};
  if (is_blank(node)) return HD_INVALID(err, node->pos, "%s has no value", what);
  if (node->kind == kind) return HEDDLE_OK;
  return HD_INVALID(err, node->pos, "%s must be %s, not %s", what, KINDS[kind], KINDS[node->kind]);
}

hd_status hd_field_as(const hd_yaml *mapping, const char *key, hd_yaml_kind kind, hd_arena *arena,
                      const hd_yaml **out, hd_error *err) {
  *out = hd_field(mapping, key);
  if (*out && !hd_is_nothing(*out))
    return hd_expect(*out, kind, hd_format(arena, "'%s'", key), err);
  hd_yaml *empty = HD_NEW(arena, hd_yaml);
  *empty = (hd_yaml){.kind = kind, .pos = (*out ? *out : mapping)->pos, .text = ""};
  *out = empty;
  return HEDDLE_OK;
}

hd_status hd_field_text(const hd_yaml *mapping, const char *key, hd_arena *arena, const char **out,
                        hd_error *err) {
  const hd_yaml *value = hd_field(mapping, key);
  *out = NULL;
  if (!value) return HEDDLE_OK;
  if (value->kind != HD_YAML_TEXT || is_blank(value))
    return hd_expect(value, HD_YAML_TEXT, hd_format(arena, "'%s'", key), err);
  *out = hd_strdup(arena, value->text);
  return HEDDLE_OK;
}

hd_status hd_field_choice(const hd_yaml *mapping, const char *key, const char *const *words,
                          hd_arena *arena, uint32_t *out, hd_error *err) {
  const char *text;
  HD_TRY(hd_field_text(mapping, key, arena, &text, err));
  if (text) *out = hd_find_word(words, text);
  if (!text || *out != HD_NONE) return HEDDLE_OK;
  hd_text list = hd_text_new(arena);
  for (uint32_t i = 0; words[i]; i++)
    hd_text_printf(&list, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
  return HD_INVALID(err, hd_field(mapping, key)->pos, "'%s' is %s, not '%s'", key, list.chars,
                    text);
}

hd_yamls hd_one_or_many(const hd_yaml *node, hd_arena *arena) {
  if (node && node->kind == HD_YAML_LIST) return node->items;
  hd_yamls one = {0};
  if (node) HD_PUSH(arena, one, node);
  return one;
}
