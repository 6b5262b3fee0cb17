// A profile, in the form that the loader reads back exactly.
#include <inttypes.h>

#include "engine/base/units.h"
#include "engine/render/json_values.h"
#include "engine/render/render.h"

static void add_timing(hd_json item, const hd_timing *timing) {
  hd_json_string(item, "key", hd_format(item.arena, "%016" PRIx64, timing->key));
  hd_json_string(item, "node", timing->node ? timing->node : "");
  hd_json_string(item, "time", hd_spell_duration(timing->ns, item.arena));
}

static void add_replay(hd_json item, const hd_replay_choice *choice) {
  hd_json_string(item, "key", hd_format(item.arena, "%016" PRIx64, choice->key));
  hd_json rewrites = hd_json_list(item, "rewrites");
  for (uint32_t bit = 0; bit < HD_REWRITE_COUNT; bit++)
    if (choice->rewrites >> bit & 1) hd_json_string(rewrites, NULL, hd_rewrite_name(bit));
  hd_json_string(item, "time", hd_spell_duration(choice->ns, item.arena));
}

static void add_kind(hd_json item, const hd_kind_profile *kind) {
  hd_json_string(item, "name", kind->name);
  hd_json_integer(item, "sm_count", kind->sm_count);
  hd_json_string(item, "backend", kind->backend);
  hd_json tasks = hd_json_list(item, "tasks");
  for (uint32_t i = 0; i < kind->timings.count; i++)
    add_timing(hd_json_object(tasks, NULL), &kind->timings.items[i]);
  if (!kind->replays.count) return;
  hd_json replays = hd_json_list(item, "replays");
  for (uint32_t i = 0; i < kind->replays.count; i++)
    add_replay(hd_json_object(replays, NULL), &kind->replays.items[i]);
}

const char *hd_render_profile(const hd_profile *profile, hd_arena *arena) {
  hd_json root = hd_json_pack(arena, "{si}", "heddle_profile", 1);
  hd_json kinds = hd_json_list(root, "devices");
  for (uint32_t i = 0; i < profile->count; i++)
    add_kind(hd_json_object(kinds, NULL), profile->items[i]);
  return hd_yaml_text(root, 4, (const char *[]){"name", "key", "node", NULL});
}
