// Feeds the radar graph from a ring of buffers, with three frames in flight: while one is uploaded,
// one is computed and one is downloaded, and this thread fills the next.
//
//   frames [GRAPH [DEVICES]]      by default graphs/radar.yaml, on "auto"
#include <heddle/heddle.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAMES = 12, SLOTS = 3, RING = SLOTS + 1 };
enum {
  BEAMS = 4,
  PULSES = 32,
  SAMPLES = 512,
  CHIRP = SAMPLES / 16,
  CELLS = BEAMS * PULSES * SAMPLES
};

// One entry of the ring.
typedef struct {
  float echoes[CELLS][2];
  float power[CELLS];
  int64_t detections;
} frame;

static heddle_error *err;

static void check(heddle_status status) {
  if (status == HEDDLE_OK) return;
  fputs(heddle_error_text(err), stderr);
  exit(EXIT_FAILURE);
}

static float noise(void) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (float)(state >> 8) / (1 << 24) - 0.5F;
}

// Stands in for the receiver: a target moves away by 8 samples a frame.
static void acquire(frame *f, int number) {
  for (int i = 0; i < CELLS; i++) {
    int t = i % SAMPLES - (100 + 8 * number);
    float gain = t >= 0 && t < CHIRP ? 0.2F : 0, phase = 3.14159265F * (float)(t * t) / CHIRP;
    f->echoes[i][0] = noise() + gain * cosf(phase);
    f->echoes[i][1] = noise() + gain * sinf(phase);
  }
}

static void report(const frame *f, int number) {
  int peak = 0;
  for (int i = 0; i < CELLS; i++)
    if (f->power[i] > f->power[peak]) peak = i;
  printf("frame %d: %" PRId64 " detections, the strongest at range %d\n", number, f->detections,
         peak % SAMPLES);
}

static heddle_plan *compile(const char *path, const heddle_machine *machine) {
  const heddle_input_shape shape = {"echoes", {3, {BEAMS, PULSES, SAMPLES}}};
  const heddle_buffer_option constants[] = {{"pulse", HEDDLE_BUFFER_SHARED},
                                            {"window", HEDDLE_BUFFER_SHARED}};
  const heddle_options options = {.size = sizeof options,
                                  .input_shapes = &shape,
                                  .input_shape_count = 1,
                                  .slot_count = SLOTS,
                                  .buffer_options = constants,
                                  .buffer_option_count = 2};
  heddle_graph *graph;
  heddle_plan *plan;
  check(heddle_graph_load(path, &graph, &err));
  check(heddle_compile(graph, machine, &options, &plan, &err));
  heddle_graph_destroy(graph);
  return plan;
}

static void wait_or_explain(heddle_exec *exec, heddle_ticket ticket) {
  heddle_status status;
  while ((status = heddle_wait(exec, ticket, UINT64_C(10000000000), &err)) == HEDDLE_TIMEOUT) {
    char *text;
    check(heddle_exec_pending(exec, &text, &err));
    fputs(text, stderr);
    heddle_text_destroy(text);
  }
  check(status);
}

static void run(const heddle_plan *plan, heddle_exec *exec, frame *ring) {
  uint32_t echoes, power, detections;
  check(heddle_plan_find_buffer(plan, "echoes", &echoes, &err));
  check(heddle_plan_find_buffer(plan, "power", &power, &err));
  check(heddle_plan_find_buffer(plan, "detections", &detections, &err));
  heddle_ticket tickets[SLOTS] = {0};
  for (int n = 0; n < FRAMES + SLOTS; n++) {
    frame *f = &ring[n % RING];
    uint32_t slot = n % SLOTS;
    if (n < FRAMES) acquire(f, n);
    wait_or_explain(exec, tickets[slot]);  // For frame n - SLOTS. Ticket 0 is always over.
    if (n < FRAMES) {
      check(heddle_bind(exec, slot, echoes, f->echoes, sizeof f->echoes, &err));
      check(heddle_bind(exec, slot, power, f->power, sizeof f->power, &err));
      check(heddle_bind(exec, slot, detections, &f->detections, sizeof f->detections, &err));
      // NULL would put the frames in the order of the default stream, one at a time.
      check(heddle_launch(exec, slot, HEDDLE_NO_STREAM, &tickets[slot], &err));
    }
    if (n >= SLOTS) report(&ring[(n - SLOTS) % RING], n - SLOTS);
  }
}

int main(int argc, char **argv) {
  heddle_machine *machine;
  heddle_memory *ring;
  heddle_exec *exec;
  check(heddle_machine_open(argc > 2 ? argv[2] : "auto", NULL, &machine, &err));
  heddle_plan *plan = compile(argc > 1 ? argv[1] : "graphs/radar.yaml", machine);
  check(heddle_memory_create(machine, 0, HEDDLE_MEMORY_PINNED, RING * sizeof(frame), &ring, &err));
  check(heddle_exec_create(plan, &exec, &err));

  run(plan, exec, heddle_memory_data(ring));

  heddle_counters counters = {.size = sizeof counters};
  check(heddle_exec_counters(exec, &counters, &err));
  printf("%" PRIu64 " frames, each in flight for %.1f ms at the median\n", counters.finished,
         (double)counters.latency_median_ns / 1e6);
  heddle_exec_destroy(exec);
  heddle_memory_destroy(ring);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
}
