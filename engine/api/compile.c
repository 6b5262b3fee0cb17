// Carries a graph through the loader, the expand pass and the toolchain, to be planned.
#include "engine/api/boundary.h"
#include "engine/api/expansion.h"
#include "engine/api/open_file.h"
#include "engine/api/options.h"
#include "engine/api/profile.h"
#include "engine/api/read_files.h"
#include "engine/load/array.h"
#include "engine/load/load.h"
#include "engine/passes/passes.h"
#include "engine/toolchain/toolchain.h"

typedef struct {
  const hd_graph *graph;
  heddle_options options;
  hd_machine machine;
  const char *devices;          // For heddle_check, which has no machine;
  const hd_topology *topology;  // and this, or NULL.
  const hd_profile *profile;    // Or NULL.
  hd_overrides overrides;
  hd_array *files;  // By the graph's buffer. The path is NULL where none is read.
  const hd_program *program;
  hd_facts facts;
  heddle_plan *made;
  hd_arena *arena, *scratch;
  hd_error *err;
} compiler;

static hd_status convert_file(compiler *c, const hd_array *file, uint32_t buffer) {
  heddle_buffer_info info = hd_describe_buffer(&c->program->buffers.items[buffer]);
  HD_TRY(hd_array_check(file, &info, c->scratch, c->err));
  char *data = HD_NEW_ARRAY(c->arena, char, info.bytes);
  size_t changed;
  HD_TRY(hd_array_convert(file, &info, data, &changed, c->err));
  if (changed)
    hd_notify(&c->options, hd_format(c->scratch, "%zu of the values in '%s' were rounded to %s",
                                     changed, file->path, hd_type_name(info.type)));
  c->made->file_values[buffer] = data;
  return HEDDLE_OK;
}

// The inputs that stand for outputs' files follow the listed buffers, each in its turn. The output
// has the values too, for a read before the first replay.
static hd_status convert_files(compiler *c) {
  const char **values = c->made->file_values =
      HD_NEW_ARRAY(c->arena, const char *, c->program->buffers.count);
  uint32_t count = c->graph->buffers.count;
  for (uint32_t turn = 0, unlisted = count; turn < count; turn++) {
    uint32_t b = hd_buffer_in_turn(c->program, turn);
    if (!c->files[b].path) continue;
    uint32_t holder = c->graph->buffers.items[b].role == HEDDLE_OUTPUT ? unlisted++ : b;
    HD_TRY(convert_file(c, &c->files[b], holder));
    values[b] = values[holder];
  }
  return HEDDLE_OK;
}

static bool runs_on_host(const hd_program *program, uint32_t module) {
  for (uint32_t k = 0; k < program->kernels.count; k++)
    if (program->kernels.items[k].module == module && !program->kernels.items[k].host) return false;
  return true;
}

// Code that is wrong for some GPUs only may be a mistake, and leaves them idle.
static void notify_missing(const compiler *c, const hd_module_facts *module) {
  for (uint32_t i = 0; i < module->missing.count; i++)
    hd_notify(&c->options,
              hd_format(c->scratch, "the sm_%u devices cannot run some kernels: %s",
                        module->missing.items[i].arch, module->missing.items[i].cause));
}

// A plan for cpu devices compiles kernels only to check them, so it can do without a compiler.
static hd_status build_modules(compiler *c) {
  const hd_program *program = c->program;
  bool is_cpu = c->machine.backend == HD_BACKEND_CPU;
  c->facts =
      (hd_facts){.modules = HD_NEW_ARRAY(c->arena, hd_module_facts, program->modules.count),
                 .kernels = HD_NEW_ARRAY(c->arena, const hd_entry_facts *, program->kernels.count)};
  bool is_unchecked = false;
  for (uint32_t m = 0; m < program->modules.count; m++) {
    if (program->modules.items[m].kind == HD_CODE_EXTERNAL || (is_cpu && runs_on_host(program, m)))
      continue;
    hd_status status = hd_build_module(&program->modules.items[m], program, m, &c->machine,
                                       c->arena, &c->facts.modules[m], c->facts.kernels, c->err);
    if (is_cpu && status == HEDDLE_UNAVAILABLE)
      is_unchecked = true;
    else
      HD_TRY(status);
    notify_missing(c, &c->facts.modules[m]);
  }
  if (is_unchecked)
    hd_notify(&c->options,
              hd_format(c->scratch, "the kernels were not checked: %s", hd_error_message(c->err)));
  return HEDDLE_OK;
}

static void apply_profile(compiler *c) {
  hd_profile_match match = hd_match_profile(c->profile, c->program, &c->facts, &c->machine,
                                            c->options.capture, c->arena);
  if (match.notice) hd_notify(&c->options, match.notice);
  c->facts.measured_ns = match.measured_ns;
  if (c->made->bill.rewrites) c->made->bill.rewrites = match.rewrites;
}

static hd_status make_plan(compiler *c) {
  hd_playbill *bill = &c->made->bill;
  bill->capture = c->options.capture;
  bill->stress_seed = c->options.stress_seed;
  bill->slot_count = c->options.slot_count;
  // Plain streams are how a faulting node is found, so they too run nodes as written.
  bill->rewrites =
      c->options.as_written || bill->capture == HEDDLE_CAPTURE_NONE ? 0 : HD_USUAL_REWRITES;
  HD_TRY(hd_apply_buffer_options(&c->options, c->arena, &c->program, c->err));
  HD_TRY(convert_files(c));
  HD_TRY(build_modules(c));
  if (c->profile) apply_profile(c);
  c->made->program = c->program;
  c->made->facts = c->facts;
  hd_list_read_files(c->graph, c->made, c->arena);
  HD_TRY(hd_fill_playbill(c->program, &c->facts, &c->machine, c->arena, bill, c->err));
  if (bill->slot_count > 1)
    HD_TRY(hd_check_slots_fit(bill->plan, bill->slot_count, 1, c->scratch, c->err));
  return HEDDLE_OK;
}

static hd_status begin(compiler *c, hd_arena *arena, hd_error *err) {
  c->arena = arena;
  c->scratch = hd_arena_child(arena);
  c->err = err;
  c->made = HD_NEW(arena, heddle_plan);
  return hd_gather_overrides(c->graph, &c->options, c->scratch, &c->overrides, &c->files, err);
}

static hd_status compile(void *context, hd_arena *arena, hd_error *err) {
  compiler *c = context;
  hd_expansion expansion;
  HD_TRY(begin(c, arena, err));
  HD_TRY(hd_expand(c->graph, &c->overrides, c->machine.device_count, arena, &expansion, err));
  c->program = expansion.program;
  HD_TRY(make_plan(c));
  hd_arena_clear(c->scratch);
  return HEDDLE_OK;
}

static hd_status check(void *context, hd_arena *arena, hd_error *err) {
  compiler *c = context;
  hd_devices_spec spec;
  hd_expansion expansion;
  HD_TRY(hd_load_devices_spec(c->devices, c->topology, &spec, err));
  if (c->topology) spec.count = c->topology->machine.device_count;
  HD_TRY(begin(c, arena, err));
  uint32_t count = HD_MAX(spec.count, 1);
  for (hd_status status;
       (status = hd_expand(c->graph, &c->overrides, count, arena, &expansion, err)) != HEDDLE_OK;) {
    if (spec.count || expansion.devices_wanted <= count ||
        expansion.devices_wanted > HD_MAX_DEVICES)
      return status;
    count = expansion.devices_wanted;
  }
  c->program = expansion.program;
  c->machine = hd_machine_uniform(count, arena);
  // Which kinds of GPU there are is not known here, so the profile is only read.
  if (!c->topology && spec.kind != HD_DEVICES_CPU) c->profile = NULL;
  if (c->topology) hd_topology_apply(c->topology, arena, &c->machine);
  return make_plan(c);
}

heddle_status hd_compile(const heddle_graph *graph, const hd_machine *machine,
                         const heddle_options *options, const hd_profile *profile,
                         heddle_plan **out, heddle_error **err) {
  compiler c = {
      .graph = graph->graph, .options = *options, .machine = *machine, .profile = profile};
  hd_arena *arena = NULL;
  HD_TRY(hd_call(compile, &c, &arena, &c.graph->source, err));
  c.made->arena = arena;
  *out = c.made;
  return HEDDLE_OK;
}

heddle_status heddle_compile(const heddle_graph *graph, const heddle_machine *machine,
                             const heddle_options *options, heddle_plan **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(graph && machine && out, err);
  heddle_options own = {0};
  const char *fault = hd_read_options(options, &own);
  HD_REQUIRE(!fault, err, fault);
  const hd_profile *profile;
  hd_arena *loaded = NULL;
  HD_TRY(hd_open_profile(own.profile, &profile, &loaded, err));
  heddle_status status = hd_compile(graph, &machine->machine, &own, profile, out, err);
  hd_arena_destroy(loaded);
  return status;
}

heddle_status heddle_check(const heddle_graph *graph, const char *devices, const char *topology,
                           const heddle_options *options, heddle_error **err) {
  HD_REQUIRE_POINTERS(graph, err);
  compiler c = {.graph = graph->graph, .devices = devices};
  const char *fault = hd_read_options(options, &c.options);
  HD_REQUIRE(!fault, err, fault);
  hd_arena *described = NULL, *loaded = NULL;
  HD_TRY(hd_open_topology(topology, &c.topology, &described, err));
  heddle_status status = hd_open_profile(c.options.profile, &c.profile, &loaded, err);
  if (status == HEDDLE_OK) status = hd_call(check, &c, NULL, &c.graph->source, err);
  hd_arena_destroy(loaded);
  hd_arena_destroy(described);
  return status;
}
