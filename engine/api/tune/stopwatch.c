#include "engine/api/tune/timing.h"

#include <math.h>

#include "engine/api/boundary.h"
#include "engine/base/clock.h"

static hd_status replay(heddle_exec *exec, hd_replay_budget budget, double *fastest_ns,
                        heddle_error **err) {
  double spent_ns = 0;
  *fastest_ns = INFINITY;
  for (uint32_t r = 0; r < budget.most; r++) {
    heddle_ticket ticket;
    uint64_t start_ns = hd_now_ns();
    HD_TRY(heddle_launch(exec, 0, HEDDLE_NO_STREAM, &ticket, err));
    HD_TRY(heddle_wait(exec, ticket, HEDDLE_FOREVER, err));
    double ns = fmax((double)(hd_now_ns() - start_ns), 1);
    *fastest_ns = fmin(*fastest_ns, ns);
    if (r || ns > budget.limit_ns) spent_ns += ns;
    if (spent_ns >= (r + 1 < budget.fewest ? budget.limit_ns : budget.enough_ns)) break;
  }
  return HEDDLE_OK;
}

hd_status hd_time_replays(const heddle_plan *plan, hd_replay_budget budget, double *fastest_ns,
                          hd_error *err) {
  heddle_exec *exec;
  heddle_error *cause;
  hd_status status = heddle_exec_create(plan, &exec, &cause);
  if (status == HEDDLE_OK) status = replay(exec, budget, fastest_ns, &cause);
  heddle_exec_destroy(exec);
  return hd_adopt_error(status, &cause, err);
}
