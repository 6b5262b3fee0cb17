// The files on the command line: what kind each is, and whether the outputs can be written.
#include "tools/cli/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *join(const char *start, const char *ending) {
  size_t bytes = strlen(start) + strlen(ending) + 1;
  char *text = allocate(bytes, 1);
  snprintf(text, bytes, "%s%s", start, ending);
  return text;
}

char *folder_of(const char *path) {
  char *copy = join(path, ""), *folder = join(dirname(copy), "");
  free(copy);
  return folder;
}

const char *name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

char *follow_links(const char *path) {
  char *target = realpath(path, NULL);
  return target ? target : join(path, "");
}

static bool has_ending(const char *path, const char *wanted) {
  const char *ending = strrchr(path, '.');
  return ending && equal(ending, wanted);
}

bool is_npy(const char *path) { return has_ending(path, ".npy"); }

bool is_pipe(const char *path) {
  struct stat found;
  return equal(path, "-") ||
         (stat(path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode));
}

static bool stat_folder(const char *path, struct stat *found) {
  char *folder = folder_of(path);
  bool exists = stat(folder, found) == 0;
  free(folder);
  return exists;
}

bool is_same_target(const char *a, const char *b) {
  char *first = follow_links(a), *second = follow_links(b);
  struct stat folders[2];
  bool is_same = equal(name_of(first), name_of(second)) && stat_folder(first, &folders[0]) &&
                 stat_folder(second, &folders[1]) && folders[0].st_dev == folders[1].st_dev &&
                 folders[0].st_ino == folders[1].st_ino;
  free(first);
  free(second);
  return is_same;
}

static bool is_stdout(const char *path) { return equal(path, "-") || equal(path, "/dev/stdout"); }

FILE *report_file(const arguments *args) {
  for (size_t i = 0; i < args->outputs.count; i++)
    if (is_stdout(args->outputs.items[i].value)) return stderr;
  return args->trace && is_stdout(args->trace) ? stderr : stdout;
}

// A file is replaced by a rename, so its folder must be writable too.
static void require_writable(const char *path) {
  struct stat found;
  if (!*path) refuse("cannot write a file with an empty name");
  bool exists = stat(path, &found) == 0;
  if ((exists && S_ISDIR(found.st_mode)) || !*name_of(path))
    refuse("cannot write '%s': it is a folder", path);
  if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
    refuse("cannot write '%s': %s", path, strerror(errno));
  if (exists && !S_ISREG(found.st_mode)) return;
  char *target = follow_links(path), *folder = folder_of(target);
  if (access(folder, W_OK | X_OK) != 0) refuse("cannot write '%s': %s", path, strerror(errno));
  free(folder);
  free(target);
}

// `topo` may write its machine file again, and `tune` its profile.
static void spare_inputs(const arguments *args, const char *path) {
  const struct {
    const char *what, *path;
  } inputs[] = {{"graph", args->graph},
                {"topology", args->command == COMMAND_TOPO ? NULL : args->topology},
                {"profile", args->command == COMMAND_TUNE ? NULL : args->profile},
                {"trace", args->command == COMMAND_PLAN ? args->trace : NULL}};
  for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
    if (inputs[i].path && !is_pipe(path) && is_same_target(inputs[i].path, path))
      refuse("cannot write '%s': it is the %s that is being read", path, inputs[i].what);
}

static void refuse_dash(const arguments *args, const char *path, const char *instead) {
  if (args->command == COMMAND_RUN && equal(path, "-"))
    refuse("'heddle run' does not take - as a file; write %s", instead);
}

// It must differ from the first `earlier_count` of --out.
static void check_target(const arguments *args, const char *path, size_t earlier_count) {
  if (equal(path, "/dev/null")) return;
  refuse_dash(args, path, "/dev/stdout");
  if (!equal(path, "-")) require_writable(path);
  spare_inputs(args, path);
  for (size_t i = 0; i < earlier_count; i++) {
    const char *earlier = args->outputs.items[i].value;
    if (is_same_target(earlier, path) || (is_stdout(earlier) && is_stdout(path)))
      refuse("'%s' would be written twice", path);
  }
}

void check_paths(const arguments *args) {
  for (size_t i = 0; i < args->inputs.count; i++)
    refuse_dash(args, args->inputs.items[i].value, "/dev/stdin");
  for (size_t i = 0; i < args->outputs.count; i++) {
    const char *path = args->outputs.items[i].value;
    if (has_ending(path, ".npz")) refuse("cannot write '%s': save each array as .npy", path);
    check_target(args, path, i);
  }
  if (args->trace && args->command == COMMAND_RUN)
    check_target(args, args->trace, args->outputs.count);
  if (args->output_path) check_target(args, args->output_path, 0);
}
