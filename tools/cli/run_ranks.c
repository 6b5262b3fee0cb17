// `heddle-mpi run`: one graph on the devices of all ranks. Only the leader reports.
#include <stdlib.h>
#include <xxhash.h>

#include "tools/cli/outputs.h"
#include "tools/cli/ranks.h"
#include "tools/cli/shared_files.h"
#include "tools/cli/timing.h"

// heddle_compile compares the rest.
static void require_same_run(const arguments *args, communicator members) {
  uint64_t hash = 2 * args->replays + args->json,
           *all = allocate((size_t)members.size, sizeof hash);
  const pair_list *lists[] = {&args->inputs, &args->outputs};
  for (int l = 0; l < 2; l++)
    for (const heddle_setting *s = lists[l]->items; s < lists[l]->items + lists[l]->count; s++)
      hash = XXH3_64bits_withSeed(s->name, strlen(s->name), hash + (uint64_t)l);
  for (const heddle_setting *s = lists[1]->items; s < lists[1]->items + lists[1]->count; s++)
    hash = XXH3_64bits_withSeed(s->value, strlen(s->value), hash);
  gather_at_leader(&hash, all, sizeof hash);
  for (int rank = 1; !members.rank && rank < members.size; rank++)
    if (all[rank] != hash)
      refuse("ranks 0 and %d differ in their --in, --out, --replays or --json", rank);
  free(all);
}

static heddle_machine *join_devices(const arguments *args, communicator members) {
  heddle_error *err;
  heddle_machine *own, *all;
  uint32_t first;
  bool is_auto = !args->devices || equal(args->devices, "auto");
  require(heddle_machine_open(args->checked && is_auto ? "cpu:1" : args->devices, NULL, &own, &err),
          &err);
  if (heddle_machine_notice(own)) note("%s", heddle_machine_notice(own));
  own = take_own_devices(args, members, own, &first);
  heddle_transport transport = open_transport();
  require(heddle_machine_join(own, &transport, args->topology, args->messaging, &all, &err), &err);
  heddle_machine_destroy(own);
  return all;
}

// Only its header is read.
static heddle_shape shape_of_file(const char *path) {
  heddle_error *err;
  heddle_reader *reader = NULL;
  heddle_array *array = NULL;
  require(heddle_array_name(path) ? heddle_array_load(path, &array, &err)
                                  : heddle_reader_open(path, &reader, &err),
          &err);
  const heddle_shape *found = array ? heddle_array_shape(array) : heddle_reader_shape(reader);
  heddle_shape shape = found ? *found : (heddle_shape){0};
  heddle_array_destroy(array);
  heddle_reader_destroy(reader);
  return shape;
}

static heddle_plan *compile_on_ranks(const arguments *args, communicator members,
                                     const char **backend) {
  heddle_error *err;
  heddle_plan *plan;
  heddle_graph *graph = load_graph(args);
  heddle_machine *machine = join_devices(args, members);
  heddle_options options = options_of(args);
  heddle_input_shape *shapes = allocate(args->inputs.count, sizeof *shapes);
  for (size_t i = 0; i < args->inputs.count; i++)
    shapes[i] = (heddle_input_shape){args->inputs.items[i].name,
                                     shape_of_file(args->inputs.items[i].value)};
  options.input_shapes = shapes;
  options.input_shape_count = args->inputs.count;
  require(heddle_compile(graph, machine, &options, &plan, &err), &err);
  *backend = heddle_machine_backend(machine);
  free(shapes);
  heddle_machine_destroy(machine);
  heddle_graph_destroy(graph);
  return plan;
}

static void upload(const heddle_setting *in, communicator members, const heddle_plan *plan,
                   heddle_exec *exec) {
  heddle_error *err;
  size_t rounded;
  uint32_t id = find_buffer(plan, in->name, HEDDLE_INPUT);
  require(heddle_write_file(exec, 0, id, in->value, &rounded, &err), &err);
  if (!all_agree(members, !rounded))
    note("values in '%s' were rounded to %s", in->value,
         heddle_type_name(describe_buffer(plan, id).type));
}

// One rank has each element, and the others have zeros for it.
static void show_preview(communicator members, const heddle_buffer_info *info, uint32_t id,
                         heddle_exec *exec, FILE *to) {
  heddle_error *err;
  unsigned char own[PREVIEW_BYTES] = {0}, *all = allocate((size_t)members.size, sizeof own);
  void *data = reserve_buffer(info);
  require(heddle_read(exec, 0, id, data, info->bytes, &err), &err);
  memcpy(own, data, info->bytes < sizeof own ? info->bytes : sizeof own);
  release_buffer(info, data);
  gather_at_leader(own, all, sizeof own);
  for (size_t i = sizeof own; i < (size_t)members.size * sizeof own; i++)
    all[i % sizeof own] |= all[i];
  if (!members.rank) print_preview(info, all, to);
  free(all);
}

void run_on_ranks(const arguments *args, communicator members) {
  heddle_error *err;
  heddle_exec *exec;
  const char *backend;
  double start_ms = now_ms();
  if (args->trace) refuse("a run on several ranks cannot be traced");
  require_same_run(args, members);
  heddle_plan *plan = compile_on_ranks(args, members, &backend);
  check_outputs(args, plan);
  require_values(args, plan);
  check_results(args, plan);
  check_shared_outputs(args, members);

  require(heddle_exec_create(plan, &exec, &err), &err);
  if (heddle_exec_notice(exec)) note("%s", heddle_exec_notice(exec));
  for (size_t i = 0; i < args->inputs.count; i++)
    upload(&args->inputs.items[i], members, plan, exec);
  double setup_ms = now_ms() - start_ms;
  timing took = time_replays(exec, args->replays, args->timeout_ns);
  took.setup_ms = setup_ms;
  write_shared_outputs(args, members, plan, exec);
  for (uint32_t id = 0; !args->json && id < heddle_plan_buffer_count(plan); id++) {
    heddle_buffer_info info = describe_buffer(plan, id);
    if (info.role == HEDDLE_OUTPUT || info.role == HEDDLE_STATE)
      show_preview(members, &info, id, exec, stdout);
  }
  if (!members.rank) print_timing(&took, backend, args->json, stdout);
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
}
