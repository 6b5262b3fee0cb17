// An exec's life: testing the plan's links, making its executor, and giving buffers their first
// values.
#include "engine/api/exec/exec.h"
#include "engine/backend/ranges.h"

// Takes the links that do not work out of the machine. Returns whether there were any.
static bool remove_links(const char *const *faults, hd_machine *machine, hd_text *notice) {
  size_t before = notice->length;
  for (uint32_t from = 0; from < machine->device_count; from++) {
    for (uint32_t to = 0; to < machine->device_count; to++) {
      const char *fault = faults[from * machine->device_count + to];
      if (!fault || hd_machine_link(machine, from, to)->medium == HD_LINK_NONE) continue;
      *hd_machine_link(machine, from, to) = *hd_machine_link(machine, to, from) =
          (hd_link){.medium = HD_LINK_NONE};
      hd_text_printf(notice, "%sdevices %u and %u: %s", notice->length ? "; " : "", from, to,
                     fault);
    }
  }
  return notice->length > before;
}

// Plans again, for this exec alone, until every link that the plan uses works.
static hd_status avoid_bad_links(heddle_exec *exec, hd_arena *arena, hd_error *err) {
  hd_compilation *c = &exec->compilation;
  hd_machine machine = c->machine = hd_machine_copy(&c->machine, arena);
  hd_text notice = hd_text_new(arena);
  while (exec->backend->open_links) {
    const char **faults =
        HD_NEW_ARRAY(arena, const char *, (size_t)machine.device_count *machine.device_count);
    HD_TRY(exec->backend->open_links(c->executable, faults, err));
    if (!remove_links(faults, &machine, &notice)) break;
    if (machine.cluster)
      return HD_FAIL(err, HEDDLE_DEVICE, HD_NOWHERE,
                     "%s; give the ranks a topology without that link", notice.chars);
    HD_TRY(hd_run_passes(c, "check", NULL, arena, err));
  }
  if (notice.length)
    exec->notice = hd_format(arena, "%s; their data goes through host memory or a relay instead",
                             notice.chars);
  return HEDDLE_OK;
}

// Lowers again, for this exec alone, until the driver takes all its graphs.
static hd_status instantiate(heddle_exec *exec, hd_arena *arena, hd_error *err) {
  hd_compilation *c = &exec->compilation;
  hd_refusal *refusals = HD_NEW_ARRAY(arena, hd_refusal, c->plan->block_count);
  c->refusals = refusals;
  for (bool is_refused = exec->backend->instantiate != NULL; is_refused;) {
    HD_TRY(exec->backend->instantiate(exec->executor, c->executable, refusals, &is_refused, arena,
                                      err));
    if (is_refused) HD_TRY(hd_run_passes(c, "capture", NULL, arena, err));
  }
  return HEDDLE_OK;
}

static void clear_error(void *error) { hd_error_clear(error); }

static hd_status make_executor(const heddle_plan *plan, const heddle_trace_options *trace,
                               hd_arena *arena, heddle_exec *exec, hd_error *err) {
  const hd_program *program = plan->compilation.plan->program;
  hd_arena_defer(arena, clear_error, &exec->failure);
  exec->fork_count = hd_fork_count();
  exec->plan = plan;
  exec->program = program;
  exec->compilation = plan->compilation;
  exec->backend = hd_backend_for(&exec->compilation.machine);
  exec->scalars = HD_NEW_ARRAY(arena, hd_value, program->scalars.count);
  for (uint32_t i = 0; i < program->scalars.count; i++)
    exec->scalars[i] = program->scalars.items[i].init;
  for (uint32_t k = 0; k < program->kernels.count; k++)
    exec->has_external_kernels |= program->kernels.items[k].form != HD_FORM_COMPILED;
  if (exec->channel && trace)
    return HD_INVALID(err, HD_NOWHERE, "a run on several ranks cannot be traced");
  HD_TRY(avoid_bad_links(exec, arena, err));
  const hd_executable *exe = exec->compilation.executable;
  exec->layout = hd_lay_out(exe, heddle_plan_slot_count(plan), arena);
  exec->bindings = hd_bindings_make(&exec->layout, arena);
  hd_executor_options options = {&exec->layout, plan->stress_seed,          plan->is_checked,
                                 NULL,          hd_range_names(exe, arena), exec->channel};
  if (trace)
    exec->stamps = options.stamps =
        hd_stamps_make(exe, trace->replay_count, trace->slice_limit, arena);
  exec->has_ranges = options.range_names != NULL;
  return exec->backend->create(exe, &options, arena, &exec->executor, err);
}

static hd_status make_ready(heddle_exec *exec, hd_arena *arena, hd_error *err) {
  if (exec->channel && exec->backend->connect) HD_TRY(exec->backend->connect(exec->executor, err));
  HD_TRY(instantiate(exec, arena, err));
  if (exec->backend->notice)
    exec->notice = hd_add_remark(exec->notice, exec->backend->notice(exec->executor), arena);
  return HEDDLE_OK;
}

// Returns whether the transport may still use its memory.
static bool leave_ranks(heddle_exec *exec) {
  if (exec->is_given_up) hd_channel_tell(exec->channel, "it has given up waiting for a replay");
  hd_error cause = {0};
  if (!exec->has_failed)
    (void)hd_exec_wait(exec, exec->counters.launched, HEDDLE_FOREVER, &cause);
  else
    (void)exec->backend->wait(exec->executor, exec->counters.launched, HEDDLE_FOREVER, &cause);
  hd_error_clear(&cause);
  return __atomic_load_n(&exec->channel->has_requests, __ATOMIC_RELAXED);
}

static void close_range(void *unused) {
  (void)unused;
  hd_range_close();
}

heddle_status hd_exec_create(const heddle_plan *plan, const heddle_trace_options *trace,
                             heddle_exec **out, heddle_error **err) {
  hd_network *ranks = hd_ranks_of(&plan->compilation.machine);
  const uint32_t channel_number = ranks ? ranks->channel_count++ : 0;  // Before any rank can fail.
  HD_BEGIN_COLLECTIVE(call, err, ranks);
  call.source = plan->compilation.plan->program->source;
  hd_range_open("create", 0);
  hd_arena_defer(call.scratch, close_range, NULL);
  heddle_exec *made = HD_NEW(call.arena, heddle_exec);
  if (call.ranks)
    made->channel = hd_channel_open(plan->compilation.executable, channel_number, call.arena);
  HD_CALL_TRY(&call, make_executor(plan, trace, call.arena, made, &call.cause));
  HD_CALL_TRY(&call, hd_call_vote(&call, NULL, 0));
  HD_CALL_TRY(&call, make_ready(made, call.arena, &call.cause));
  HD_CALL_TRY(&call, hd_exec_give_first_values(made, &call));
  HD_CALL_TRY(&call, hd_call_vote(&call, NULL, 0));
  return HD_GIVE_HANDLE(&call, made, out);
}

heddle_status heddle_exec_create(const heddle_plan *plan, heddle_exec **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(plan && out, err);
  return hd_exec_create(plan, NULL, out, err);
}

const char *heddle_exec_notice(const heddle_exec *exec) { return exec ? exec->notice : NULL; }

void heddle_exec_destroy(heddle_exec *exec) {
  static heddle_exec *stuck;  // Their GPUs may use their memory until the process ends.
  if (!exec || exec->fork_count != hd_fork_count()) return;
  if (exec->is_given_up && exec->backend->cancel) exec->backend->cancel(exec->executor);
  hd_callbacks_destroy(exec->callbacks);
  bool is_stuck = exec->channel && leave_ranks(exec);
  if (!is_stuck && (!exec->backend->is_stuck || !exec->backend->is_stuck(exec->executor)))
    hd_arena_destroy(exec->arena);
  else
    exec->next_stuck = __atomic_exchange_n(&stuck, exec, __ATOMIC_RELAXED);
}
