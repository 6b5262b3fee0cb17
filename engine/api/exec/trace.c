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

typedef struct {
  heddle_exec *exec;
  char *made;
  uint64_t left_out;
} trace_call;

static hd_status write_trace(void *context, hd_arena *arena, hd_error *err) {
  trace_call *call = context;
  heddle_exec *exec = call->exec;
  HD_TRY(hd_exec_wait(exec, exec->counters.launched, HEDDLE_FOREVER, err));
  if (exec->backend->fetch_stamps)
    HD_TRY(hd_exec_note(exec, exec->backend->fetch_stamps(exec->player, err), false, err));
  hd_slices slices = hd_stamps_read(exec->stamps, exec->counters.launched, arena);
  for (uint32_t i = 0; i < slices.count; i++)
    hd_describe_slice(exec->compilation.plan, arena, &slices.items[i]);
  call->made = hd_give_text(hd_render_trace(exec->compilation.plan, &slices, arena), arena);
  call->left_out = hd_slices_left_out(&slices);
  return HEDDLE_OK;
}

heddle_status heddle_exec_trace(heddle_exec *exec, char **out, uint64_t *left_out,
                                heddle_error **err) {
  if (out) *out = NULL;
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(out, err);
  HD_REQUIRE(exec->stamps, err, "the exec was not made by heddle_exec_create_traced");
  trace_call call = {.exec = exec};
  heddle_status status = hd_call(write_trace, &call, NULL, &exec->program->source, err);
  *out = call.made;
  if (left_out) *left_out = call.left_out;
  return status;
}
