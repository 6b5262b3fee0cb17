// Calls every function of this release, and checks what it gives. It runs in a copy of its folder,
// to which plugin.c has been compiled as plugin.so.
#include <heddle/heddle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static heddle_error *err;

static void expect(int holds, int line) {
  if (holds) return;
  (void)fprintf(stderr, "tour.c:%d does not hold. %s\n", line, heddle_error_text(err));
  exit(1);
}

#define EXPECT(condition) expect(condition, __LINE__)
#define TRY(call) EXPECT((call) == HEDDLE_OK)
#define SIZED(type, name) type name = {.size = sizeof(type)}

static void expect_text(char *text, const char *part) {
  EXPECT(strstr(text, part) != NULL);
  heddle_text_destroy(text);
}

static void errors(void) {
  static const char text[] = "heddle: 1\nnodes: [mop: 1]";
  heddle_graph *graph;
  EXPECT(heddle_graph_parse(text, strlen(text), "a.yaml", &graph, &err) == HEDDLE_INVALID);
  EXPECT(heddle_error_status(err) == HEDDLE_INVALID && !strcmp(heddle_error_file(err), "a.yaml"));
  EXPECT(heddle_error_line(err) == 2 && heddle_error_column(err) == 9);
  EXPECT(strstr(heddle_error_message(err), "mop") != NULL);
  heddle_error_destroy(err);
  err = NULL;
  EXPECT(*heddle_version() && !strcmp(heddle_type_name(HEDDLE_BF16), "bf16"));
  EXPECT(heddle_type_size(HEDDLE_C128) == 16);
}

static void machines(void) {
  heddle_machine *all, *two, *one;
  SIZED(heddle_device_info, info);
  char *text;
  TRY(heddle_machine_open("cpu", "machine.yaml", &all, &err));
  heddle_machine_wake(all);
  EXPECT(!strcmp(heddle_machine_backend(all), "cpu") && !heddle_machine_notice(all));
  EXPECT(heddle_machine_measure(all, NULL) == HEDDLE_UNAVAILABLE);
  EXPECT(heddle_machine_device_count(all) == 5);
  TRY(heddle_machine_slice(all, 1, 2, &two, &err));
  EXPECT(heddle_machine_device_count(two) == 2);
  TRY(heddle_machine_select(two, 0, &one, &err));
  TRY(heddle_machine_device(one, 0, &info, &err));
  EXPECT(!strcmp(info.name, "half") && info.ordinal == -1 && info.numa == 1);
  EXPECT(info.sm_count == 66 && info.memory_bytes == 24000000000 && info.speed == 0.5);
  TRY(heddle_machine_render(one, "yaml", &text, &err));
  expect_text(text, "heddle_machine");
  heddle_machine_destroy(one);
  heddle_machine_destroy(two);
  heddle_machine_destroy(all);
}

// Of affine.yaml, as ids in any of its plans.
static uint32_t x_id, y_id, shift_id, gain_id;

static heddle_plan *compile_affine(const heddle_graph *graph, const heddle_machine *machine) {
  const heddle_setting setting = {"gain", "3"};
  const heddle_input_shape shape = {"x", {1, {2}}};
  const heddle_buffer_option shared = {"shift", HEDDLE_BUFFER_SHARED};
  const heddle_options options = {.size = sizeof options,
                                  .settings = &setting,
                                  .setting_count = 1,
                                  .input_shapes = &shape,
                                  .input_shape_count = 1,
                                  .capture = HEDDLE_CAPTURE_WHOLE,
                                  .as_written = 1,
                                  .stress_seed = 1,
                                  .slot_count = 2,
                                  .buffer_options = &shared,
                                  .buffer_option_count = 1,
                                  .checked = 1};
  SIZED(heddle_buffer_info, buffer);
  SIZED(heddle_scalar_info, scalar);
  heddle_plan *plan;
  char *text;
  float gain;
  EXPECT(!strcmp(heddle_graph_name(graph, HEDDLE_NAME_PARAM, 0), "n"));
  EXPECT(!strcmp(heddle_graph_name(graph, HEDDLE_NAME_SCALAR, 0), "gain"));
  EXPECT(heddle_graph_name(graph, HEDDLE_NAME_BUFFER, 2) &&
         !heddle_graph_name(graph, HEDDLE_NAME_BUFFER, 3));
  TRY(heddle_check(graph, "cpu:2", NULL, &options, &err));
  // No pass is promised.
  EXPECT(heddle_dump(graph, machine, &options, "no such pass", &text, NULL) == HEDDLE_INVALID);
  TRY(heddle_graph_buffer(graph, machine, &options, "y", &buffer, &err));
  EXPECT(buffer.role == HEDDLE_OUTPUT && buffer.bytes == 8);
  TRY(heddle_compile(graph, machine, &options, &plan, &err));
  EXPECT(heddle_plan_slot_count(plan) == 2 && heddle_plan_buffer_count(plan) == 3);
  EXPECT(heddle_plan_scalar_count(plan) == 1);
  TRY(heddle_plan_find_buffer(plan, "x", &x_id, &err));
  TRY(heddle_plan_find_buffer(plan, "y", &y_id, &err));
  TRY(heddle_plan_find_buffer(plan, "shift", &shift_id, &err));
  TRY(heddle_plan_find_scalar(plan, "gain", &gain_id, &err));
  TRY(heddle_plan_buffer(plan, x_id, &buffer, &err));
  EXPECT(buffer.type == HEDDLE_F32 && buffer.shape.extents[0] == 2 && buffer.needs_value);
  EXPECT(buffer.is_device_memory && buffer.alignment && buffer.alignment <= HEDDLE_ALIGNMENT);
  TRY(heddle_plan_scalar(plan, gain_id, &scalar, &err));
  memcpy(&gain, scalar.init, sizeof gain);
  EXPECT(!strcmp(scalar.name, "gain") && scalar.type == HEDDLE_F32 && gain == 3);
  return plan;
}

static void note_finish(heddle_ticket ticket, heddle_status status, void *user) {
  if (status == HEDDLE_OK) *(heddle_ticket *)user = ticket;
}

static void replays(const heddle_plan *plan, const heddle_machine *machine) {
  heddle_exec *exec;
  heddle_memory *memory;
  heddle_ticket ticket, finished = 0;
  SIZED(heddle_counters, counters);
  float x[2] = {1, 2}, y[2], gain = 10;
  char *text;
  void *captured;
  TRY(heddle_exec_create(plan, &exec, &err));
  EXPECT(!heddle_exec_notice(exec));
  TRY(heddle_memory_create(machine, 0, HEDDLE_MEMORY_PINNED, sizeof x, &memory, &err));
  float *pinned = heddle_memory_data(memory);
  pinned[0] = 5, pinned[1] = 6;
  TRY(heddle_write(exec, 0, x_id, x, sizeof x, &err));
  TRY(heddle_bind(exec, 1, x_id, pinned, sizeof x, &err));
  TRY(heddle_launch(exec, 0, NULL, NULL, &err));
  TRY(heddle_set(exec, gain_id, &gain, sizeof gain, &err));
  TRY(heddle_launch(exec, 1, HEDDLE_NO_STREAM, &ticket, &err));
  TRY(heddle_on_finish(exec, ticket, note_finish, &finished, &err));
  TRY(heddle_wait(exec, ticket, HEDDLE_FOREVER, &err));
  TRY(heddle_read(exec, 0, y_id, y, sizeof y, &err));
  EXPECT(y[0] == 4 && y[1] == 7);
  TRY(heddle_read(exec, 1, y_id, y, sizeof y, &err));
  EXPECT(y[0] == 51 && y[1] == 61);
  EXPECT(heddle_exec_graph(exec, 0, &captured, NULL) == HEDDLE_UNAVAILABLE);
  TRY(heddle_write_file(exec, 0, x_id, "row.npy", NULL, &err));
  TRY(heddle_exec_pending(exec, &text, &err));
  EXPECT(!*text);
  heddle_text_destroy(text);
  TRY(heddle_exec_counters(exec, &counters, &err));
  EXPECT(counters.finished == 2 && counters.bytes_in == 8 && counters.latency_count == 1);
  heddle_exec_reset_latencies(exec);
  TRY(heddle_exec_counters(exec, &counters, &err));
  EXPECT(counters.launched == 2 && counters.latency_count == 0);
  heddle_exec_destroy(exec);
  EXPECT(finished == 2);
  heddle_memory_destroy(memory);
}

static void traces(const heddle_plan *plan) {
  const heddle_trace_options options = {
      .size = sizeof options, .replay_count = 1, .slice_limit = 9};
  const float x[2] = {0};
  heddle_exec *exec;
  uint64_t left_out;
  char *text;
  TRY(heddle_exec_create_traced(plan, &options, &exec, &err));
  TRY(heddle_write(exec, 0, x_id, x, sizeof x, &err));
  TRY(heddle_launch(exec, 0, NULL, NULL, &err));
  TRY(heddle_exec_trace(exec, &text, &left_out, &err));
  heddle_exec_destroy(exec);
  TRY(heddle_file_save("tour.json", text, strlen(text), &err));
  expect_text(text, "affine");
  EXPECT(left_out == 0);
  TRY(heddle_plan_overlay(plan, "tour.json", &text, &err));
  expect_text(text, "<html");
  TRY(heddle_plan_render(plan, "dot", &text, &err));
  expect_text(text, "digraph");
}

static const heddle_buffer_info row = {
    .size = sizeof row, .name = "row", .type = HEDDLE_F32, .shape = {1, {2}}, .bytes = 8};

static void files(void) {
  const double values[2][2] = {{1, 2}, {3, 0.1}};
  heddle_buffer_info all = {
      .size = sizeof all, .name = "all", .type = HEDDLE_F64, .shape = {2, {2, 2}}, .bytes = 32};
  heddle_array *array;
  heddle_reader *reader;
  float read[4];
  size_t changed;
  uint64_t count;
  TRY(heddle_array_save("tour.npy", &all, values, &err));
  TRY(heddle_array_load("tour.npy", &array, &err));
  all.type = HEDDLE_F32, all.bytes = sizeof read;
  TRY(heddle_array_convert(array, &all, read, &changed, &err));
  EXPECT(heddle_array_shape(array)->rank == 2 && read[2] == 3 && changed == 1);
  heddle_array_destroy(array);
  TRY(heddle_reader_open("tour.npy", &reader, &err));
  TRY(heddle_reader_count(reader, &row, &count, &err));
  TRY(heddle_reader_read(reader, &row, 1, read, &changed, &err));
  EXPECT(heddle_reader_shape(reader)->rank == 2 && count == 2 && read[0] == 3);
  size_t changed_in_second = changed;
  read[2] = read[0];
  TRY(heddle_reader_read(reader, &row, 0, read, &changed, &err));
  EXPECT(read[0] == 1 && read[2] == 3 && changed + changed_in_second == 1);
  heddle_reader_destroy(reader);
}

static void formats(void) {
  unsigned char header[HEDDLE_MAX_HEADER_BYTES], first[HEDDLE_FORMAT_BYTES] = {0};
  const uint64_t count = 3;
  size_t bytes;
  EXPECT(!strcmp(heddle_array_name("a.npz#b"), "b") && !heddle_array_name("a.npy"));
  TRY(heddle_array_header("a.npy", &row, &count, header, &bytes, &err));
  EXPECT(bytes > 10 && !memcmp(header + 1, "NUMPY", 5));
  TRY(heddle_array_check_raw("a.raw", HEDDLE_F32, first, sizeof first, &err));
  EXPECT(heddle_array_check_raw("a", HEDDLE_F32, header, bytes, NULL) == HEDDLE_INVALID);
  TRY(heddle_array_check_save("a.npy", &row, &err));
  EXPECT(heddle_array_check_save("a.csv", &row, NULL) == HEDDLE_INVALID);
  EXPECT(heddle_path_overlap("a.npz#b", "./a.npz") == HEDDLE_SAME_NAME);
  EXPECT(heddle_path_overlap("a.npz", "b.npz") == HEDDLE_APART);
}

// Commits and destroys an output, and gives the last number of the row that is then at `path`.
static float committed(heddle_output *output, const char *part, const char *path) {
  heddle_array *array;
  float read[2];
  TRY(heddle_output_commit(output, part, &err));
  heddle_output_destroy(output);
  TRY(heddle_array_load(path, &array, &err));
  TRY(heddle_array_convert(array, &row, read, NULL, &err));
  heddle_array_destroy(array);
  return read[1];
}

static void outputs(void) {
  const float rows[4][2] = {{0, 1}, {0, 2}, {0, 3}, {0, 4}};
  const heddle_named_array arrays[] = {{NULL, &row, rows[0]}, {"bias", &row, rows[2]}};
  heddle_output *output;
  int fd;
  TRY(heddle_output_create("row.raw", &output, &err));
  EXPECT(strstr(heddle_output_target(output), "row.raw") != NULL);
  TRY(heddle_output_write(output, rows[0], row.bytes, &err));
  EXPECT(committed(output, NULL, "row.raw") == 1);
  TRY(heddle_output_create("row.npy", &output, &err));
  TRY(heddle_output_write_array(output, &row, rows[1], &err));
  EXPECT(committed(output, NULL, "row.npy") == 2);
  TRY(heddle_output_create("rows.safetensors", &output, &err));
  TRY(heddle_output_write_arrays(output, arrays, 2, &err));
  EXPECT(committed(output, NULL, "rows.safetensors#bias") == 3);
  TRY(heddle_output_create("row.raw", &output, &err));
  TRY(heddle_output_open(output, "row.part", &fd, &err));
  EXPECT(write(fd, rows[3], row.bytes) == 8 && close(fd) == 0);
  EXPECT(committed(output, "row.part", "row.raw") == 4);
}

// Takes the bias of arrays.yaml from the file that `outputs` wrote.
static void files_of_a_plan(const heddle_machine *machine) {
  const heddle_setting other = {"model.npz", "rows.safetensors"};
  const heddle_options options = {.size = sizeof options, .files = &other, .file_count = 1};
  heddle_graph *graph;
  heddle_plan *plan;
  int has_graph = 0, has_bias = 0;
  TRY(heddle_graph_load("arrays.yaml", &graph, &err));
  TRY(heddle_compile(graph, machine, &options, &plan, &err));
  for (uint32_t id = 0; id < heddle_plan_file_count(plan); id++) {
    SIZED(heddle_file_info, file);
    TRY(heddle_plan_file(plan, id, &file, &err));
    has_graph |= file.kind == HEDDLE_FILE_GRAPH && strstr(file.path, "arrays.yaml");
    has_bias |= file.kind == HEDDLE_FILE_ARRAY && strstr(file.path, other.value) &&
                !strcmp(file.buffer, "bias") && !strcmp(file.array, "bias");
  }
  EXPECT(has_graph && has_bias);
  heddle_plan_destroy(plan);
  heddle_graph_destroy(graph);
}

static void parts(const heddle_graph *graph) {
  const heddle_parted_buffer parted = {"y", 0};
  const heddle_buffer_option loose[] = {{"x", HEDDLE_BUFFER_IN_PLACE | HEDDLE_BUFFER_UNALIGNED}};
  const heddle_options options = {.size = sizeof options,
                                  .buffer_options = loose,
                                  .buffer_option_count = 1,
                                  .parted_buffers = &parted,
                                  .parted_buffer_count = 1};
  _Alignas(HEDDLE_ALIGNMENT) float x[5] = {0, 1, 2, 3, 4}, y[2][HEDDLE_ALIGNMENT];
  heddle_machine *machine;
  heddle_plan *plan;
  heddle_exec *exec;
  heddle_ticket ticket;
  TRY(heddle_machine_open("cpu:2", NULL, &machine, &err));
  TRY(heddle_compile(graph, machine, &options, &plan, &err));
  TRY(heddle_exec_create(plan, &exec, &err));
  TRY(heddle_bind(exec, 0, x_id, x + 1, 4 * sizeof *x, &err));
  for (uint32_t device = 0; device < 2; device++) {
    SIZED(heddle_part_info, part);
    TRY(heddle_plan_part(plan, y_id, device, &part, &err));
    EXPECT(part.axis == 0 && part.first == 2L * device && part.shape.extents[0] == 2);
    EXPECT(part.bytes == 8 && part.alignment <= HEDDLE_ALIGNMENT);
    TRY(heddle_bind_part(exec, 0, y_id, device, y[device], part.bytes, &err));
  }
  TRY(heddle_launch(exec, 0, NULL, &ticket, &err));
  TRY(heddle_wait(exec, ticket, HEDDLE_FOREVER, &err));
  EXPECT(y[0][0] == 3 && y[0][1] == 5 && y[1][0] == 7 && y[1][1] == 9);
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
}

// Cpu devices share nothing, so there is no event to use.
static void sharing(const heddle_machine *machine) {
  heddle_ipc_handle handle = {.bytes = 8};
  heddle_memory *memory;
  heddle_event *event;
  EXPECT(heddle_memory_create_shared(machine, 0, 8, &handle, &memory, NULL) == HEDDLE_UNAVAILABLE);
  handle.bytes = 8;
  EXPECT(heddle_memory_import(machine, 0, &handle, &memory, NULL) == HEDDLE_UNAVAILABLE);
  EXPECT(heddle_event_create(machine, 0, &handle, &event, NULL) == HEDDLE_UNAVAILABLE);
  handle.bytes = 0;
  EXPECT(heddle_event_import(machine, 0, &handle, &event, NULL) == HEDDLE_UNAVAILABLE);
  EXPECT(!memory && !event);
  EXPECT(heddle_event_record(event, NULL, NULL) == HEDDLE_INVALID);
  EXPECT(heddle_event_wait(event, NULL, NULL) == HEDDLE_INVALID);
  heddle_event_destroy(event);
}

// The transport of a rank that is alone, and so has no messages.
static int gather_own(void *user, const void *own, void *all, size_t bytes) {
  (void)user;
  memcpy(all, own, bytes);
  return 0;
}

static int refuse_send(void *user, uint32_t peer, uint32_t tag, const void *data, size_t bytes,
                       heddle_request *request) {
  (void)user, (void)peer, (void)tag, (void)data, (void)bytes, (void)request;
  return 1;
}

static int refuse_receive(void *user, uint32_t peer, uint32_t tag, void *data, size_t bytes,
                          heddle_request *request) {
  return refuse_send(user, peer, tag, data, bytes, request);
}

static int refuse_test(void *user, heddle_request *request, int *is_done) {
  (void)user, (void)request, (void)is_done;
  return 1;
}

static int probe_nothing(void *user, uint32_t tag, int *is_waiting, uint32_t *peer) {
  (void)user, (void)tag, (void)peer;
  *is_waiting = 0;
  return 0;
}

static void count_release(void *user) { ++*(int *)user; }

static void clusters(const heddle_graph *graph, const heddle_machine *own) {
  int releases = 0;
  const heddle_transport transport = {.size = sizeof transport,
                                      .rank_count = 1,
                                      .user = &releases,
                                      .gather_all = gather_own,
                                      .send = refuse_send,
                                      .receive = refuse_receive,
                                      .test = refuse_test,
                                      .probe = probe_nothing,
                                      .release = count_release};
  float x[4] = {1, 2, 3, 4}, y[4];
  heddle_machine *machine;
  heddle_plan *plan;
  heddle_exec *exec;
  heddle_region region;
  TRY(heddle_machine_join(own, &transport, NULL, HEDDLE_MESSAGING_TRANSPORT, &machine, &err));
  TRY(heddle_compile(graph, machine, NULL, &plan, &err));
  EXPECT(heddle_plan_regions(plan, y_id, HEDDLE_OUTPUT, &region, 1) == 1);
  EXPECT(region.first[0] == 0 && region.end[0] == 4);
  TRY(heddle_exec_create(plan, &exec, &err));
  TRY(heddle_write(exec, 0, x_id, x, sizeof x, &err));
  TRY(heddle_launch(exec, 0, NULL, NULL, &err));
  TRY(heddle_read(exec, 0, y_id, y, sizeof y, &err));
  EXPECT(y[3] == 9);
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
  EXPECT(releases == 1);
}

static void pass_items(heddle_stream *stream) {
  SIZED(heddle_stream_item, item);
  TRY(heddle_stream_limit(stream, 5, &err));
  for (uint32_t ready = 0; ready != HEDDLE_STREAM_ENDED;) {
    TRY(heddle_stream_poll(stream, HEDDLE_STREAM_ANY, HEDDLE_FOREVER, &ready, &err));
    if (ready & HEDDLE_STREAM_ROOM) {
      TRY(heddle_stream_acquire(stream, 0, &item, &err));
      for (int i = 0; i < 4; i++) ((float *)item.data[x_id])[i] = (float)item.index;
      TRY(heddle_stream_submit(stream, &err));
    }
    if (ready & HEDDLE_STREAM_RESULT) {
      TRY(heddle_stream_collect(stream, 0, &item, &err));
      EXPECT(((float *)item.data[y_id])[3] == 10 * (float)item.index + 7);
    }
  }
}

static void streams(const heddle_graph *graph, const heddle_machine *machine) {
  const char *const carried[] = {"x", "y"};
  const heddle_stream_options options = {sizeof options, 2, HEDDLE_STREAM_SPREAD, carried, 2, 3};
  SIZED(heddle_stream_info, info);
  SIZED(heddle_stream_share, share);
  heddle_stream *stream;
  float gain = 10, shift = 7;
  TRY(heddle_stream_create(graph, machine, NULL, &options, &stream, &err));
  EXPECT(heddle_plan_slot_count(heddle_stream_plan(stream)) == 2);
  TRY(heddle_stream_set(stream, gain_id, &gain, sizeof gain, &err));
  TRY(heddle_stream_write(stream, shift_id, &shift, sizeof shift, &err));
  EXPECT(heddle_stream_read(stream, shift_id, &shift, sizeof shift, NULL) == HEDDLE_INVALID);
  pass_items(stream);
  TRY(heddle_stream_describe(stream, &info, &err));
  EXPECT(info.mode == HEDDLE_STREAM_SPREAD && info.depth == 2 && info.collected == 5);
  TRY(heddle_stream_device(stream, 0, &share, &err));
  EXPECT(share.items == 5 && share.share == 1);
  heddle_stream_destroy(stream);
}

// Runs a graph once, destroys it, and gives the last of the three numbers in its output `y`.
static int32_t result_of(heddle_graph *graph, const heddle_machine *machine) {
  heddle_plan *plan;
  heddle_exec *exec;
  uint32_t id;
  int32_t y[3];
  TRY(heddle_compile(graph, machine, NULL, &plan, &err));
  heddle_graph_destroy(graph);
  TRY(heddle_plan_find_buffer(plan, "y", &id, &err));
  TRY(heddle_exec_create(plan, &exec, &err));
  TRY(heddle_launch(exec, 0, NULL, NULL, &err));
  TRY(heddle_read(exec, 0, id, y, sizeof y, &err));
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
  return y[2];
}

static int add_user(const heddle_host_call *call) {
  for (uint32_t i = 0; i < call->block[0]; i++)
    (*(int32_t **)call->args[0])[i] += *(const int32_t *)call->user;
  return 0;
}

static void build_nodes(heddle_builder *b) {
  heddle_build_map(b, heddle_build_for(b, HEDDLE_TOP, "i in range(3)"), "m[i] = i");
  heddle_build_gemm(b, HEDDLE_TOP, "m", "m", "square");  // Its rows are 0, 3 and 6.
  heddle_build_fft(b, HEDDLE_TOP, "square", "spectrum");
  heddle_build_reduce(b, HEDDLE_TOP, "sums = sum(i32(real(spectrum[:, :1]) + 0.5), axis=1)");
  heddle_build_copy(b, HEDDLE_TOP, "sums", "y");                                             // 18
  heddle_build_map(b, heddle_build_repeat(b, HEDDLE_TOP, "2"), "y = y + step");              // 20
  heddle_build_call(b, heddle_build_while(b, HEDDLE_TOP, "y[2] < 50", "9"), "double", "y");  // 80
  heddle_item choice = heddle_build_if(b, HEDDLE_TOP, "step < 0");
  heddle_build_map(b, choice, "y = 0");
  heddle_item launch = heddle_build_launch(b, heddle_build_else(b, choice), "add", "y");
  heddle_build_set(b, launch, "grid", "1");
  heddle_build_list(b, launch, "block", "n, 1");
}

static heddle_graph *build(void) {
  static int32_t amount = 100;
  const heddle_external_kernel add = {
      .size = sizeof add, .name = "add", .host = add_user, .user = &amount};
  heddle_builder *b;
  heddle_graph *graph;
  TRY(heddle_builder_create(NULL, &b, &err));
  heddle_build_param(b, "n", heddle_builder_format(b, "%d", 3));
  heddle_build_set(b, heddle_build_scalar(b, "step", "i32"), "init", "1");
  heddle_build_buffer(b, HEDDLE_TEMP, "m", "f32[n, n]");
  heddle_build_buffer(b, HEDDLE_TEMP, "square", "f32[n, n]");
  heddle_build_buffer(b, HEDDLE_TEMP, "spectrum", "c64[n, 2]");
  heddle_build_buffer(b, HEDDLE_STATE, "sums", "i32[n]");
  heddle_build_buffer(b, HEDDLE_OUTPUT, "y", "i32[n]");
  heddle_build_kernel(b, "add", "inout i32 y");
  heddle_build_map(b, heddle_build_graph(b, "double", "inout i32 x"), "x *= 2");
  build_nodes(b);
  TRY(heddle_builder_finish(b, &graph, &err));
  heddle_builder_destroy(b);
  TRY(heddle_graph_register(graph, &add, &err));
  return graph;
}

int main(void) {
  heddle_machine *machine;
  heddle_graph *graph;
  char *text;
  errors();
  machines();
  files();
  formats();
  outputs();
  TRY(heddle_machine_open("cpu:1", NULL, &machine, &err));
  files_of_a_plan(machine);
  sharing(machine);
  TRY(heddle_graph_load("affine.yaml", &graph, &err));
  heddle_plan *plan = compile_affine(graph, machine);
  replays(plan, machine);
  traces(plan);
  heddle_plan_destroy(plan);
  parts(graph);
  clusters(graph, machine);
  streams(graph, machine);
  TRY(heddle_tune(graph, machine, NULL, &text, &err));
  expect_text(text, "heddle_profile");
  heddle_graph_destroy(graph);

  EXPECT(result_of(build(), machine) == 180);
  TRY(heddle_graph_load("external.yaml", &graph, &err));
  TRY(heddle_graph_load_plugin(graph, "plugin.so", &err));
  EXPECT(result_of(graph, machine) == 12);
  heddle_machine_destroy(machine);
  return 0;
}
