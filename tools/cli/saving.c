#include "tools/cli/saving.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "tools/cli/signals.h"

// Each file stays open until it is committed.
static void allow_open_files(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// A pipe may block for ever, so pipes are written before signals are held.
void save_files(const char *const *paths, size_t count, file_writer write, void *context) {
  heddle_error *err;
  heddle_output **outputs = allocate(count, sizeof(heddle_output *));
  allow_open_files();
  for (size_t i = 0; i < count; i++) {
    if (!succeeds(heddle_output_create(paths[i], &outputs[i], &err), &err)) quit(EXIT_FAILURE);
    if (!heddle_output_target(outputs[i])) require(write(context, i, outputs[i], &err), &err);
  }
  hold_signals();
  heddle_status status = HEDDLE_OK;
  for (size_t i = 0; i < count && status == HEDDLE_OK && !caught_signal(); i++)
    if (heddle_output_target(outputs[i])) status = write(context, i, outputs[i], &err);
  bool is_stopped = caught_signal();
  for (size_t i = 0; i < count; i++) {
    if (status == HEDDLE_OK && !is_stopped) status = heddle_output_commit(outputs[i], NULL, &err);
    heddle_output_destroy(outputs[i]);
  }
  free(outputs);
  release_signals();
  if (!succeeds(status, &err)) quit(EXIT_FAILURE);
}

static heddle_status write_text(void *text, size_t index, heddle_output *output,
                                heddle_error **err) {
  (void)index;
  return heddle_output_write(output, text, strlen(text), err);
}

void save_text(const char *path, const char *text) {
  save_files(&path, 1, write_text, (void *)text);
}
