// How long tasks took on kinds of device, and the keys that tell which task a time is of.
#ifndef HD_IR_PROFILE_H
#define HD_IR_PROFILE_H

#include "engine/base/table.h"
#include "engine/ir/machine.h"
#include "engine/ir/program.h"
#include "engine/ir/rewrites.h"

// Keys are saved in profiles, so what goes into them must not change within a version of the file.
// None depends on a name, a path, a line or the order of a mapping's keys.
//
// A family is the tasks that differ only in their by-value arguments and in where their views
// start.
typedef struct {
  uint64_t family;  // Of the code, the launch size and the views' sizes. 0 if it is not timed.
  uint64_t exact;   // Of those and the by-value arguments.
  uint64_t group;   // Of those and the by-value arguments on which the whole family agrees.
  const uint64_t *values;  // The bits of the by-value arguments: as many for the whole family.
  uint32_t value_count;
} hd_task_key;

// By task. Kernels, maps and library calls are timed, unless they have a `cost`. `code_hashes` has
// a hash of each module's source.
const hd_task_key *hd_find_task_keys(const hd_program *program, const uint64_t *code_hashes,
                                     hd_arena *arena);

// The key of a whole replay: its tasks with their views and loops, its devices and its kind of
// capture.
uint64_t hd_replay_key(const hd_program *program, const hd_task_key *keys,
                       const hd_machine *machine, heddle_capture capture, hd_arena *arena);

// The rewrites under which a replay was fastest.
typedef struct {
  uint64_t key;
  hd_rewrites rewrites;
  double ns;
} hd_replay_choice;

typedef struct {
  uint64_t key;      // An exact one, or a group's for the members that have none of their own.
  const char *node;  // For people.
  double ns;
} hd_timing;

// The times for one kind of device: a name and a number of SMs.
typedef struct {
  const char *name;
  uint32_t sm_count;
  const char *backend;  // What ran the tasks.
  HD_VEC(hd_timing) timings;
  hd_table ids;                      // From a key to its timing.
  HD_VEC(hd_replay_choice) replays;  // On machines whose first device is of this kind.
} hd_kind_profile;

// All zeros is an empty one.
typedef HD_VEC(hd_kind_profile *) hd_profile;

// Adds the kind if it is new.
hd_kind_profile *hd_profile_kind(hd_profile *profile, const char *name, uint32_t sm_count,
                                 const char *backend, hd_arena *arena);
// Replaces any timing with the same key.
void hd_profile_put(hd_kind_profile *kind, hd_timing timing, hd_arena *arena);
void hd_profile_put_replay(hd_kind_profile *kind, hd_replay_choice choice, hd_arena *arena);

// What holds for a device, or NULL. A GPU's times also serve a cpu device that is planned as it.
const hd_kind_profile *hd_profile_find(const hd_profile *profile, const hd_machine *machine,
                                       uint32_t device);
// The choice for a key from hd_replay_key, or NULL.
hd_replay_choice *hd_profile_replay(const hd_kind_profile *kind, uint64_t key);
// The task's own time in ns, else its group's, else 0.
double hd_profile_time(const hd_kind_profile *kind, const hd_task_key *key);

// What a file's `backend` may be. The first is the default, and its times serve simulated devices
// too.
extern const char *const HD_PROFILE_BACKENDS[];

#endif
