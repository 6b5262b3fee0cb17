#include "engine/backend/backend.h"

#include "engine/base/units.h"

hd_arguments hd_arguments_make(const hd_launch *launch, const hd_use *uses, char *const *bases,
                               hd_arena *arena) {
  hd_arguments made = {launch, HD_NEW_ARRAY(arena, hd_value, launch->arg_count),
                       HD_NEW_ARRAY(arena, void *, launch->arg_count), false};
  for (uint32_t i = 0; i < launch->arg_count; i++) {
    const hd_arg *arg = &launch->args[i];
    made.pointers[i] = &made.values[i];
    made.values[i] = arg->value;
    if (arg->kind == HD_ARG_ADDRESS)
      made.values[i].u64 = (uintptr_t)hd_use_pointer(&uses[arg->access], bases);
    made.uses_scalars |= arg->kind == HD_ARG_FORMULA;
  }
  return made;
}

char **hd_allocation_bases(const hd_plan *plan, char *const *pools, hd_arena *arena) {
  char **bases = HD_NEW_ARRAY(arena, char *, plan->allocations.count);
  for (uint32_t a = 0; a < plan->allocations.count; a++)
    bases[a] = pools[plan->allocations.items[a].device] +
               plan->berths.items[plan->allocations.items[a].berth].pool_offset;
  return bases;
}

uint32_t hd_most_terms(const hd_plan *plan) {
  uint32_t most = 1;
  const hd_steps *lists[] = {&plan->steps, &plan->setup};
  for (size_t l = 0; l < HD_COUNT(lists); l++) {
    for (uint32_t s = 0; s < lists[l]->count; s++) {
      const hd_step *step = &lists[l]->items[s];
      if (step->map) most = HD_MAX(most, step->map->formula.count);
      for (uint32_t i = 0; step->launch && i < step->launch->arg_count; i++)
        most = HD_MAX(most, step->launch->args[i].formula.count);
    }
  }
  return most;
}

uint64_t hd_deadline_ns(uint64_t timeout_ns) {
  return timeout_ns > UINT64_MAX / 2 ? UINT64_MAX : hd_now_ns() + timeout_ns;
}
