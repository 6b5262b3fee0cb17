#include "tools/bench/programs_rewrites.h"

#include <string.h>

#include "engine/api/boundary.h"
#include "engine/driver/profile.h"

uint32_t bench_rewrite(const char *name) {
  for (uint32_t bit = 0; bit < HD_REWRITE_COUNT; bit++)
    if (strcmp(name, hd_rewrite_name(bit)) == 0) return 1U << bit;
  return 0;
}

// It has no times, so the estimates stand.
static const hd_profile *profile_for(const hd_compilation *c, hd_rewrites rewrites,
                                     hd_arena *arena) {
  const hd_task_key *keys =
      hd_find_task_keys(c->declared, hd_hash_modules(c->declared, &c->info, arena), arena);
  hd_replay_choice choice = {
      .key = hd_replay_key(c->declared, keys, &c->machine, c->capture, arena),
      .rewrites = rewrites};
  const hd_device *first = &c->machine.devices[0];
  hd_profile *profile = HD_NEW(arena, hd_profile);
  hd_profile_put_replay(
      hd_profile_kind(profile, first->name, first->sm_count, c->machine.backend.name, arena),
      choice, arena);
  return profile;
}

heddle_status bench_compile_with(const heddle_graph *graph, const heddle_machine *machine,
                                 const heddle_options *options, const heddle_plan *usual,
                                 uint32_t on, uint32_t off, heddle_plan **out, heddle_error **err) {
  HD_BEGIN(call, err);
  hd_rewrites wanted = (usual->compilation.rewrites | on) & ~off;
  const hd_profile *profile = profile_for(&usual->compilation, wanted, call.scratch);
  HD_TRY(hd_compile(graph, &machine->machine, options, profile, out, err));
  if ((*out)->compilation.rewrites == wanted) return HEDDLE_OK;
  heddle_plan_destroy(*out);
  *out = NULL;
  return hd_misuse(err, __func__, "the profile's rewrites were not applied");
}
