// The `heddle` command. It uses nothing of the engine but its public API.
//
// The process is short, so a failure ends it where it is found: with EXIT_BAD_INPUT while nothing
// has run and no file has been touched, and with EXIT_FAILURE afterwards.
#ifndef HEDDLE_CLI_H
#define HEDDLE_CLI_H

#include <heddle/heddle.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "tools/cli/stream/communicator.h"

enum { EXIT_BAD_INPUT = 2 };

typedef enum {
  COMMAND_RUN = 1,
  COMMAND_CHECK = 2,
  COMMAND_PLAN = 4,
  COMMAND_TOPO = 8,
  COMMAND_TUNE = 16,
  COMMAND_STREAM = 32,
  COMMAND_WORK = 64,
  COMMAND_KEYGEN = 128
} command;

// NAME=VALUE arguments.
typedef struct {
  heddle_setting *items;
  size_t count;
} pair_list;

typedef struct {
  command command;
  const char *graph;
  const char *devices, *topology, *profile;
  pair_list settings, inputs, outputs, files;
  const char **plugins;
  size_t plugin_count;
  heddle_capture capture;
  heddle_messaging messaging;
  bool as_written, json, measure, checked;
  uint64_t replays, timeout_ns;  // The second is 0 where none is given.
  const char *format, *output_path, *trace, *dump_after;
  uint32_t trace_replays, trace_limit;  // 0 where none is given.
  uint32_t depth;
  heddle_stream_mode mode;
  uint64_t first_item, end_item;  // The end is UINT64_MAX where none is given.
  bool resume, restart, progress;
  const char *endpoint;  // --listen or --connect.
  const char *key, *trust, *key_name;
  uint32_t window;  // 0 where none is given.
} arguments;

static inline bool equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

// ---- arguments.c

// Prints the help or the version and exits, if either is asked for or there are no arguments.
void answer_help(int argc, char **argv);
// Refuses bad usage. The result points into `argv`, whose NAME=VALUE words it cuts in two.
arguments parse_arguments(int argc, char **argv);
void release_arguments(arguments *args);
bool has_name(const pair_list *list, const char *name);

// ---- setup.c. Each exits where it fails.

heddle_graph *load_graph(const arguments *args);
heddle_machine *open_machine(const arguments *args);
heddle_options options_of(const arguments *args);
// Loads the graph, plans it for the machine, and checks the outputs against what that has read.
// `backend` may be NULL.
heddle_plan *compile_graph(const arguments *args, const heddle_options *options,
                           const char **backend);
heddle_buffer_info describe_buffer(const heddle_plan *plan, uint32_t id);
// Refuses a buffer that --in (for HEDDLE_INPUT) or --out (for HEDDLE_OUTPUT) cannot name.
void require_role(const heddle_buffer_info *buffer, heddle_role role);
// The id of a buffer that such an option names.
uint32_t find_buffer(const heddle_plan *plan, const char *name, heddle_role role);
// Refuses an --out that cannot be saved as it says.
void check_results(const arguments *args, const heddle_plan *plan);
// Refuses an input that has its value neither from the graph nor from --in.
void require_values(const arguments *args, const heddle_plan *plan);

// ---- The commands

void run_command(const arguments *args);
// Sets the environment for `stream` and `work`. It must come before CUDA, MPI or any thread starts.
void prepare_for_stream(void);
// These return the exit status.
int stream_command(const arguments *args, communicator members);
int work_command(const arguments *args);
void keygen_command(const arguments *args);

// Saves the outputs and the trace of `run`, and shows the first values of its results.
void deliver_results(const arguments *args, const heddle_plan *plan, heddle_exec *exec,
                     FILE *report);
enum { PREVIEW_BYTES = 256 };
// One line: "name: f32[4, 4] = 1 2 3 ...". It reads eight elements, which fit in PREVIEW_BYTES.
void print_preview(const heddle_buffer_info *buffer, const void *data, FILE *to);

// ---- messages.c: all that goes to stderr, and the ways to exit. Any thread may call these.

void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Prints an error that the process has to outlive.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Print an error, and exit with EXIT_BAD_INPUT and with EXIT_FAILURE.
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Exits at once, and ends the other ranks.
_Noreturn void quit(int status);
// Unless `status` is HEDDLE_OK, these print and destroy *err. `require` then exits.
bool succeeds(heddle_status status, heddle_error **err);
void require(heddle_status status, heddle_error **err);
// Fails unless all that was printed to stdout has been written.
void flush_results(void);
// Zeroed memory, or an exit.
void *allocate(size_t count, size_t size);
// What it adds is not zeroed. `count` is not 0.
void *reallocate(void *memory, size_t count, size_t size);
// Ranks other than 0 make no notes, and name themselves in errors. `quit` calls `abort_ranks`,
// which ends every rank with that exit status if the calling thread can reach them.
void speak_as_rank(int rank, void (*abort_ranks)(int status));
// Whether the last line of stderr has no end yet, so that a message must start a new one.
void note_open_line(bool is_open);

#endif
