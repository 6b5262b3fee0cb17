// A profile, in the form that the loader reads back exactly.
#include <inttypes.h>

#include "engine/base/units.h"
#include "engine/render/quote.h"
#include "engine/render/render.h"

static void write_replay(const hd_replay_choice *choice, hd_text *text) {
  const char *separator = "";
  hd_text_printf(text, "      - {key: \"%016" PRIx64 "\", rewrites: [", choice->key);
  for (uint32_t bit = 0; bit < HD_REWRITE_COUNT; bit++) {
    if (!(choice->rewrites >> bit & 1)) continue;
    hd_text_printf(text, "%s%s", separator, hd_rewrite_name(bit));
    separator = ", ";
  }
  hd_text_printf(text, "], time: %s}\n", hd_spell_duration(choice->ns, text->arena));
}

static void write_kind(const hd_kind_profile *kind, hd_text *text) {
  hd_text_printf(text, "  - name: %s\n    sm_count: %u\n    backend: %s\n    tasks:%s\n",
                 hd_quote(kind->name, text->arena), kind->sm_count, kind->backend,
                 kind->timings.count ? "" : " []");
  for (uint32_t i = 0; i < kind->timings.count; i++) {
    const hd_timing *timing = &kind->timings.items[i];
    hd_text_printf(text, "      - {key: \"%016" PRIx64 "\", node: %s, time: %s}\n", timing->key,
                   hd_quote(timing->node ? timing->node : "", text->arena),
                   hd_spell_duration(timing->ns, text->arena));
  }
  if (kind->replays.count) hd_text_printf(text, "    replays:\n");
  for (uint32_t i = 0; i < kind->replays.count; i++) write_replay(&kind->replays.items[i], text);
}

const char *hd_render_profile(const hd_profile *profile, hd_arena *arena) {
  hd_text text = hd_text_new(arena);
  hd_text_printf(&text, "heddle_profile: 1\ndevices:%s\n", profile->count ? "" : " []");
  for (uint32_t i = 0; i < profile->count; i++) write_kind(profile->items[i], &text);
  return text.chars;
}
