// How long tasks took on kinds of device, and the keys that tell which task a time is of.
#ifndef HD_IR_PROFILE_H
#define HD_IR_PROFILE_H

#include "engine/base/table.h"
#include "engine/ir/machine.h"
#include "engine/ir/program.h"

// Keys are saved in profiles, so what goes into them must not change within a version of the file.
// None depends on a name, an offset, a path or a line.
typedef struct {
  uint64_t
      family;  // The code, the launch size and the views' sizes. 0 for a task that is not timed.
  uint64_t exact;          // Those and the by-value arguments.
  uint64_t group;          // Those and the by-value arguments on which the whole family agrees.
  const uint64_t *values;  // The bits of the by-value arguments: as many for the whole family.
  uint32_t value_count;
} hd_task_key;

// By task. Kernels and maps are timed, unless they have a `cost`. Reads the kernels' files.
hd_status hd_find_task_keys(const hd_program *program, hd_arena *arena, const hd_task_key **out,
                            hd_error *err);

typedef struct {
  uint64_t key;      // An exact one, or a group's for the members that have none of their own.
  const char *node;  // For people.
  double ns;
} hd_timing;

typedef struct {
  const char *name;
  uint32_t sm_count;
  hd_backend_kind backend;  // What ran the tasks.
  HD_VEC(hd_timing) timings;
  hd_table ids;  // From a key to its timing.
} hd_kind_profile;

// All zeros is an empty one.
typedef HD_VEC(hd_kind_profile *) hd_profile;

// Adds the kind if it is new.
hd_kind_profile *hd_profile_kind(hd_profile *profile, const char *name, uint32_t sm_count,
                                 hd_backend_kind backend, hd_arena *arena);
// Replaces any timing with the same key.
void hd_profile_put(hd_kind_profile *kind, hd_timing timing, hd_arena *arena);

// What holds for a device, or NULL. A GPU's times also serve a cpu device that is planned as it.
const hd_kind_profile *hd_profile_find(const hd_profile *profile, const hd_machine *machine,
                                       uint32_t device);
// 0 where there is none.
double hd_profile_time(const hd_kind_profile *kind, const hd_task_key *key);

#endif
