// A profile, in the form that the loader reads back exactly.
#include <inttypes.h>

#include "engine/base/units.h"
#include "engine/render/render.h"
#include "engine/render/yaml_writer.h"

static void write_timing(hd_yaml_writer *w, const hd_timing *timing, hd_arena *arena) {
  hd_yaml_open_mapping(w, YAML_FLOW_MAPPING_STYLE);
  hd_yaml_quoted(w, "key", hd_format(arena, "%016" PRIx64, timing->key));
  hd_yaml_quoted(w, "node", timing->node ? timing->node : "");
  hd_yaml_plain(w, "time", "%s", hd_spell_duration(timing->ns, arena));
  hd_yaml_close_mapping(w);
}

static void write_replay(hd_yaml_writer *w, const hd_replay_choice *choice, hd_arena *arena) {
  hd_yaml_open_mapping(w, YAML_FLOW_MAPPING_STYLE);
  hd_yaml_quoted(w, "key", hd_format(arena, "%016" PRIx64, choice->key));
  hd_yaml_open_list(w, "rewrites", YAML_FLOW_SEQUENCE_STYLE);
  for (uint32_t bit = 0; bit < HD_REWRITE_COUNT; bit++)
    if (choice->rewrites >> bit & 1) hd_yaml_plain(w, NULL, "%s", hd_rewrite_name(bit));
  hd_yaml_close_list(w);
  hd_yaml_plain(w, "time", "%s", hd_spell_duration(choice->ns, arena));
  hd_yaml_close_mapping(w);
}

static void write_kind(hd_yaml_writer *w, const hd_kind_profile *kind, hd_arena *arena) {
  hd_yaml_open_mapping(w, YAML_BLOCK_MAPPING_STYLE);
  hd_yaml_quoted(w, "name", kind->name);
  hd_yaml_plain(w, "sm_count", "%u", kind->sm_count);
  hd_yaml_plain(w, "backend", "%s", hd_backend_name(kind->backend));
  hd_yaml_open_list(w, "tasks", YAML_BLOCK_SEQUENCE_STYLE);
  for (uint32_t i = 0; i < kind->timings.count; i++)
    write_timing(w, &kind->timings.items[i], arena);
  hd_yaml_close_list(w);
  if (kind->replays.count) {
    hd_yaml_open_list(w, "replays", YAML_BLOCK_SEQUENCE_STYLE);
    for (uint32_t i = 0; i < kind->replays.count; i++)
      write_replay(w, &kind->replays.items[i], arena);
    hd_yaml_close_list(w);
  }
  hd_yaml_close_mapping(w);
}

const char *hd_render_profile(const hd_profile *profile, hd_arena *arena) {
  hd_yaml_writer *w = hd_yaml_start(arena);
  hd_yaml_plain(w, "heddle_profile", "1");
  hd_yaml_open_list(w, "devices", YAML_BLOCK_SEQUENCE_STYLE);
  for (uint32_t i = 0; i < profile->count; i++) write_kind(w, profile->items[i], arena);
  hd_yaml_close_list(w);
  return hd_yaml_finish(w);
}
