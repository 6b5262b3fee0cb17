// Questions about an exec: its counters, and what it has not finished.
#include <inttypes.h>
#include <string.h>

#include "engine/api/exec/exec.h"

heddle_status heddle_exec_counters(const heddle_exec *exec, heddle_counters *counters,
                                   heddle_error **err) {
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(counters, err);
  const hd_latencies *latencies = &exec->latencies;
  heddle_counters ours = exec->counters;
  ours.latency_count = latencies->count;
  ours.latency_total_ns = latencies->total_ns;
  ours.latency_min_ns = latencies->least_ns;
  ours.latency_median_ns = hd_latencies_percentile(latencies, 50);
  ours.latency_p99_ns = hd_latencies_percentile(latencies, 99);
  ours.latency_max_ns = latencies->most_ns;
  return HD_GIVE_SIZED(counters, ours, err);
}

void heddle_exec_reset_latencies(heddle_exec *exec) {
  if (exec) memset(&exec->latencies, 0, sizeof exec->latencies);
}

static hd_status describe_replay(heddle_exec *exec, uint64_t replay, hd_text *text, hd_error *err) {
  hd_progress progress = hd_progress_start(exec->compilation.executable, text->arena);
  HD_TRY(hd_exec_note(exec, exec->backend->inspect(exec->executor, replay, &progress, err), true,
                      err));
  hd_text_printf(text, "%s %" PRIu64, progress.doubt ? "one of the replays" : "replay", replay);
  if (progress.doubt) hd_text_printf(text, " to %" PRIu64, replay + progress.doubt);
  hd_text_printf(text, " of %" PRIu64 " has not finished:\n%s", exec->counters.launched,
                 hd_progress_describe(&progress, text->arena));
  return HEDDLE_OK;
}

static hd_status describe_pending(heddle_exec *exec, hd_text *text, hd_error *err) {
  const heddle_counters *counters = &exec->counters;
  // The earliest that has not finished is from `low` to `high`. An old one may pass for unfinished
  // as long as a later one is.
  uint64_t low = counters->finished + 1, high = counters->launched + 1;
  HD_TRY(hd_exec_check_alive(exec, err));
  while (low < high) {
    uint64_t middle = low + (high - low) / 2;
    hd_status status = hd_exec_wait(exec, middle, 0, err);
    if (status != HEDDLE_TIMEOUT) HD_TRY(status);
    if (status == HEDDLE_OK)
      low = middle + 1;
    else
      high = middle;
  }
  return low <= counters->launched ? describe_replay(exec, low, text, err) : HEDDLE_OK;
}

heddle_status heddle_exec_pending(heddle_exec *exec, char **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_ENTER(exec, err);
  HD_REQUIRE_POINTERS(out, err);
  HD_BEGIN(call, err);
  call.source = exec->program->source;
  hd_text text = hd_text_new(call.arena);
  HD_CALL_TRY(&call, describe_pending(exec, &text, &call.cause));
  return hd_give_text(&call, text.chars, out);
}
