// The rate of a stream from C: against its slowest stage, and over unequal parts of one GPU.
//
// usage: stream [stages] [parts]
#include <cuda_runtime_api.h>
#include <heddle/heddle.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char GRAPH[] =
    "heddle: 1\n"
    "params: {n: 1, rounds: 1}\n"
    "inputs: {x: \"u32[n]\"}\n"
    "outputs: {y: \"u32[n]\"}\n"
    "kernels:\n"
    "  grind:\n"
    "    args: [in u32 x, out u32 y, i32 rounds, u32 factor]\n"
    "    code: |\n"
    "      __global__ void grind(const unsigned *x, unsigned *y, int rounds, unsigned factor) {\n"
    "        int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "        unsigned value = x[i];\n"
    "        for (int round = 0; round < rounds; round++) value = value * factor + 1;\n"
    "        y[i] = value;\n"
    "      }\n"
    "nodes: [{kernel: grind, args: [x, y, rounds, 1664525], threads: n}]\n";

enum { X, Y, FACTOR = 1664525, TRIES = 3, FRAMES = 4, PARTS = 4 };

typedef struct {
  const heddle_machine *machine;
  size_t n;
  int rounds;
} workload;

static heddle_error *err;
static heddle_graph *graph;

static void require(heddle_status status) {
  if (status == HEDDLE_OK) return;
  fputs(heddle_error_text(err), stderr);
  exit(EXIT_FAILURE);
}

static void require_cuda(cudaError_t result) {
  if (result == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
  exit(EXIT_FAILURE);
}

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double median(const double v[TRIES]) {
  return fmax(fmin(v[0], v[1]), fmin(fmax(v[0], v[1]), v[2]));
}

// They last until the next call.
static heddle_options options_of(const workload *w) {
  static char n[24], rounds[24];
  static const heddle_setting SETTINGS[] = {{"n", n}, {"rounds", rounds}};
  snprintf(n, sizeof n, "%zu", w->n);
  snprintf(rounds, sizeof rounds, "%d", w->rounds);
  return (heddle_options){.size = sizeof(heddle_options), .settings = SETTINGS, .setting_count = 2};
}

// ---- The stages alone

// Replays that follow each other, with no copies.
static double compute_rate(const workload *w) {
  enum { COUNT = 100 };
  heddle_options options = options_of(w);
  heddle_plan *plan;
  heddle_exec *exec;
  void *zeros = calloc(w->n, sizeof(uint32_t));
  require(heddle_compile(graph, w->machine, &options, &plan, &err));
  require(heddle_exec_create(plan, &exec, &err));
  require(heddle_write(exec, 0, X, zeros, w->n * sizeof(uint32_t), &err));
  double rates[TRIES];
  for (int t = 0; t < TRIES; t++) {
    heddle_ticket ticket;
    double start = now_s();
    for (int i = 0; i < COUNT; i++)
      require(heddle_launch(exec, 0, HEDDLE_NO_STREAM, &ticket, &err));
    require(heddle_wait(exec, ticket, HEDDLE_FOREVER, &err));
    rates[t] = COUNT / (now_s() - start);
  }
  heddle_exec_destroy(exec);
  heddle_plan_destroy(plan);
  free(zeros);
  return median(rates);
}

typedef struct {
  heddle_memory *host, *device;
  cudaStream_t stream;
  cudaEvent_t start, end;
} direction;

static direction open_direction(const workload *w, size_t bytes) {
  direction d;
  require(heddle_memory_create(w->machine, 0, HEDDLE_MEMORY_PINNED, bytes, &d.host, &err));
  require(heddle_memory_create(w->machine, 0, HEDDLE_MEMORY_DEVICE, bytes, &d.device, &err));
  require_cuda(cudaStreamCreateWithFlags(&d.stream, cudaStreamNonBlocking));
  require_cuda(cudaEventCreate(&d.start));
  require_cuda(cudaEventCreate(&d.end));
  return d;
}

static void close_direction(const direction *d) {
  require_cuda(cudaEventDestroy(d->start));
  require_cuda(cudaEventDestroy(d->end));
  require_cuda(cudaStreamDestroy(d->stream));
  heddle_memory_destroy(d->host);
  heddle_memory_destroy(d->device);
}

// Plain CUDA, up and down at once. Both go on for as long again as they are timed, so that neither
// has the link to itself.
static void copy_rates(const workload *w, double rates[2]) {
  enum { WARM_UP = 20, COUNT = 200 };
  size_t bytes = w->n * sizeof(uint32_t);
  direction both[2] = {open_direction(w, FRAMES * bytes), open_direction(w, FRAMES * bytes)};
  for (int i = 0; i < WARM_UP + 2 * COUNT; i++) {
    for (int down = 0; down < 2; down++) {
      const direction *d = &both[down];
      char *host = (char *)heddle_memory_data(d->host) + i % FRAMES * bytes;
      char *device = (char *)heddle_memory_data(d->device) + i % FRAMES * bytes;
      if (i == WARM_UP) require_cuda(cudaEventRecord(d->start, d->stream));
      if (i == WARM_UP + COUNT) require_cuda(cudaEventRecord(d->end, d->stream));
      require_cuda(cudaMemcpyAsync(down ? host : device, down ? device : host, bytes,
                                   cudaMemcpyDefault, d->stream));
    }
  }
  for (int down = 0; down < 2; down++) {
    float ms;
    require_cuda(cudaStreamSynchronize(both[down].stream));
    require_cuda(cudaEventElapsedTime(&ms, both[down].start, both[down].end));
    rates[down] = COUNT * 1e3 / ms;
  }
  for (int down = 0; down < 2; down++) close_direction(&both[down]);
}

// Sets the rounds so that replays come at `rate`, and returns the rate that they then have.
static double calibrate(workload *w, double rate) {
  w->rounds = 1000;
  for (int i = 0; i < 2; i++) w->rounds = (int)fmax(w->rounds * compute_rate(w) / rate, 1);
  return compute_rate(w);
}

// ---- The stream

// Each item's first and last elements are its own, and its result is checked there.
static void run_items(const workload *w, heddle_stream *stream, uint64_t end) {
  uint32_t scale = 1, shift = 0, ready = 0;
  for (int i = 0; i < w->rounds; i++) scale *= FACTOR, shift = shift * FACTOR + 1;
  heddle_stream_item item = {.size = sizeof item};
  require(heddle_stream_limit(stream, end, &err));
  while (ready != HEDDLE_STREAM_ENDED) {
    require(heddle_stream_poll(stream, HEDDLE_STREAM_ANY, HEDDLE_FOREVER, &ready, &err));
    if (ready & HEDDLE_STREAM_ROOM) {
      require(heddle_stream_acquire(stream, 0, &item, &err));
      uint32_t *x = item.data[X];
      x[0] = x[w->n - 1] = (uint32_t)item.index;
      require(heddle_stream_submit(stream, &err));
    }
    if (!(ready & HEDDLE_STREAM_RESULT)) continue;
    require(heddle_stream_collect(stream, 0, &item, &err));
    const uint32_t *y = item.data[Y];
    if (y[0] == (uint32_t)item.index * scale + shift && y[w->n - 1] == y[0]) continue;
    fprintf(stderr, "item %llu is wrong\n", (unsigned long long)item.index);
    exit(EXIT_FAILURE);
  }
}

// Of whole runs of `count` items, from the first submission to the last result.
static double stream_rate(const workload *w, uint32_t depth, double count, double *shares) {
  heddle_options options = options_of(w);
  heddle_stream_options stream_options = {.size = sizeof stream_options, .depth = depth};
  heddle_stream *stream;
  require(heddle_stream_create(graph, w->machine, &options, &stream_options, &stream, &err));
  double rates[TRIES];
  for (uint64_t t = 0; t < TRIES; t++) {
    double start = now_s();
    run_items(w, stream, (t + 1) * (uint64_t)count);
    rates[t] = floor(count) / (now_s() - start);
  }
  for (uint32_t d = 0; shares && d < PARTS; d++) {
    heddle_stream_share share = {.size = sizeof share};
    require(heddle_stream_device(stream, d, &share, &err));
    shares[d] = share.share;
  }
  heddle_stream_destroy(stream);
  return median(rates);
}

static void measure_stages(void) {
  heddle_machine *machine;
  require(heddle_machine_open("0", NULL, &machine, &err));
  puts("Items a second, with the three stages about equal\n");
  puts(
      "| Item | Upload | Compute | Download | Depth 1 | 2 | 3 | 4 | Of the slowest | Of depth 1 |");
  puts("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
  for (size_t mib = 4; mib <= 64; mib *= 4) {
    workload w = {machine, (mib << 20) / sizeof(uint32_t), 0};
    double copies[2], rates[4];
    copy_rates(&w, copies);
    double compute = calibrate(&w, fmin(copies[0], copies[1]));
    double slowest = fmin(compute, fmin(copies[0], copies[1]));
    for (uint32_t depth = 1; depth <= 4; depth++)
      rates[depth - 1] = stream_rate(&w, depth, slowest * 0.05 * depth, NULL);
    printf("| %zu MiB | %.0f | %.0f | %.0f | %.0f | %.0f | %.0f | %.0f | %.1f%% | %.2fx |\n", mib,
           copies[0], compute, copies[1], rates[0], rates[1], rates[2], rates[3],
           100 * rates[3] / slowest, rates[3] / rates[0]);
  }
  putchar('\n');
  heddle_machine_destroy(machine);
}

static void measure_parts(void) {
  heddle_machine *machine, *part;
  require(heddle_machine_open("split:56,8,16,40", NULL, &machine, &err));
  workload w = {NULL, 1 << 18, 16000};
  double own[PARTS], shares[PARTS], sum = 0;
  for (uint32_t d = 0; d < PARTS; d++) {
    heddle_device_info info = {.size = sizeof info};
    require(heddle_machine_device(machine, d, &info, &err));
    require(heddle_machine_select(machine, d, &part, &err));
    w.machine = part;
    sum += own[d] = stream_rate(&w, 0, 3.0 * info.sm_count, NULL);
    heddle_machine_destroy(part);
  }
  w.machine = machine;
  double rate = stream_rate(&w, 0, sum * 0.3, shares);
  const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  printf("Items a second on split:56,8,16,40, with %s hardware queues\n\n",
         queues ? queues : "the usual");
  puts("| Part | Alone | Of the sum | Of the stream's items |\n|---|--:|--:|--:|");
  for (uint32_t d = 0; d < PARTS; d++)
    printf("| %u | %.0f | %.1f%% | %.1f%% |\n", d, own[d], 100 * own[d] / sum, 100 * shares[d]);
  printf("\nTogether: %.0f, which is %.1f%% of their sum\n\n", rate, 100 * rate / sum);
  heddle_machine_destroy(machine);
}

// CUDA reads the number of its queues once, so each measurement has a process of its own.
static bool run_apart(void (*measure)(void), const char *queues) {
  int status;
  pid_t child = fork();
  if (child) return child > 0 && waitpid(child, &status, 0) == child && !status;
  if (queues) setenv("CUDA_DEVICE_MAX_CONNECTIONS", queues, 1);
  require(heddle_graph_parse(GRAPH, strlen(GRAPH), NULL, &graph, &err));
  measure();
  heddle_graph_destroy(graph);
  exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
  bool wants_stages = argc == 1, wants_parts = argc == 1, is_right = true;
  for (int i = 1; i < argc; i++) {
    bool is_stages = !strcmp(argv[i], "stages");
    if (!is_stages && strcmp(argv[i], "parts") != 0)
      return fputs("usage: stream [stages] [parts]\n", stderr), 2;
    *(is_stages ? &wants_stages : &wants_parts) = true;
  }
  if (wants_stages) is_right &= run_apart(measure_stages, NULL);
  if (wants_parts) is_right &= run_apart(measure_parts, NULL);
  if (wants_parts) is_right &= run_apart(measure_parts, "32");
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
