// Reads back the Chrome trace of a run.
#ifndef HD_LOAD_TRACE_H
#define HD_LOAD_TRACE_H

#include "engine/ir/plan.h"
#include "engine/ir/slices.h"

// Refuses a trace of another graph, of other params, or of another number of devices. The run may
// have followed another plan than `plan`, which is not a rewritten one: each slice gets the steps
// of `plan` that do its nodes' work, and a transfer that `plan` does not have gets none.
hd_status hd_load_trace(hd_source source, const hd_plan *plan, hd_arena *arena, hd_measured *out,
                        hd_error *err);

#endif
