#include "engine/load/quantities.h"

#include "engine/base/text.h"
#include "engine/base/units.h"

static const char *text_of(const hd_yaml *node) {
  return node->kind == HD_YAML_TEXT ? node->text : "";
}

static hd_status refuse(const hd_yaml *node, const char *key, const char *form, hd_error *err) {
  return HD_INVALID(err, node->pos, "'%s' must be %s", key, form);
}

hd_status hd_read_whole(const hd_yaml *node, const char *what, uint32_t least, uint32_t most,
                        uint32_t *out, hd_error *err) {
  const char *text = text_of(node), *end = text;
  uint64_t value = 0;
  for (; hd_is_digit(*end) && value <= most; end++) value = 10 * value + (uint64_t)(*end - '0');
  if (end == text || *end || (*text == '0' && text[1]) || value < least || value > most)
    return HD_INVALID(err, node->pos, "'%s' takes a whole number from %u to %u", what, least, most);
  *out = (uint32_t)value;
  return HEDDLE_OK;
}

hd_status hd_field_whole(const hd_yaml *mapping, const char *key, uint32_t least, uint32_t most,
                         uint32_t *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  return node ? hd_read_whole(node, key, least, most, out, err) : HEDDLE_OK;
}

hd_status hd_field_duration(const hd_yaml *mapping, const char *key, double *ns, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  if (!node || (hd_parse_duration(text_of(node), ns) && *ns <= 1e18)) return HEDDLE_OK;
  return refuse(node, key, "a time, such as 2us", err);
}

hd_status hd_field_ratio(const hd_yaml *mapping, const char *key, double *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  if (!node) return HEDDLE_OK;
  const char *end;
  *out = hd_parse_double(text_of(node), &end);
  if (!*end && *out >= 1e-6 && *out <= 1e6) return HEDDLE_OK;
  return refuse(node, key, "a number from 1e-6 to 1e6, such as 0.5", err);
}

hd_status hd_field_bytes(const hd_yaml *mapping, const char *key, uint64_t *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  if (!node || (hd_parse_bytes(text_of(node), out) && *out)) return HEDDLE_OK;
  return refuse(node, key, "a size above zero, such as 80GiB", err);
}

hd_status hd_field_bandwidth(const hd_yaml *mapping, const char *key, double *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  if (!node || (hd_parse_bandwidth(text_of(node), out) && *out >= 1)) return HEDDLE_OK;
  return refuse(node, key, "a rate above zero, such as 48GB/s", err);
}

hd_status hd_check_version(const hd_yaml *root, const char *key, const char *what, hd_error *err) {
  const hd_yaml *version = root->kind == HD_YAML_MAPPING ? hd_field(root, key) : NULL;
  if (!version) return HD_INVALID(err, root->pos, "%s needs '%s: 1'", what, key);
  if (hd_equal(text_of(version), "1")) return HEDDLE_OK;
  return HD_INVALID(err, version->pos, "this Heddle reads version 1 of %s, not '%s'", what,
                    text_of(version));
}
