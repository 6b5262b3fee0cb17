// The values that a launch is given. Those that use scalars, or memory that the caller binds, are
// worked out again between replays, with no allocation.
#ifndef HD_BACKEND_ARGUMENTS_H
#define HD_BACKEND_ARGUMENTS_H

#include "engine/ir/plan.h"
#include "kernels/map.h"

// The arguments of one launch, as cudaLaunchKernel and host functions take them.
typedef struct {
  const hd_launch *launch;
  hd_value *values;
  void **pointers;  // To each value, or to the bytes of an aggregate.
  bool uses_scalars;
} hd_arguments;

// `bases` holds the address of each allocation. Arguments that use scalars are left zero.
hd_arguments hd_arguments_make(const hd_launch *launch, const hd_use *uses, char *const *bases,
                               hd_arena *arena);

// Takes the addresses from `bases` again. Returns whether any has changed.
bool hd_arguments_move(const hd_arguments *arguments, const hd_use *uses, char *const *bases);

// Works out a formula over scalars into `place`. Returns whether that has changed.
bool hd_formula_update(const hd_formula *formula, const hd_value *scalars,
                       const hd_registers *registers, void *place);

// Works out the arguments and fields that depend on scalars. Returns whether any has changed.
bool hd_arguments_update(const hd_arguments *arguments, const hd_value *scalars,
                         const hd_registers *registers);

// The most terms in any formula of the plan, and at least 1.
uint32_t hd_most_terms(const hd_plan *plan);

#endif
