// libFuzzer's entry to each parser; $HEDDLE_FUZZ_TARGET picks one, and tools/fuzz.py builds this.
// Besides what the sanitizers find, a fault is any failure but a refusal of the input, a refusal
// that points outside the file, and a plan that the verifier rejects.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/text_file.h"
#include "engine/codegen/merged_kernel.h"
#include "engine/driver/pipeline.h"
#include "engine/footprint/footprint.h"
#include "engine/interpreter/interpreter.h"
#include "engine/load/array_source.h"
#include "engine/load/load.h"
#include "engine/passes/passes.h"
#include "engine/ptx/analyses.h"
#include "engine/ptx/entry_copies.h"
#include "engine/toolchain/inspect.h"

enum { DEVICE_COUNT = 3, MOST_PLANNED_TASKS = 24 };

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "FAULT: %s\n", what);
  abort();
}

// Text that is refused leaves an empty source.
static hd_source source_of(hd_bytes input, hd_arena *arena) {
  hd_source source = {.path = "fuzz", .text = {"", 0}};
  (void)hd_text_file_decode(source.path, input, arena, &source.text, NULL);
  return source;
}

static hd_status check_place(hd_status status, hd_source source, const hd_error *err) {
  // YAML has line ends of its own, and at the end of the text it starts one more line.
  if (status == HEDDLE_INVALID)
    require(err->pos.line && err->pos.line <= source.text.size + 2, hd_error_message(err));
  return status;
}

// ---- Graphs

static hd_status expand(hd_source source, hd_arena *arena, const hd_program **out, hd_error *err) {
  hd_graph *graph;
  hd_expansion expansion;
  HD_TRY(check_place(hd_load_graph(source, arena, &graph, err), source, err));
  hd_status status = hd_expand(graph, &(hd_overrides){0}, DEVICE_COUNT, arena, &expansion, err);
  *out = expansion.program;
  return check_place(status, source, err);
}

static hd_status plan(const hd_program *program, const hd_machine *machine, hd_arena *arena,
                      const hd_plan **out, hd_error *err) {
  hd_compilation c = {.machine = *machine, .rewrites = HD_USUAL_REWRITES, .program = program};
  c.info.modules = HD_NEW_ARRAY(arena, hd_module_info, program->modules.count);
  c.info.kernels = HD_NEW_ARRAY(arena, const hd_kernel_info *, program->kernels.count);
  hd_status status = hd_run_passes(&c, "footprints", NULL, arena, err);
  *out = c.plan;
  return status;
}

static hd_status fuzz_graph(hd_bytes input, hd_arena *arena, hd_error *err) {
  const hd_program *program;
  const hd_plan *made;
  HD_TRY(expand(source_of(input, arena), arena, &program, err));
  if (program->tasks.count > MOST_PLANNED_TASKS) return HEDDLE_OK;
  hd_machine machine = hd_machine_uniform(DEVICE_COUNT, arena);
  return plan(program, &machine, arena, &made, err);
}

// The first byte picks where the expression stands.
static hd_status fuzz_expression(hd_bytes input, hd_arena *arena, hd_error *err) {
  static const char HEAD[] =
      "{heddle: 1, params: {n: 8, list: [1, 2.5, 1j]}, scalars: {s: f32, k: u8},"
      "inputs: {x: 'f32[n, n]', z: 'c64[n]', b: 'i16[n]'}, outputs: {y: 'f32[n, n]', t: i64},";
  static const char *const PLACES[][2] = {
      {"nodes: [map: 'y = ", "']}"},
      {"nodes: [map: 't = ", "']}"},
      {"nodes: [{split: 2, reduce: '", "'}]}"},
      {"nodes: [{nodes: [], for: 'i in range(", ")'}]}"},
      {"nodes: [{nodes: [], if: '", "'}]}"},
      {"nodes: [], state: {v: '", "'}}"},
      {"nodes: [], kernels: {f: {code: c, args: ['", "']}}}"},
      {"kernels: {f: {code: c, args: [u64 a]}}, nodes: [{kernel: f, threads: 1, args: ['",
       "']}]}"}};
  if (!input.size) return HEDDLE_OK;
  const char *const *place = PLACES[(unsigned char)input.data[0] % HD_COUNT(PLACES)];
  const char *text = hd_format(arena, "%s %s%.*s%s", HEAD, place[0], (int)input.size - 1,
                               hd_strndup(arena, input.data + 1, input.size - 1), place[1]);
  const hd_program *program;
  return expand(source_of((hd_bytes){text, strlen(text)}, arena), arena, &program, err);
}

// ---- Machines and measurements

static hd_status fuzz_topology(hd_bytes input, hd_arena *arena, hd_error *err) {
  hd_source source = source_of(input, arena);
  hd_topology topology;
  HD_TRY(check_place(hd_load_topology(source, arena, &topology, err), source, err));
  const hd_machine *machine = &topology.machine;
  require(machine->device_count && machine->device_count <= HD_MAX_DEVICES, "no count of devices");
  for (uint32_t a = 0; a < machine->device_count; a++)
    for (uint32_t b = 0; b < a; b++)
      require(hd_machine_link(machine, a, b)->bytes_per_second ==
                  hd_machine_link(machine, b, a)->bytes_per_second,
              "a link differs by its direction");
  return HEDDLE_OK;
}

static hd_status fuzz_profile(hd_bytes input, hd_arena *arena, hd_error *err) {
  hd_source source = source_of(input, arena);
  hd_profile profile;
  return check_place(hd_load_profile(source, arena, &profile, err), source, err);
}

static hd_status plan_for_traces(void *out, hd_arena *arena, hd_error *err) {
  static const char GRAPH[] =
      "{heddle: 1, outputs: {x: f32, y: f32},"
      " nodes: [{name: a, map: x = 1, device: 0}, {name: b, map: y = x, device: 1}]}";
  const hd_program *program;
  HD_TRY(expand(source_of((hd_bytes){GRAPH, strlen(GRAPH)}, arena), arena, &program, err));
  hd_machine machine = hd_machine_uniform(DEVICE_COUNT, arena);
  return plan(program, &machine, arena, out, err);
}

static hd_status fuzz_trace(hd_bytes input, hd_arena *arena, hd_error *err) {
  static const hd_plan *traced;
  static hd_arena *kept;
  if (!kept) HD_TRY(hd_arena_run(plan_for_traces, (void *)&traced, &kept, err));
  hd_measured measured;
  return hd_load_trace(source_of(input, arena), traced, arena, &measured, err);
}

// ---- Arrays and code

static hd_status fuzz_npy(hd_bytes input, hd_arena *arena, hd_error *err) {
  hd_bytes contents = {hd_strndup(arena, input.data, input.size), input.size};
  hd_array array;
  HD_TRY(hd_array_parse("fuzz.npy", contents, HD_NOWHERE, arena, &array, err));
  for (int type = 0; type < HD_TYPE_COUNT; type++) {
    heddle_buffer_info buffer = {.name = "x", .type = (hd_type)type, .shape = array.shape};
    buffer.bytes = array.data.size / array.item_bytes * hd_type_size(buffer.type);
    size_t changed;
    if (hd_array_check(&array, &buffer, arena, err) == HEDDLE_OK)
      (void)hd_array_convert(&array, &buffer, HD_NEW_ARRAY(arena, char, buffer.bytes), &changed,
                             err);
  }
  return HEDDLE_OK;
}

// A refusal of one array, or of one type for it, does not end the input.
static void read_array(const char *path, hd_containers *open, hd_arena *arena, hd_error *err) {
  enum { MOST_BYTES = 1 << 16 };
  hd_array_source source;
  if (hd_array_source_open(path, HD_NOWHERE, open, arena, &source, err) != HEDDLE_OK) return;
  for (int type = 0; type < HD_TYPE_COUNT; type++) {
    heddle_buffer_info buffer = {.name = "x", .type = (hd_type)type, .shape = source.array.shape};
    size_t size = buffer.bytes = hd_type_size(buffer.type), changed;
    for (uint32_t axis = 0; axis < buffer.shape.rank; axis++)
      if (__builtin_mul_overflow(buffer.bytes, buffer.shape.extents[axis], &buffer.bytes)) return;
    if (buffer.bytes > MOST_BYTES || hd_array_source_check(&source, &buffer, arena, err)) continue;
    hd_span wanted = {type % 2 ? buffer.bytes / size / 2 : 0, buffer.bytes / size};
    hd_status status =
        hd_array_source_read(&source, &buffer, &wanted, 1, HD_NEW_ARRAY(arena, char, buffer.bytes),
                             &changed, arena, err);
    require(status == HEDDLE_OK || status == HEDDLE_INVALID, hd_error_message(err));
  }
}

static void close_descriptor(void *fd) { close(*(int *)fd); }

// The input is a file in memory, which counts as open already under the name `file`.
static hd_status fuzz_container(const char *file, hd_bytes input, hd_arena *arena, hd_error *err) {
  int *fd = HD_NEW(arena, int);
  *fd = memfd_create(file, 0);
  require(write(*fd, input.data, input.size) == (ssize_t)input.size, "cannot make a file");
  hd_arena_defer(arena, close_descriptor, fd);
  const hd_container *container;
  HD_TRY(hd_container_open(hd_format(arena, "/proc/self/fd/%d", *fd),
                           hd_container_kind_of(file, strlen(file)), arena, &container, err));
  hd_containers open = {.arena = arena};
  *hd_table_name_slot(&open.ids, file, arena) = 0;
  HD_PUSH(arena, open.all, container);
  read_array(file, &open, arena, err);
  read_array(hd_format(arena, "%s#w{0}", file), &open, arena, err);
  for (uint32_t id = 0; id < container->members.count; id++)
    read_array(hd_format(arena, "%s#%s", file, container->members.items[id].name), &open, arena,
               err);
  return HEDDLE_OK;
}

static hd_status fuzz_safetensors(hd_bytes input, hd_arena *arena, hd_error *err) {
  return fuzz_container("fuzz.safetensors", input, arena, err);
}

static hd_status fuzz_npz(hd_bytes input, hd_arena *arena, hd_error *err) {
  return fuzz_container("fuzz.npz", input, arena, err);
}

// An entry that the rules allow is copied into a wrapper, a part kernel and a merged kernel.
static void wrap(const hd_ptx *ptx, const hd_ptx_item *entry, hd_arena *arena) {
  enum { ARCH = 90 };
  hd_legality legality = hd_ptx_judge(ptx, entry, ARCH, &(hd_ptx_origin){0}, arena);
  if (legality.to_rewriting || legality.to_batching) return;
  hd_wrapper wrapper = {.form = {.layout = HD_GRID_JOINED,
                                 .threads = 32,
                                 .has_chains = !legality.to_chaining,
                                 .overlap = HD_HANDS_OVER_AT_ONCE}};
  HD_PUSH(arena, wrapper.bodies, (hd_body){ptx, entry, .may_chain = !legality.to_chaining});
  hd_wrapper_module module = {.text = hd_text_new(arena)};
  hd_add_wrapper(&module, &wrapper, "wrapper", arena);
  hd_ptx_write_part(entry, "part", 0, true, &module.text);
  uint32_t param_count = hd_ptx_params(entry, arena).count,
           *params = hd_new_ids(arena, param_count);
  for (uint32_t i = 0; i < param_count; i++) params[i] = i;
  hd_merged_body body = {
      .keeps_branches = !legality.is_straight, .arg_count = param_count, .params = params};
  hd_merged_kernel merged = {.bodies = &body,
                             .body_count = 1,
                             .param_count = param_count,
                             .block = {32, 1, 1},
                             .coarsening = 1 + legality.is_straight,
                             .packing = 1};
  hd_add_merged_kernel(&module, &merged, wrapper.bodies.items, HD_NO_OVERLAP, "merged", arena);
}

static bool is_cancelled;
static void cancel(int signal) {
  (void)signal;
  __atomic_store_n(&is_cancelled, true, __ATOMIC_RELAXED);
}

// libFuzzer has SIGALRM.
static void cancel_soon(void) {
  static timer_t timer;
  static bool has_timer;
  if (!has_timer) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    require(has_timer = !timer_create(CLOCK_MONOTONIC, &event, &timer), "there is no timer");
  }
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL);
  __atomic_store_n(&is_cancelled, false, __ATOMIC_RELAXED);
}

// Mapping 0 is a buffer, which every argument points to. The module's variables follow.
static void map_memory(const hd_ptx_module *module, hd_kernel_launch *launch, hd_arena *arena) {
  enum { BUFFER_BYTES = 4096 };
  uint32_t count = launch->mapping_count = 1 + module->globals.count;
  hd_mapping *mappings = HD_NEW_ARRAY(arena, hd_mapping, count);
  char **bases = HD_NEW_ARRAY(arena, char *, count);
  for (uint32_t m = 0; m < count; m++) {
    uint64_t bytes = m ? module->globals.items[m - 1].bytes : BUFFER_BYTES;
    mappings[m] =
        (hd_mapping){.name = "x", .end = bytes, .shape = {1, {(int64_t)bytes}}, .element_bytes = 1};
    if (bytes > BUFFER_BYTES) continue;
    hd_arena_defer(arena, free, bases[m] = calloc(1, bytes));
    if (m) (void)hd_ptx_initialize(module, &module->globals.items[m - 1], bases[m]);
  }
  launch->mappings = mappings;
  launch->bases = bases;
}

// Every parameter is a pointer, or a number, or not known.
static void find_footprint(const hd_ptx_kernel *kernel, hd_arena *arena) {
  const char *why;
  uint8_t *params = HD_NEW_ARRAY(arena, uint8_t, kernel->param_bytes),
          *kinds = HD_NEW_ARRAY(arena, uint8_t, kernel->param_bytes);
  for (uint32_t byte = 0; byte < kernel->param_bytes; byte++) {
    params[byte] = byte % HD_SLOT_BYTES ? 0 : 77;
    kinds[byte] = (uint8_t)((HD_BYTE_OF_POINTER + byte / HD_SLOT_BYTES) % 3);
  }
  hd_footprint_query query = {hd_slice_kernel(kernel, arena, &why),
                              {48, 2, 1, 9, 3, 1},
                              .end = {48, 2, 1, 9, 3, 1},
                              params,
                              kinds};
  if (!query.slice) return;
  hd_footprint found = hd_find_footprint(&query, arena, hd_arena_child(arena));
  hd_pointee pointee = {&(heddle_shape){3, {5, 7, 11}}, 4, 44};
  for (const hd_section *s = found.sections.items; s < found.sections.items + found.sections.count;
       s++) {
    hd_region boxes = {0};
    int64_t element;
    hd_section_boxes(s, &pointee, arena, &boxes);
    if (!boxes.count) continue;
    hd_sections_cover(&s, 1, &pointee, boxes.items, arena);
    hd_section_element_in(s, &pointee, boxes.items, arena, &element);
  }
}

static void interpret(const hd_ptx *ptx, const hd_ptx_item *entry, hd_arena *arena) {
  enum { MOST_BYTES = 1 << 16 };
  hd_ptx_module module = hd_ptx_list_globals(ptx, HD_FIRST_REGION + 1, arena);
  hd_ptx_kernel kernel;
  const hd_ptx_token *where;
  if (hd_ptx_decode(&module, entry, arena, &kernel, &where, NULL) != HEDDLE_OK ||
      kernel.param_bytes > MOST_BYTES || kernel.dynamic_shared > MOST_BYTES)
    return;
  find_footprint(&kernel, arena);
  uint64_t *params = HD_NEW_ARRAY(arena, uint64_t, kernel.param_bytes / 8 + 1);
  for (uint32_t k = 0; k <= kernel.param_bytes / 8; k++)
    params[k] = hd_region_address(HD_FIRST_REGION) + UINT64_C(64) * k;
  hd_declared_view view = {0, HD_READ_WRITE, {1, {0}, {2048}}};
  hd_kernel_launch launch = {.grid = {2, 2, 1},
                             .block = {20, 2, 1},
                             .cluster = {2, 1, 1},
                             .shared_bytes = 256,
                             .is_cooperative = true,
                             .params = (const char *)params,
                             .views = &view,
                             .view_count = 1,
                             .is_cancelled = &is_cancelled};
  map_memory(&module, &launch, arena);
  hd_runner *runner = hd_runner_create(hd_thread_pool_create(arena), arena);
  for (int is_checked = 0; is_checked < 2; is_checked++) {
    hd_kernel_fault fault;
    launch.code =
        hd_thread_code(&kernel, &(hd_interpreter_options){.is_checked = is_checked}, arena);
    cancel_soon();
    (void)hd_interpret(runner, &launch, &fault);
  }
}

static hd_status fuzz_ptx(hd_bytes input, hd_arena *arena, hd_error *err) {
  (void)err;
  const char *text = source_of(input, arena).text.data;
  hd_module_info info = {0};
  const hd_ptx *ptx = hd_ptx_parse(text, arena);
  if (!ptx) return HEDDLE_OK;
  hd_ptx_inspect(ptx, arena, &info);
  require(hd_ptx_parse(hd_ptx_fix_rounding(ptx, true, arena), arena) != NULL,
          "rounding breaks the PTX");
  for (uint32_t i = 0; i < info.entries.count; i++) {
    const hd_ptx_item *entry = hd_ptx_find(ptx, info.entries.items[i].symbol);
    wrap(ptx, entry, arena);
    if (entry->has_body) interpret(ptx, entry, arena);
  }
  return HEDDLE_OK;
}

static hd_status fuzz_cubin(hd_bytes input, hd_arena *arena, hd_error *err) {
  (void)err;
  hd_module_info info = {0};
  (void)hd_inspect_cubin(input, arena, &info);
  return HEDDLE_OK;
}

// ---- The entry

typedef hd_status (*target)(hd_bytes input, hd_arena *arena, hd_error *err);

static target chosen_target(void) {
  static const struct {
    const char *name;
    target run;
  } TARGETS[] = {{"graph", fuzz_graph},
                 {"expression", fuzz_expression},
                 {"topology", fuzz_topology},
                 {"profile", fuzz_profile},
                 {"trace", fuzz_trace},
                 {"npy", fuzz_npy},
                 {"safetensors", fuzz_safetensors},
                 {"npz", fuzz_npz},
                 {"ptx", fuzz_ptx},
                 {"cubin", fuzz_cubin}};
  const char *name = getenv("HEDDLE_FUZZ_TARGET");
  for (size_t i = 0; name && i < HD_COUNT(TARGETS); i++)
    if (hd_equal(name, TARGETS[i].name)) return TARGETS[i].run;
  fputs("HEDDLE_FUZZ_TARGET names no target\n", stderr);
  abort();
}

static hd_status run_target(void *input, hd_arena *arena, hd_error *err) {
  return chosen_target()(*(hd_bytes *)input, arena, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  hd_bytes input = {(const char *)data, size};
  hd_error err = {0};
  hd_status status = hd_arena_run(run_target, &input, NULL, &err);
  require(status == HEDDLE_OK || (status == HEDDLE_INVALID && err.message), hd_error_message(&err));
  hd_error_clear(&err);
  return 0;
}
