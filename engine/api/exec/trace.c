// Traced execs.
#include <string.h>

#include "engine/api/exec/exec.h"
#include "engine/render/render.h"

enum { USUAL_REPLAY_COUNT = 10, USUAL_SLICE_LIMIT = 200000 };

heddle_status heddle_exec_create_traced(const heddle_plan *plan,
                                        const heddle_trace_options *options, heddle_exec **out,
                                        heddle_error **err) {
  heddle_trace_options own = {0};
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(plan && out, err);
  HD_REQUIRE(!options || hd_sized_read(options, &own, sizeof own), err,
             "the options' `size` is wrong");
  HD_REQUIRE(HD_MAX(own.replay_count, own.slice_limit) <= HEDDLE_MAX_TRACE_SLICES, err,
             "an option is over HEDDLE_MAX_TRACE_SLICES");
  if (!own.replay_count) own.replay_count = USUAL_REPLAY_COUNT;
  if (!own.slice_limit) own.slice_limit = USUAL_SLICE_LIMIT;
  return hd_exec_create(plan, &own, out, err);
}

heddle_status heddle_exec_trace(heddle_exec *exec, char **out, uint64_t *left_out,
                                heddle_error **err) {
  if (out) *out = NULL;
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(out, err);
  HD_REQUIRE(exec->stamps, err, "the exec was not made by heddle_exec_create_traced");
  if (left_out) *left_out = 0;
  HD_BEGIN(call, err);
  call.source = exec->program->source;
  HD_CALL_TRY(&call, hd_exec_wait(exec, exec->counters.launched, HEDDLE_FOREVER, &call.cause));
  if (exec->backend->fetch_stamps)
    HD_CALL_TRY(&call, hd_exec_note(exec, exec->backend->fetch_stamps(exec->executor, &call.cause),
                                    false, &call.cause));
  hd_slices slices = hd_stamps_read(exec->stamps, exec->counters.launched, call.arena);
  for (uint32_t i = 0; i < slices.count; i++)
    hd_describe_slice(exec->compilation.plan, call.arena, &slices.items[i]);
  if (left_out) *left_out = hd_slices_left_out(&slices);
  return hd_give_text(&call, hd_render_trace(exec->compilation.plan, &slices, call.arena), out);
}
