// Gives the driver a graph with the caller's options and files.
#include <string.h>
#include <xxhash.h>

#include "engine/api/boundary.h"
#include "engine/api/expansion.h"
#include "engine/api/fingerprint.h"
#include "engine/api/open_file.h"
#include "engine/api/options.h"
#include "engine/ir/alignment.h"
#include "engine/load/load.h"

typedef struct {
  hd_compilation now;
  heddle_options options;
  hd_overrides overrides;
  hd_graph_files files;
  heddle_plan *made;
  hd_arena *arena, *scratch;
  hd_error *err;
} compiler;

// A container's data is left for each exec to read.
static hd_status take_file(compiler *c, const hd_array_source *file, uint32_t buffer) {
  heddle_buffer_info info = hd_describe_buffer(&c->now.program->buffers.items[buffer]);
  HD_TRY(hd_array_source_check(file, &info, c->scratch, c->err));
  hd_array_source *kept = HD_COPY_ARRAY(c->arena, hd_array_source, file, 1);
  c->made->file_values[buffer] = kept;
  if (file->container) return HEDDLE_OK;
  char *data = HD_NEW_ARRAY(c->arena, char, info.bytes);
  size_t changed;
  HD_TRY(hd_array_convert(&file->array, &info, data, &changed, c->err));
  if (changed)
    hd_notify(&c->options, hd_rounding_notice(changed, file->array.path, info.type, c->scratch));
  kept->array = (hd_array){.data = {data, info.bytes}, .is_raw = true};
  return HEDDLE_OK;
}

// The inputs that stand for outputs' files follow the listed buffers, each in its turn. The output
// has the values too, for a read before the first replay.
static hd_status take_files(compiler *c) {
  const hd_array_source **values = c->made->file_values =
      HD_NEW_ARRAY(c->arena, const hd_array_source *, c->now.program->buffers.count);
  uint32_t count = c->now.graph->buffers.count;
  for (uint32_t turn = 0, unlisted = count; turn < count; turn++) {
    uint32_t b = hd_buffer_in_turn(c->now.program, turn);
    if (!c->files.sources[b].array.path) continue;
    uint32_t holder = c->now.graph->buffers.items[b].role == HEDDLE_OUTPUT ? unlisted++ : b;
    HD_TRY(take_file(c, &c->files.sources[b], holder));
    values[b] = values[holder];
  }
  return HEDDLE_OK;
}

static hd_status check_slots(const compiler *c) {
  uint32_t count = c->options.slot_count;
  return count > 1 ? hd_check_slots_fit(c->now.executable, count, 1, c->scratch, c->err)
                   : HEDDLE_OK;
}

// The passes fit one slot. Parts may leave a small device no room for the others.
static hd_status run_passes(compiler *c) {
  hd_compilation expanded = c->now;
  HD_TRY(hd_run_passes(&c->now, "compile", NULL, c->arena, c->err));
  hd_status status = check_slots(c);
  if (status == HEDDLE_OK || !c->now.program->split_notes.count) return status;
  c->now = expanded;
  c->now.avoids_splits = true;
  HD_TRY(hd_run_passes(&c->now, "compile", NULL, c->arena, c->err));
  return check_slots(c);
}

// For a program that has been expanded.
static hd_status make_plan(compiler *c) {
  heddle_plan *plan = c->made;
  HD_TRY(hd_apply_buffer_options(&c->options, c->arena, &c->now.program, c->err));
  HD_TRY(take_files(c));
  uint32_t buffer_count = c->now.program->buffers.count;
  hd_status status = run_passes(c);
  for (uint32_t i = 0; i < c->now.notices.count; i++)
    hd_notify(&c->options, c->now.notices.items[i]);
  HD_TRY(status);
  // The passes may have added buffers.
  const hd_array_source **values =
      HD_NEW_ARRAY(c->arena, const hd_array_source *,
                   HD_MAX(c->now.program->buffers.count, c->now.plan->program->buffers.count));
  for (uint32_t b = 0; b < HD_MIN(buffer_count, c->now.program->buffers.count); b++)
    values[b] = plan->file_values[b];
  plan->file_values = values;
  plan->alignments = hd_find_alignments(c->now.executable, c->arena);
  plan->compilation = c->now;
  plan->compilation.machine = c->now.plan->machine;  // The caller's need not last.
  plan->compilation.overrides = NULL;
  plan->compilation.profile = NULL;
  plan->stress_seed = c->options.stress_seed;
  plan->is_checked = c->options.checked;
  plan->slot_count = c->options.slot_count;
  hd_list_read_files(c->now.graph, c->files.paths, plan, c->arena);
  return HEDDLE_OK;
}

static hd_status begin(compiler *c, hd_call *call) {
  call->source = c->now.graph->source;
  c->arena = call->arena;
  c->scratch = call->scratch;
  c->err = &call->cause;
  c->made = HD_NEW(c->arena, heddle_plan);
  c->files.containers.arena = c->arena;
  c->now.overrides = &c->overrides;
  c->now.capture = c->options.capture;
  // Plain streams are how a faulting node is found, so they too run nodes as written.
  c->now.rewrites =
      c->options.as_written || c->options.capture == HEDDLE_CAPTURE_NONE ? 0 : HD_USUAL_REWRITES;
  return hd_gather_overrides(c->now.graph, &c->options, c->scratch, &c->overrides, &c->files,
                             c->err);
}

static hd_status compile(compiler *c, hd_call *call) {
  if (c->options.checked && c->now.machine.backend.runs_machine_code)
    return HD_INVALID(&call->cause, HD_NOWHERE,
                      "only cpu devices can check what kernels do; choose devices such as 'cpu:1'");
  HD_TRY(begin(c, call));
  c->now.is_checked = c->options.checked;
  HD_TRY(hd_run_passes(&c->now, "expand", "expand", c->arena, c->err));
  return make_plan(c);
}

// Settings count in any order, and the last of a name wins.
static uint64_t hash_options(const heddle_options *options) {
  uint64_t hash = 2 * options->capture + !!options->as_written;
  const heddle_setting *end = options->settings + options->setting_count;
  for (const heddle_setting *s = options->settings; s < end; s++) {
    const heddle_setting *later = s + 1;
    while (later < end && !hd_equal(later->name, s->name)) later++;
    if (later < end) continue;
    hash += XXH3_64bits_withSeed(s->value, strlen(s->value), XXH3_64bits(s->name, strlen(s->name)));
  }
  return hash;
}

static hd_status compile_with_ranks(compiler *c, hd_call *call) {
  if (c->options.parted_buffer_count)
    return HD_INVALID(&call->cause, HD_NOWHERE, "a buffer cannot be in parts on several ranks");
  hd_network_hold(call->ranks, call->arena);
  c->files.containers.has_all_files = true;
  HD_TRY(compile(c, call));
  const char *graph = "their graph, or in a file that it names";
  const hd_agreed things[] = {
      {graph, .hash = hd_hash_code(c->made, call->scratch)},
      {"their params or options", .hash = hash_options(&c->options)},
      {"their plan, as other shapes of inputs, or another profile or topology, would make them",
       .hash = c->now.plan_hash}};
  HD_TRY(hd_call_vote(call, things, HD_COUNT(things)));
  const hd_program *program = c->now.program;
  return hd_compare_files(call, c->made->file_values, program->buffers.items,
                          program->buffers.count, graph);
}

static hd_status check(compiler *c, const char *devices, const hd_topology *topology,
                       hd_call *call) {
  hd_devices_spec spec;
  HD_TRY(hd_load_devices_spec(devices, topology, &spec, &call->cause));
  if (topology) spec.count = topology->machine.device_count;
  HD_TRY(begin(c, call));
  hd_status status;
  uint32_t count = HD_MAX(spec.count, 1);
  do {
    c->now.machine = hd_machine_uniform(count, c->arena);
    status = hd_run_passes(&c->now, "expand", "expand", c->arena, c->err);
    count = c->now.devices_wanted;
  } while (status != HEDDLE_OK && !spec.count && count > c->now.machine.device_count &&
           count <= HD_MAX_DEVICES);
  HD_TRY(status);
  // Which kinds of GPU there are is not known here, so the profile is only read.
  if (!topology && hd_needs_probe(&spec)) c->now.profile = NULL;
  if (topology) hd_topology_apply(topology, c->arena, &c->now.machine);
  return make_plan(c);
}

static heddle_status give_plan(compiler *c, hd_call *call, heddle_plan **out) {
  HD_CALL_TRY(call, (call->ranks ? compile_with_ranks : compile)(c, call));
  return HD_GIVE_HANDLE(call, c->made, out);
}

heddle_status hd_compile(const heddle_graph *graph, const hd_machine *machine,
                         const heddle_options *options, const hd_profile *profile,
                         heddle_plan **out, heddle_error **err) {
  HD_BEGIN(call, err);
  compiler c = {.now = {.graph = graph->graph, .profile = profile, .machine = *machine},
                .options = *options};
  return give_plan(&c, &call, out);
}

heddle_status heddle_compile(const heddle_graph *graph, const heddle_machine *machine,
                             const heddle_options *options, heddle_plan **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(graph && machine && out, err);
  HD_BEGIN_COLLECTIVE(call, err, hd_ranks_of(&machine->machine));
  compiler c = {.now = {.graph = graph->graph, .machine = machine->machine}};
  const char *fault = hd_read_options(options, &c.options);
  if (fault)
    return hd_call_report(&call, HD_INVALID(&call.cause, HD_NOWHERE, "%s: %s", __func__, fault));
  HD_TRY(hd_open_profile(&call, c.options.profile, &c.now.profile));
  return give_plan(&c, &call, out);
}

// A dump is of most use where a later pass fails.
heddle_status heddle_dump(const heddle_graph *graph, const heddle_machine *machine,
                          const heddle_options *options, const char *pass, char **out,
                          heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(graph && machine && pass && out, err);
  HD_READ_OPTIONS(ours, options, err);
  HD_BEGIN(call, err);
  compiler c = {.now = {.graph = graph->graph, .machine = machine->machine, .dump_after = pass},
                .options = ours};
  HD_CALL_TRY(&call, hd_check_pass_name(pass, call.scratch, &call.cause));
  HD_TRY(hd_open_profile(&call, ours.profile, &c.now.profile));
  hd_status status = compile(&c, &call);
  if (!c.now.dump) return hd_call_report(&call, status);
  if (status != HEDDLE_OK)
    hd_notify(&ours,
              hd_format(call.scratch, "a later pass fails: %s", hd_error_message(&call.cause)));
  return hd_give_text(&call, c.now.dump, out);
}

heddle_status heddle_check(const heddle_graph *graph, const char *devices, const char *topology,
                           const heddle_options *options, heddle_error **err) {
  HD_REQUIRE_POINTERS(graph, err);
  HD_READ_OPTIONS(ours, options, err);
  HD_BEGIN(call, err);
  compiler c = {.now.graph = graph->graph, .options = ours};
  const hd_topology *described;
  HD_TRY(hd_open_topology(&call, topology, &described));
  HD_TRY(hd_open_profile(&call, ours.profile, &c.now.profile));
  return hd_call_report(&call, check(&c, devices, described, &call));
}
