// What `heddle run` gives back. Each buffer is downloaded once for each file that it goes to, and
// one at a time.
#include <inttypes.h>
#include <stdlib.h>

#include "tools/cli/outputs.h"
#include "tools/cli/saving.h"

enum { PREVIEW_BYTES = 256 };

typedef struct {
  const heddle_plan *plan;
  heddle_exec *exec;
  const char **paths, **names;  // By file. The trace has no name.
  char *trace;
  char (*previews)[PREVIEW_BYTES];  // By buffer: its first values...
  bool *is_read;                    // ...once this is set.
} results;

// The caller frees *data, also after a failure.
static heddle_status download(results *r, uint32_t id, void **data, heddle_error **err) {
  size_t bytes = describe_buffer(r->plan, id).bytes;
  *data = allocate(bytes, 1);
  heddle_status status = heddle_read(r->exec, 0, id, *data, bytes, err);
  memcpy(r->previews[id], *data, bytes < PREVIEW_BYTES ? bytes : PREVIEW_BYTES);
  r->is_read[id] = true;
  return status;
}

static heddle_status write_result(void *context, size_t index, heddle_output *output,
                                  heddle_error **err) {
  results *r = context;
  if (!r->names[index]) return heddle_output_write(output, r->trace, strlen(r->trace), err);
  uint32_t id;
  void *data = NULL;
  heddle_status status = heddle_plan_find_buffer(r->plan, r->names[index], &id, err);
  if (status == HEDDLE_OK) status = download(r, id, &data, err);
  if (status == HEDDLE_OK) {
    heddle_buffer_info info = describe_buffer(r->plan, id);
    status = heddle_output_write_array(output, &info, data, err);
  }
  free(data);
  return status;
}

static void fetch_trace(results *r) {
  heddle_error *err;
  uint64_t left_out;
  require(heddle_exec_trace(r->exec, &r->trace, &left_out, &err), &err);
  if (left_out)
    note("the trace leaves out %" PRIu64
         " slices, of the later rounds of loops; raise --trace-limit for more",
         left_out);
}

// Updates in place come last, so that a run which fails before them can be repeated.
static size_t list_files(const arguments *args, results *r) {
  size_t count = 0;
  if (args->trace) r->paths[count++] = args->trace;
  for (int updates = 0; updates < 2; updates++) {
    for (size_t i = 0; i < args->outputs.count; i++) {
      if (is_update(args, r->plan, &args->outputs.items[i]) != updates) continue;
      r->names[count] = args->outputs.items[i].name;
      r->paths[count++] = args->outputs.items[i].value;
    }
  }
  return count;
}

static void show_previews(results *r, FILE *to) {
  for (uint32_t id = 0; id < heddle_plan_buffer_count(r->plan); id++) {
    heddle_error *err;
    void *data = NULL;
    heddle_buffer_info info = describe_buffer(r->plan, id);
    if (info.role != HEDDLE_OUTPUT && info.role != HEDDLE_STATE) continue;
    if (!r->is_read[id]) require(download(r, id, &data, &err), &err);
    free(data);
    print_preview(&info, r->previews[id], to);
  }
}

void deliver_results(const arguments *args, const heddle_plan *plan, heddle_exec *exec,
                     FILE *report) {
  results r = {plan,
               exec,
               .paths = allocate(args->outputs.count + 1, sizeof(char *)),
               .names = allocate(args->outputs.count + 1, sizeof(char *)),
               .previews = allocate(heddle_plan_buffer_count(plan), PREVIEW_BYTES),
               .is_read = allocate(heddle_plan_buffer_count(plan), sizeof(bool))};
  if (args->trace) fetch_trace(&r);
  save_files(r.paths, list_files(args, &r), write_result, &r);
  if (!args->json) show_previews(&r, report);
  heddle_text_destroy(r.trace);
  free(r.paths);
  free(r.names);
  free(r.previews);
  free(r.is_read);
}
