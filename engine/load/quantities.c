#include "engine/load/quantities.h"

#include <stdlib.h>

#include "engine/base/text.h"
#include "engine/base/units.h"

static const char *text_of(const hd_yaml *node) {
  return node->kind == HD_YAML_TEXT ? node->text : "";
}

static hd_status refuse(const hd_yaml *node, const char *key, const char *form, hd_error *err) {
  return HD_INVALID(err, node->pos, "'%s' must be %s", key, form);
}

hd_status hd_read_whole(const hd_yaml *node, const char *key, uint32_t least, uint32_t most,
                        uint32_t *out, hd_error *err) {
  const char *text = text_of(node);
  char *end;
  uint64_t value = strtoull(text, &end, 10);
  if (!hd_is_digit(*text) || *end || (*text == '0' && text[1]) || value < least || value > most)
    return HD_INVALID(err, node->pos, "'%s' takes a whole number from %u to %u", key, least, most);
  *out = (uint32_t)value;
  return HEDDLE_OK;
}

hd_status hd_field_whole(const hd_yaml *mapping, const char *key, uint32_t least, uint32_t most,
                         uint32_t *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  return node ? hd_read_whole(node, key, least, most, out, err) : HEDDLE_OK;
}

// The bound keeps a plan's sums of times finite.
hd_status hd_read_duration(const hd_yaml *node, const char *key, double *ns, hd_error *err) {
  if (!hd_parse_duration(text_of(node), ns))
    return refuse(node, key, "a time with its unit, such as 40us or 1.5ms", err);
  return *ns <= 1e18 ? HEDDLE_OK : refuse(node, key, "at most 1e9s", err);
}

hd_status hd_field_duration(const hd_yaml *mapping, const char *key, double *ns, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  return node ? hd_read_duration(node, key, ns, err) : HEDDLE_OK;
}

hd_status hd_field_ratio(const hd_yaml *mapping, const char *key, double *out, hd_error *err) {
  const hd_yaml *node = hd_field(mapping, key);
  if (!node || (hd_parse_number(text_of(node), out) && *out >= 1e-6 && *out <= 1e6))
    return HEDDLE_OK;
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
