// What `heddle run` gives back. Each buffer is downloaded once for each place that it goes to, and
// one file's at a time.
#include <inttypes.h>
#include <stdlib.h>

#include "tools/cli/outputs.h"
#include "tools/cli/saving.h"

typedef struct {
  const pair_list *outputs;
  const heddle_plan *plan;
  heddle_exec *exec;
  const char **paths;             // By file...
  const heddle_setting **firsts;  // ...and the first --out that goes there. The trace has none.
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

// The caller frees array->data, also after a failure.
static heddle_status fetch_array(results *r, const heddle_setting *out, heddle_buffer_info *info,
                                 heddle_named_array *array, heddle_error **err) {
  uint32_t id;
  void *data;
  heddle_status status = heddle_plan_find_buffer(r->plan, out->name, &id, err);
  if (status != HEDDLE_OK) return status;
  *info = describe_buffer(r->plan, id);
  status = download(r, id, &data, err);
  *array = (heddle_named_array){heddle_array_name(out->value), info, data};
  return status;
}

static heddle_status write_result(void *context, size_t index, heddle_output *output,
                                  heddle_error **err) {
  results *r = context;
  const heddle_setting *first = r->firsts[index], *end = r->outputs->items + r->outputs->count;
  if (!first) return heddle_output_write(output, r->trace, strlen(r->trace), err);
  heddle_named_array *arrays = allocate(r->outputs->count, sizeof *arrays);
  heddle_buffer_info *infos = allocate(r->outputs->count, sizeof *infos);
  heddle_status status = HEDDLE_OK;
  size_t count = 0;
  for (const heddle_setting *out = first; out < end && status == HEDDLE_OK; out++) {
    if (out != first && !share_container(first->value, out->value)) continue;
    status = fetch_array(r, out, &infos[count], &arrays[count], err);
    count++;
  }
  if (status == HEDDLE_OK)
    status = count > 1 ? heddle_output_write_arrays(output, arrays, count, err)
                       : heddle_output_write_array(output, infos, arrays->data, err);
  while (count) free((void *)arrays[--count].data);
  free(arrays);
  free(infos);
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

static bool starts_file(const pair_list *outputs, const heddle_setting *out) {
  for (const heddle_setting *earlier = outputs->items; earlier < out; earlier++)
    if (share_container(earlier->value, out->value)) return false;
  return true;
}

// Updates in place come last, so that a run which fails before them can be repeated.
static size_t list_files(const arguments *args, results *r) {
  size_t count = 0;
  if (args->trace) r->paths[count++] = args->trace;
  for (int updates = 0; updates < 2; updates++) {
    for (size_t i = 0; i < args->outputs.count; i++) {
      const heddle_setting *out = &args->outputs.items[i];
      if (is_update(args, r->plan, out) != updates || !starts_file(&args->outputs, out)) continue;
      r->firsts[count] = out;
      r->paths[count++] = out->value;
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
  results r = {&args->outputs,
               plan,
               exec,
               .paths = allocate(args->outputs.count + 1, sizeof(char *)),
               .firsts = allocate(args->outputs.count + 1, sizeof(heddle_setting *)),
               .previews = allocate(heddle_plan_buffer_count(plan), PREVIEW_BYTES),
               .is_read = allocate(heddle_plan_buffer_count(plan), sizeof(bool))};
  if (args->trace) fetch_trace(&r);
  save_files(r.paths, list_files(args, &r), write_result, &r);
  if (!args->json) show_previews(&r, report);
  heddle_text_destroy(r.trace);
  free(r.paths);
  free(r.firsts);
  free(r.previews);
  free(r.is_read);
}
