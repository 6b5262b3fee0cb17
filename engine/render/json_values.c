#include "engine/render/json_values.h"

#include <math.h>

#include "engine/render/words.h"

static void release(void *value) { json_decref(value); }

hd_json hd_json_pack(hd_arena *arena, const char *format, ...) {
  va_list args;
  va_start(args, format);
  json_t *root = json_vpack_ex(NULL, 0, format, args);
  va_end(args);
  if (!root) hd_arena_exhausted(arena);
  hd_arena_defer(arena, release, root);
  return (hd_json){root, arena};
}

hd_json hd_json_root(hd_arena *arena) { return hd_json_pack(arena, "{}"); }

// The parent takes `value` even if this fails, which it does for the NULL of a failed allocation.
static hd_json add(hd_json parent, const char *key, json_t *value) {
  if (key ? json_object_set_new(parent.value, key, value)
          : json_array_append_new(parent.value, value))
    hd_arena_exhausted(parent.arena);
  return (hd_json){value, parent.arena};
}

void hd_json_append(hd_json list, hd_json item) { add(list, NULL, json_incref(item.value)); }
hd_json hd_json_object(hd_json parent, const char *key) { return add(parent, key, json_object()); }
hd_json hd_json_list(hd_json parent, const char *key) { return add(parent, key, json_array()); }

void hd_json_string(hd_json parent, const char *key, const char *text) {
  json_t *value = json_string(text);
  if (!value) {
    char *plain = hd_strdup(parent.arena, text);
    for (char *c = plain; *c; c++)
      if ((unsigned char)*c >= 0x80) *c = '?';
    value = json_string(plain);
  }
  add(parent, key, value);
}

void hd_json_bool(hd_json parent, const char *key, bool value) {
  add(parent, key, json_boolean(value));
}

void hd_json_integer(hd_json parent, const char *key, uint64_t value) {
  add(parent, key, value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value));
}

void hd_json_nonzero(hd_json parent, const char *key, uint32_t value) {
  add(parent, key, value ? json_integer(value) : json_null());
}

void hd_json_real(hd_json parent, const char *key, double value) {
  add(parent, key, json_real(fmin(value, 1e300)));
}

void hd_json_count(hd_json parent, const char *key, double value) {
  if (value < 0x1p53)
    hd_json_integer(parent, key, (uint64_t)value);
  else
    hd_json_real(parent, key, value);
}

void hd_json_time(hd_json parent, const char *key, double ns) {
  hd_json_real(parent, key, round(ns) / 1000);
}

void hd_json_place(hd_json parent, const char *key, uint32_t place) {
  if (place < HD_HOST)
    hd_json_integer(parent, key, place);
  else
    hd_json_string(parent, key, hd_place_label(place, parent.arena));
}

void hd_json_ids(hd_json parent, const char *key, const hd_ids *ids) {
  hd_json list = hd_json_list(parent, key);
  for (uint32_t i = 0; i < ids->count; i++) hd_json_integer(list, NULL, ids->items[i]);
}

hd_json hd_json_get(hd_json object, const char *key) {
  return (hd_json){json_object_get(object.value, key), object.arena};
}

hd_json hd_json_at(hd_json list, uint32_t index) {
  return (hd_json){json_array_get(list.value, index), list.arena};
}

// An event of a trace fits at the first try, and so is dumped only once.
const char *hd_json_text(hd_json root, size_t flags) {
  for (size_t room = 512, length;; room = length) {
    char *text = HD_NEW_ARRAY(root.arena, char, room + 2);
    length = json_dumpb(root.value, text, room, flags | JSON_REAL_PRECISION(15));
    if (!length) hd_arena_exhausted(root.arena);
    if (length > room) continue;
    text[length] = '\n';
    return text;
  }
}
