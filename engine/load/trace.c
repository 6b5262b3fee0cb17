#include "engine/load/load.h"

#include <jansson.h>
#include <math.h>

#include "engine/base/table.h"
#include "engine/ir/fusion.h"

typedef struct {
  const char *path;
  const hd_plan *plan;
  const char **names;   // By step.
  hd_table node_steps;  // The first step of each name.
  hd_table other_steps;
  hd_arena *arena;
  hd_error *err;
} reader;

static void release_json(void *value) { json_decref(value); }

static hd_status parse(reader *r, hd_bytes text, json_t **out) {
  json_error_t cause;
  *out = json_loadb(text.data, text.size, 0, &cause);
  if (*out) {
    hd_arena_defer(r->arena, release_json, *out);
    return HEDDLE_OK;
  }
  if (json_error_code(&cause) == json_error_out_of_memory) hd_arena_exhausted(r->arena);
  hd_pos pos = {(uint32_t)HD_MAX(cause.line, 1), (uint32_t)HD_MAX(cause.column, 1), 0};
  return HD_INVALID(r->err, pos, "a trace is JSON, and this is not: %s", cause.text);
}

// ---- Whose trace it is

static hd_status refuse_graph(reader *r, const char *difference) {
  return HD_INVALID(r->err, HD_NOWHERE, "'%s' is a trace of another graph, or of other params: %s",
                    r->path, difference);
}

static hd_status check_buffers(reader *r, const json_t *buffers) {
  const hd_program *program = r->plan->program;
  for (uint32_t b = 0; b < program->listed_buffer_count; b++) {
    const char *name = program->buffers.items[b].name;
    const char *ours = hd_buffer_signature(&program->buffers.items[b], r->arena);
    const char *theirs = json_string_value(json_object_get(buffers, name));
    if (!theirs) return refuse_graph(r, hd_format(r->arena, "it has no buffer '%s'", name));
    if (!hd_equal(ours, theirs))
      return refuse_graph(r,
                          hd_format(r->arena, "'%s' is %s there, and %s here", name, theirs, ours));
  }
  if (json_object_size(buffers) == program->listed_buffer_count) return HEDDLE_OK;
  return refuse_graph(r, "it has more buffers");
}

static hd_status read_head(reader *r, json_t *root, hd_measured *out) {
  json_t *head = json_object_get(root, "otherData"), *buffers;
  json_int_t version = json_integer_value(json_object_get(head, "heddle_trace")), count;
  const char *graph, *backend;
  if (version > 1)
    return HD_INVALID(r->err, HD_NOWHERE, "'%s' is a trace from a later version of Heddle",
                      r->path);
  if (version != 1 || json_unpack(head, "{sssssIso}", "graph", &graph, "backend", &backend,
                                  "devices", &count, "buffers", &buffers) != 0)
    return HD_INVALID(r->err, HD_NOWHERE, "'%s' is not a trace from 'heddle run --trace'", r->path);
  if (!hd_equal(graph, r->plan->program->name))
    return refuse_graph(
        r, hd_format(r->arena, "its name is '%s', not '%s'", graph, r->plan->program->name));
  if (count != r->plan->machine.device_count)
    return HD_INVALID(r->err, HD_NOWHERE,
                      "'%s' is a trace of %lld device%s, but the plan is for %u; give the run's "
                      "--devices, or cpu:%lld",
                      r->path, count, count == 1 ? "" : "s", r->plan->machine.device_count, count);
  out->backend = hd_strdup(r->arena, backend);
  return check_buffers(r, buffers);
}

// ---- Slices

static void index_steps(reader *r) {
  const hd_plan *plan = r->plan;
  r->names = HD_NEW_ARRAY(r->arena, const char *, plan->steps.count);
  for (uint32_t s = plan->steps.count; s-- > 0;) {
    hd_task_list tasks = hd_step_written_tasks(plan->program, &plan->steps.items[s], r->arena);
    r->names[s] = hd_step_name(plan->program, &plan->steps.items[s], r->arena);
    if (!tasks.count) *hd_table_name_slot(&r->other_steps, r->names[s], r->arena) = s;
    for (uint32_t i = 0; i < tasks.count; i++)
      *hd_table_name_slot(&r->node_steps, tasks.items[i]->name, r->arena) = s;
  }
}

// Several steps may share a name, so the run's own numbers are better where they fit this plan.
static bool take_numbered_steps(reader *r, const json_t *numbers, hd_slice *slice) {
  hd_text name = hd_text_new(r->arena);
  hd_ids steps = {0};
  for (size_t i = 0; i < json_array_size(numbers); i++) {
    json_int_t step = json_integer_value(json_array_get(numbers, i));
    if (step < 0 || step >= r->plan->steps.count) return false;
    hd_text_printf(&name, "%s%s", i ? " + " : "", r->names[step]);
    HD_PUSH(r->arena, steps, (uint32_t)step);
  }
  if (!steps.count || !hd_equal(name.chars, slice->name)) return false;
  slice->steps = steps;
  return true;
}

static hd_status find_steps(reader *r, const json_t *args, hd_slice *slice) {
  if (take_numbered_steps(r, json_object_get(args, "steps"), slice)) return HEDDLE_OK;
  uint32_t step = hd_table_get_name(&r->other_steps, slice->name);
  if (!slice->nodes.count && step != HD_NONE) HD_PUSH(r->arena, slice->steps, step);
  for (uint32_t i = 0; i < slice->nodes.count; i++) {
    step = hd_table_get_name(&r->node_steps, slice->nodes.items[i]);
    if (step == HD_NONE)
      return refuse_graph(r,
                          hd_format(r->arena, "this one has no node '%s'", slice->nodes.items[i]));
    if (!slice->steps.count || HD_LAST(slice->steps) != step) HD_PUSH(r->arena, slice->steps, step);
  }
  return HEDDLE_OK;
}

static bool read_place(const reader *r, const json_t *value, uint32_t *out) {
  const char *word = json_string_value(value);
  json_int_t number = json_integer_value(value);
  *out = word ? (hd_equal(word, "host") ? HD_HOST : HD_MANAGED) : (uint32_t)number;
  return word ? hd_equal(word, "host") || hd_equal(word, "managed")
              : json_is_integer(value) && number >= 0 && number < r->plan->machine.device_count;
}

static bool read_time(const json_t *microseconds, uint64_t *ns) {
  double value = round(json_number_value(microseconds) * 1000);
  if (!json_is_number(microseconds) || value < 0 || value >= 0x1p62) return false;
  *ns = (uint64_t)value;
  return true;
}

// Returns the field that is wrong, or NULL.
static const char *read_fields(reader *r, const json_t *event, hd_slice *slice) {
  const json_t *args = json_object_get(event, "args"), *nodes = json_object_get(args, "nodes");
  json_int_t replay = json_integer_value(json_object_get(args, "replay"));
  *slice = (hd_slice){
      .name = json_string_value(json_object_get(event, "name")),
      .from = HD_NONE,
      .to = HD_NONE,
      .bytes = (uint64_t)json_integer_value(json_object_get(args, "bytes")),
      .replay = (uint64_t)replay,
      .sharer_count = (uint32_t)json_integer_value(json_object_get(args, "shares_launch_with"))};
  if (!slice->name) return "name";
  if (!read_place(r, json_object_get(event, "pid"), &slice->device) || slice->device >= HD_HOST)
    return "pid";
  if (!read_time(json_object_get(event, "ts"), &slice->start_ns)) return "ts";
  if (!read_time(json_object_get(event, "dur"), &slice->end_ns)) return "dur";
  slice->end_ns += slice->start_ns;
  if (replay < 0) return "args.replay";
  if (!json_is_array(nodes)) return "args.nodes";
  for (size_t i = 0; i < json_array_size(nodes); i++) {
    HD_PUSH(r->arena, slice->nodes, json_string_value(json_array_get(nodes, i)));
    if (!HD_LAST(slice->nodes)) return "args.nodes";
  }
  if (!json_object_get(args, "from")) return NULL;
  if (!read_place(r, json_object_get(args, "from"), &slice->from)) return "args.from";
  return read_place(r, json_object_get(args, "to"), &slice->to) ? NULL : "args.to";
}

static hd_status read_slices(reader *r, const json_t *events, hd_slices *slices) {
  for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *event = json_array_get(events, i);
    const char *phase = json_string_value(json_object_get(event, "ph"));
    if (!phase || !hd_equal(phase, "X")) continue;
    hd_slice slice;
    const char *wrong = read_fields(r, event, &slice);
    if (wrong)
      return HD_INVALID(r->err, HD_NOWHERE, "in '%s', traceEvents[%zu] has no valid '%s'", r->path,
                        i, wrong);
    HD_TRY(find_steps(r, json_object_get(event, "args"), &slice));
    HD_PUSH(r->arena, *slices, slice);
  }
  if (slices->count) return HEDDLE_OK;
  return HD_INVALID(r->err, HD_NOWHERE, "the trace '%s' holds no replay", r->path);
}

hd_status hd_load_trace(hd_source source, const hd_plan *plan, hd_arena *arena, hd_measured *out,
                        hd_error *err) {
  reader r = {.path = source.path, .plan = plan, .arena = arena, .err = err};
  json_t *root;
  *out = (hd_measured){0};
  HD_TRY(parse(&r, source.text, &root));
  HD_TRY(read_head(&r, root, out));
  index_steps(&r);
  return read_slices(&r, json_object_get(root, "traceEvents"), &out->slices);
}
