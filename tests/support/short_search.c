// Cuts the search for a placement short. A plan must be right wherever its nodes are, and the whole
// search would be most of these tests' time. The tests of the command line run all of it.
#include "engine/passes/place/improve.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names.
__typeof__(hd_search) __real_hd_search;

hd_schedule __wrap_hd_search(const hd_problem *problem, const double *ranks_ns,
                             const hd_schedule *start, double effort, hd_arena *arena) {
  return __real_hd_search(problem, ranks_ns, start, effort / 100, arena);
}
// NOLINTEND(bugprone-reserved-identifier)
