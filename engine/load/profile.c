// The file that `heddle tune` writes.
#include <stdlib.h>
#include <string.h>

#include "engine/load/load.h"
#include "engine/load/quantities.h"
#include "engine/load/syntax_hints.h"

static hd_status read_key_and_time(const hd_yaml *node, const char *what, uint64_t *out_key,
                                   double *out_ns, hd_error *err) {
  const hd_yaml *key, *time;
  HD_TRY(hd_field_require(node, "key", what, &key, err));
  HD_TRY(hd_field_require(node, "time", what, &time, err));
  HD_TRY(hd_expect(key, HD_YAML_TEXT, "'key'", err));
  if (strspn(key->text, "0123456789abcdef") != 16 || key->text[16])
    return HD_INVALID(err, key->pos, "'key' must be 16 hexadecimal digits");
  *out_key = strtoull(key->text, NULL, 16);
  HD_TRY(hd_read_duration(time, "time", out_ns, err));
  return *out_ns > 0 ? HEDDLE_OK : HD_INVALID(err, time->pos, "'time' must be above zero");
}

static hd_status read_timing(const hd_yaml *node, hd_arena *arena, hd_kind_profile *kind,
                             hd_error *err) {
  static const char *const KEYS[] = {"key", "node", "time", NULL};
  hd_timing timing = {0};
  HD_TRY(hd_fields_check(node, "a task", KEYS, err));
  HD_TRY(read_key_and_time(node, "a task", &timing.key, &timing.ns, err));
  HD_TRY(hd_field_text(node, "node", arena, &timing.node, err));
  hd_profile_put(kind, timing, arena);
  return HEDDLE_OK;
}

static hd_status read_rewrite(const hd_yaml *word, hd_rewrites *rewrites, hd_error *err) {
  HD_TRY(hd_expect(word, HD_YAML_TEXT, "a rewrite", err));
  uint32_t bit = 0;
  while (bit < HD_REWRITE_COUNT && !hd_equal(word->text, hd_rewrite_name(bit))) bit++;
  if (bit == HD_REWRITE_COUNT)
    return HD_INVALID(err, word->pos, "no rewrite is called '%s'", word->text);
  *rewrites |= 1U << bit;
  return HEDDLE_OK;
}

static hd_status read_replay(const hd_yaml *node, hd_arena *arena, hd_kind_profile *kind,
                             hd_error *err) {
  static const char *const KEYS[] = {"key", "rewrites", "time", NULL};
  const hd_yaml *words;
  hd_replay_choice choice = {0};
  HD_TRY(hd_fields_check(node, "a replay", KEYS, err));
  HD_TRY(read_key_and_time(node, "a replay", &choice.key, &choice.ns, err));
  HD_TRY(hd_field_as(node, "rewrites", HD_YAML_LIST, arena, &words, err));
  for (uint32_t i = 0; i < words->items.count; i++)
    HD_TRY(read_rewrite(words->items.items[i], &choice.rewrites, err));
  hd_profile_put_replay(kind, choice, arena);
  return HEDDLE_OK;
}

static hd_status read_kind(const hd_yaml *node, hd_arena *arena, hd_profile *profile,
                           hd_error *err) {
  static const char *const KEYS[] = {"name", "sm_count", "backend", "tasks", "replays", NULL};
  const hd_yaml *name, *size, *tasks, *replays;
  uint32_t sm_count = 0, backend = 0;
  HD_TRY(hd_fields_check(node, "a device", KEYS, err));
  HD_TRY(hd_field_require(node, "name", "a device", &name, err));
  HD_TRY(hd_expect(name, HD_YAML_TEXT, "'name'", err));
  HD_TRY(hd_field_require(node, "sm_count", "a device", &size, err));
  HD_TRY(hd_read_whole(size, "sm_count", 1, HD_MAX_SM_COUNT, &sm_count, err));
  HD_TRY(hd_field_choice(node, "backend", HD_PROFILE_BACKENDS, arena, &backend, err));
  HD_TRY(hd_field_as(node, "tasks", HD_YAML_LIST, arena, &tasks, err));
  hd_kind_profile *kind =
      hd_profile_kind(profile, name->text, sm_count, HD_PROFILE_BACKENDS[backend], arena);
  for (uint32_t i = 0; i < tasks->items.count; i++)
    HD_TRY(read_timing(tasks->items.items[i], arena, kind, err));
  HD_TRY(hd_field_as(node, "replays", HD_YAML_LIST, arena, &replays, err));
  for (uint32_t i = 0; i < replays->items.count; i++)
    HD_TRY(read_replay(replays->items.items[i], arena, kind, err));
  return HEDDLE_OK;
}

static hd_status read_profile(const hd_yaml *root, hd_arena *arena, hd_profile *out,
                              hd_error *err) {
  static const char *const KEYS[] = {"heddle_profile", "devices", NULL};
  const hd_yaml *devices;
  HD_TRY(hd_check_version(root, "heddle_profile", "a profile", err));
  HD_TRY(hd_fields_check(root, "a profile", KEYS, err));
  HD_TRY(hd_field_as(root, "devices", HD_YAML_LIST, arena, &devices, err));
  for (uint32_t i = 0; i < devices->items.count; i++)
    HD_TRY(read_kind(devices->items.items[i], arena, out, err));
  return HEDDLE_OK;
}

hd_status hd_load_profile(hd_source source, hd_arena *arena, hd_profile *out, hd_error *err) {
  const hd_yaml *root;
  *out = (hd_profile){0};
  hd_status status = hd_yaml_parse(source.text, arena, &root, err);
  if (status == HEDDLE_OK) status = read_profile(root, arena, out, err);
  return hd_hint_note(status, source.text, err);
}
