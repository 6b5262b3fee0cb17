#include "engine/ir/profile.h"

#include "engine/base/text.h"

const char *const HD_PROFILE_BACKENDS[] = {"cuda", "cpu", NULL};

static hd_kind_profile *find(const hd_profile *profile, const char *name, uint32_t sm_count,
                             const char *backend) {
  for (uint32_t i = 0; i < profile->count; i++) {
    hd_kind_profile *kind = profile->items[i];
    if (hd_equal(kind->name, name) && kind->sm_count == sm_count &&
        hd_equal(kind->backend, backend))
      return kind;
  }
  return NULL;
}

hd_kind_profile *hd_profile_kind(hd_profile *profile, const char *name, uint32_t sm_count,
                                 const char *backend, hd_arena *arena) {
  hd_kind_profile *kind = find(profile, name, sm_count, backend);
  if (kind) return kind;
  kind = HD_NEW(arena, hd_kind_profile);
  *kind = (hd_kind_profile){
      .name = hd_strdup(arena, name), .sm_count = sm_count, .backend = hd_strdup(arena, backend)};
  HD_PUSH(arena, *profile, kind);
  return kind;
}

void hd_profile_put(hd_kind_profile *kind, hd_timing timing, hd_arena *arena) {
  uint32_t *id = hd_table_slot(&kind->ids, &timing.key, sizeof timing.key, arena);
  if (*id != HD_NONE) {
    kind->timings.items[*id] = timing;
    return;
  }
  *id = kind->timings.count;
  HD_PUSH(arena, kind->timings, timing);
}

hd_replay_choice *hd_profile_replay(const hd_kind_profile *kind, uint64_t key) {
  for (uint32_t i = 0; i < kind->replays.count; i++)
    if (kind->replays.items[i].key == key) return &kind->replays.items[i];
  return NULL;
}

void hd_profile_put_replay(hd_kind_profile *kind, hd_replay_choice choice, hd_arena *arena) {
  hd_replay_choice *old = hd_profile_replay(kind, choice.key);
  if (old)
    *old = choice;
  else
    HD_PUSH(arena, kind->replays, choice);
}

const hd_kind_profile *hd_profile_find(const hd_profile *profile, const hd_machine *machine,
                                       uint32_t device) {
  const hd_device *own = &machine->devices[device];
  const hd_kind_profile *kind = find(profile, own->name, own->sm_count, HD_PROFILE_BACKENDS[0]);
  return kind ? kind : find(profile, own->name, own->sm_count, machine->backend.name);
}

double hd_profile_time(const hd_kind_profile *kind, const hd_task_key *key) {
  uint32_t id = hd_table_get(&kind->ids, &key->exact, sizeof key->exact);
  if (id == HD_NONE) id = hd_table_get(&kind->ids, &key->group, sizeof key->group);
  return id == HD_NONE ? 0 : kind->timings.items[id].ns;
}
