#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/cli.h"

static int own_rank;
static void (*abort_job)(int status);
static atomic_bool has_open_line;

void speak_as_rank(int rank, void (*abort_ranks)(int status)) {
  own_rank = rank;
  abort_job = abort_ranks;
}

void note_open_line(bool is_open) { has_open_line = is_open; }

static void begin_message(bool has_position, bool names_rank) {
  flockfile(stderr);
  if (atomic_exchange(&has_open_line, false)) fputc('\n', stderr);
  if (!has_position) fputs("heddle: ", stderr);
  if (own_rank && !names_rank) fprintf(stderr, "rank %d: ", own_rank);
}

static void say(const char *kind, const char *format, va_list args) {
  begin_message(false, false);
  fprintf(stderr, "%s: ", kind);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
  funlockfile(stderr);
}

// Rank 0 usually meets the same error, and then ends the others before they repeat it.
static void defer_to_leader(void) {
  if (own_rank) sleep(5);
}

// Skips the exit handlers, since devices may still be running, and what they hold needs no freeing.
void quit(int status) {
  fflush(stdout);
  if (abort_job) abort_job(status);
  _Exit(status);
}

void note(const char *format, ...) {
  va_list args;
  va_start(args, format);
  if (!own_rank) say("note", format, args);
  va_end(args);
}

void complain(const char *format, ...) {
  va_list args;
  va_start(args, format);
  say("error", format, args);
  va_end(args);
}

void refuse(const char *format, ...) {
  va_list args;
  defer_to_leader();
  va_start(args, format);
  say("error", format, args);
  va_end(args);
  quit(EXIT_BAD_INPUT);
}

void fail(const char *format, ...) {
  va_list args;
  va_start(args, format);
  say("error", format, args);
  va_end(args);
  quit(EXIT_FAILURE);
}

bool succeeds(heddle_status status, heddle_error **err) {
  if (status == HEDDLE_OK) return true;
  begin_message(heddle_error_line(*err), !strncmp(heddle_error_message(*err), "rank ", 5));
  fputs(heddle_error_text(*err), stderr);
  funlockfile(stderr);
  heddle_error_destroy(*err);
  return false;
}

void require(heddle_status status, heddle_error **err) {
  bool is_bad_input = status == HEDDLE_INVALID || status == HEDDLE_UNAVAILABLE;
  if (is_bad_input) defer_to_leader();
  if (!succeeds(status, err)) quit(is_bad_input ? EXIT_BAD_INPUT : EXIT_FAILURE);
}

void flush_results(void) {
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the results: %s", strerror(errno));
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) fail("out of host memory");
  return memory;
}

void *reallocate(void *memory, size_t count, size_t size) {
  void *moved = reallocarray(memory, count, size);
  if (!moved) fail("out of host memory");
  return moved;
}
