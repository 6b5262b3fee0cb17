#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"

static void say(const char *kind, const char *format, va_list args) {
  fprintf(stderr, "heddle: %s: ", kind);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
}

// Skips the exit handlers, since devices may still be running, and what they hold needs no freeing.
static _Noreturn void quit(int status) {
  fflush(stdout);
  _Exit(status);
}

void note(const char *format, ...) {
  va_list args;
  va_start(args, format);
  say("note", format, args);
  va_end(args);
}

void refuse(const char *format, ...) {
  va_list args;
  va_start(args, format);
  say("error", format, args);
  va_end(args);
  quit(EXIT_BAD_INPUT);
}

void require(heddle_status status, heddle_error **err) {
  if (status == HEDDLE_OK) return;
  fprintf(stderr, "%s%s", heddle_error_line(*err) ? "" : "heddle: ", heddle_error_text(*err));
  quit(status == HEDDLE_INVALID || status == HEDDLE_UNAVAILABLE ? EXIT_BAD_INPUT : EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (memory) return memory;
  fputs("heddle: error: out of host memory\n", stderr);
  quit(EXIT_FAILURE);
}

void require_writable(const char *path) {
  struct stat found;
  bool exists = stat(path, &found) == 0;
  if ((exists && S_ISDIR(found.st_mode)) || !*path || path[strlen(path) - 1] == '/')
    refuse("cannot write '%s': it is a folder", path);
  if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
    refuse("cannot write '%s': %s", path, strerror(errno));
  if (exists && !S_ISREG(found.st_mode)) return;
  size_t bytes = strlen(path) + 1;
  char *copy = memcpy(allocate(bytes, 1), path, bytes);
  if (access(dirname(copy), W_OK | X_OK) != 0)
    refuse("cannot write '%s': %s", path, strerror(errno));
  free(copy);
}
