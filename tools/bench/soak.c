// Replays with changing scalars and bindings, and rounds of load and destroy. Every result is held
// against the same arithmetic on the host, and memory against what it was a tenth of the way in.
#include <cuda_runtime_api.h>
#include <heddle/heddle.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 64, MOST_LANES = 16, RING = 8, SLOTS = 3 };

// What memory may grow by, in KiB. A GPU's is taken 2 MiB at a time.
enum { HEAP_SLACK = 256, RESIDENT_SLACK = 4096, GPU_SLACK = 2048 };

static const char GRAPH[] =
    "heddle: 1\n"
    "params: {lanes: 1, copies: 0, calls: 0}\n"
    "scalars: {gain: u32}\n"
    "inputs: {x: 'u32[lanes, 64]', ones: {type: 'f32[32, 32]', init: 1}}\n"
    "state: {total: 'u32[lanes, 64]'}\n"
    "outputs: {y: 'u32[64]', square: 'f32[32, 32]', spectra: 'c64[32, 17]'}\n"
    "nodes:\n"
    "  - for: l in range(lanes)\n"
    "    nodes: [{map: 'total[l] = total[l] * 3 + x[l] * gain', device: l % devices}]\n"
    "  - {if: copies, nodes: [map: 'y = total[lanes - 1]']}\n"
    "  - if: calls\n"
    "    nodes: [gemm: {a: ones, b: ones, c: square}, fft: {from: square, to: spectra}]\n";

typedef enum { IN_PLACE, PINNED, PAGEABLE } binding;

typedef struct {
  const char *name;
  int lanes;
  binding kind;
  bool has_calls;
  bool is_reloaded;  // It counts rounds, rather than replays.
  int share;         // In thousandths of the count.
} trial;

static const trial TRIALS[] = {
    {"replays, one node in place", 1, IN_PLACE, false, false, 900},
    {"replays, 16 nodes in place", MOST_LANES, IN_PLACE, false, false, 89},
    {"replays, pinned copies and callbacks", MOST_LANES, PINNED, false, false, 10},
    {"replays, pageable copies and callbacks", MOST_LANES, PAGEABLE, false, false, 1},
    {"rounds, in place", MOST_LANES, IN_PLACE, false, true, 500},
    {"rounds, pageable copies and callbacks", MOST_LANES, PAGEABLE, false, true, 450},
    {"rounds, gemm and fft", 1, PINNED, true, true, 50},
};

typedef struct {
  uint32_t x[RING][MOST_LANES * WIDTH];
  uint32_t y[RING][WIDTH];
} ring;

typedef struct {
  const trial *trial;
  heddle_plan *plan;
  heddle_exec *exec;
  heddle_memory *memory;
  ring *bound;  // May be device memory...
  ring own;     // ...so this holds the same inputs, and the outputs that are expected.
  uint32_t sum[MOST_LANES * WIDTH];
  uint32_t gain_id, x_id, y_id, sum_id;
  uint64_t launched, asked, called;  // The last two count callbacks.
} rig;

static const char *devices = "0";
static heddle_error *err;

static void require(bool holds, const char *fault) {
  if (holds) return;
  fprintf(stderr, "FAILED: %s\n", fault);
  exit(EXIT_FAILURE);
}

static void check(heddle_status status) { require(status == HEDDLE_OK, heddle_error_text(err)); }

static size_t x_bytes(const rig *r) { return sizeof(uint32_t) * WIDTH * (size_t)r->trial->lanes; }

static void compile(rig *r, const heddle_machine *machine) {
  const trial *t = r->trial;
  const heddle_setting settings[] = {{"lanes", t->lanes == 1 ? "1" : "16"},
                                     {"copies", t->kind == IN_PLACE ? "0" : "1"},
                                     {"calls", t->has_calls ? "1" : "0"}};
  const heddle_buffer_option x = {"x", t->kind == IN_PLACE ? HEDDLE_BUFFER_IN_PLACE : 0};
  const heddle_options options = {.size = sizeof options,
                                  .settings = settings,
                                  .setting_count = 3,
                                  .slot_count = t->kind == IN_PLACE ? 1 : SLOTS,
                                  .buffer_options = &x,
                                  .buffer_option_count = 1};
  heddle_graph *graph;
  check(heddle_graph_parse(GRAPH, strlen(GRAPH), NULL, &graph, &err));
  check(heddle_compile(graph, machine, &options, &r->plan, &err));
  heddle_graph_destroy(graph);
  check(heddle_plan_find_scalar(r->plan, "gain", &r->gain_id, &err));
  check(heddle_plan_find_buffer(r->plan, "x", &r->x_id, &err));
  check(heddle_plan_find_buffer(r->plan, "y", &r->y_id, &err));
  check(heddle_plan_find_buffer(r->plan, "total", &r->sum_id, &err));
}

static void open_rig(rig *r, const trial *t) {
  static ring pageable;
  heddle_machine *machine;
  *r = (rig){.trial = t};
  check(heddle_machine_open(devices, NULL, &machine, &err));
  compile(r, machine);
  check(heddle_memory_create(machine, 0,
                             t->kind == IN_PLACE ? HEDDLE_MEMORY_DEVICE : HEDDLE_MEMORY_PINNED,
                             sizeof(ring), &r->memory, &err));
  heddle_machine_destroy(machine);
  check(heddle_exec_create(r->plan, &r->exec, &err));
  r->bound = t->kind == PAGEABLE ? &pageable : heddle_memory_data(r->memory);
  for (uint32_t at = 0; at < RING; at++) {
    for (uint32_t i = 0; i < MOST_LANES * WIDTH; i++)
      r->own.x[at][i] = (at * 4099 + i) * 2654435761U;
    if (t->kind != IN_PLACE) continue;
    check(heddle_bind(r->exec, 0, r->x_id, r->bound->x[at], x_bytes(r), &err));
    check(heddle_write(r->exec, 0, r->x_id, r->own.x[at], x_bytes(r), &err));
  }
  if (t->kind != IN_PLACE) *r->bound = r->own;
}

static void count_call(heddle_ticket ticket, heddle_status status, void *user) {
  (void)ticket;
  ((rig *)user)->called += status == HEDDLE_OK;
}

static void check_output(rig *r, heddle_ticket ticket) {
  check(heddle_wait(r->exec, ticket, HEDDLE_FOREVER, &err));
  size_t at = (ticket - 1) % RING;
  require(memcmp(r->bound->y[at], r->own.y[at], sizeof r->own.y[at]) == 0, "an output is wrong");
}

static void replay(rig *r) {
  bool copies = r->trial->kind != IN_PLACE;
  uint32_t at = r->launched % RING, slot = copies ? r->launched % SLOTS : 0;
  uint32_t gain = (uint32_t)r->launched * 40503 + 1, count = (uint32_t)r->trial->lanes * WIDTH;
  if (copies && r->launched >= SLOTS) check_output(r, r->launched + 1 - SLOTS);
  check(heddle_set(r->exec, r->gain_id, &gain, sizeof gain, &err));
  check(heddle_bind(r->exec, slot, r->x_id, r->bound->x[at], x_bytes(r), &err));
  if (copies)
    check(heddle_bind(r->exec, slot, r->y_id, r->bound->y[at], sizeof r->own.y[at], &err));
  check(heddle_launch(r->exec, slot, HEDDLE_NO_STREAM, &r->launched, &err));
  if (copies && at == 0) check(heddle_on_finish(r->exec, r->launched, count_call, r, &err));
  r->asked += copies && at == 0;
  for (uint32_t i = 0; i < count; i++) r->sum[i] = r->sum[i] * 3 + r->own.x[at][i] * gain;
  memcpy(r->own.y[at], r->sum + count - WIDTH, sizeof r->own.y[at]);
}

// Multiplying by 3 loses no bit, so one wrong replay spoils the sum for good.
static void check_state(rig *r) {
  uint32_t sum[MOST_LANES * WIDTH];
  check(heddle_read(r->exec, 0, r->sum_id, sum, x_bytes(r), &err));
  require(memcmp(sum, r->sum, x_bytes(r)) == 0, "the state is wrong");
}

static void check_calls(rig *r) {
  float spectra[32 * 17][2];
  uint32_t id;
  check(heddle_plan_find_buffer(r->plan, "spectra", &id, &err));
  check(heddle_read(r->exec, 0, id, spectra, sizeof spectra, &err));
  require(spectra[0][0] == 32 * 32, "the libraries' result is wrong");
}

static void close_rig(rig *r) {
  check_state(r);
  if (r->trial->has_calls) check_calls(r);
  heddle_exec_destroy(r->exec);
  require(r->called == r->asked, "a callback is missing");
  heddle_memory_destroy(r->memory);
  heddle_plan_destroy(r->plan);
}

static void run(rig *r, const trial *t, long count) {
  for (long i = 0; i < count; i++) {
    if (t->is_reloaded) open_rig(r, t);
    for (int j = 0; j < (t->is_reloaded ? SLOTS + 1 : 1); j++) replay(r);
    if (t->is_reloaded) close_rig(r);
  }
  if (!t->is_reloaded) check_state(r);
}

// In KiB.
typedef struct {
  long heap, resident, gpu;
} usage;

static usage measure(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  require(file && fgets(line, sizeof line, file) && strchr(line, ' '),
          "cannot read /proc/self/statm");
  fclose(file);
  size_t free_bytes = 0, total_bytes = 0;
  if (strncmp(devices, "cpu", 3) != 0)
    require(cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess, "cudaMemGetInfo");
  struct mallinfo2 heap = mallinfo2();
  return (usage){(long)((heap.uordblks + heap.hblkhd) >> 10),
                 strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) >> 10,
                 (long)((total_bytes - free_bytes) >> 10)};
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Returns whether memory stayed flat.
static bool soak(const trial *t, long count) {
  static rig r;
  long warming = (count + 9) / 10;
  double start = now();
  if (!t->is_reloaded) open_rig(&r, t);
  run(&r, t, warming);
  usage before = measure();
  run(&r, t, count - warming);
  usage after = measure();
  if (!t->is_reloaded) close_rig(&r);
  usage grown = {after.heap - before.heap, after.resident - before.resident,
                 after.gpu - before.gpu};
  bool is_flat =
      grown.heap <= HEAP_SLACK && grown.resident <= RESIDENT_SLACK && grown.gpu <= GPU_SLACK;
  printf("| %s | %ld | %.1f | %+ld | %+ld | %+ld | %s |\n", t->name, count, now() - start,
         grown.heap, grown.resident, grown.gpu, is_flat ? "right, flat" : "right, but GROWS");
  fflush(stdout);
  return is_flat;
}

static bool read_count(const char *text, long *count) {
  char *end;
  *count = strtol(text, &end, 10);
  return end != text && !*end && *count >= 0 && *count < 1L << 40;
}

int main(int argc, char **argv) {
  long replays = 10000000, rounds = 1000;
  for (int i = 1; i < argc; i += 2) {
    const char *value = i + 1 < argc ? argv[i + 1] : "";
    if (strcmp(argv[i], "--devices") == 0 && *value) {
      devices = value;
    } else if (!(strcmp(argv[i], "--replays") == 0 && read_count(value, &replays)) &&
               !(strcmp(argv[i], "--rounds") == 0 && read_count(value, &rounds))) {
      fputs("usage: soak [--replays 10000000] [--rounds 1000] [--devices 0]\n", stderr);
      return 2;
    }
  }
  puts(
      "| Soak | Count | Seconds | Heap, KiB | Resident, KiB | GPU, KiB | Result "
      "|\n|---|--:|--:|--:|--:|--:|---|");
  bool is_flat = true;
  for (const trial *t = TRIALS; t < TRIALS + sizeof TRIALS / sizeof *TRIALS; t++) {
    long count = (t->is_reloaded ? rounds : replays) * t->share / 1000;
    if (count) is_flat &= soak(t, count);
  }
  return is_flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
