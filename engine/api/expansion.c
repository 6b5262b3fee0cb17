#include "engine/api/expansion.h"

#include <xxhash.h>

#include "engine/api/boundary.h"
#include "engine/load/load.h"
#include "engine/passes/passes.h"
#include "engine/toolchain/includes.h"

const char *hd_read_options(const heddle_options *given, heddle_options *options) {
  if (given && !hd_sized_read(given, options, sizeof *options))
    return "the options' `size` is wrong";
  if ((unsigned)options->capture > HEDDLE_CAPTURE_WHOLE) return "there is no such kind of capture";
  if (options->slot_count > HEDDLE_MAX_SLOTS) return "there are more slots than HEDDLE_MAX_SLOTS";
  if (options->buffer_option_count && !options->buffer_options)
    return "the buffers' options are NULL";
  for (size_t i = 0; i < options->setting_count; i++)
    if (!options->settings || !options->settings[i].name || !options->settings[i].value)
      return "a setting lacks its name or its value";
  for (size_t i = 0; i < options->input_shape_count; i++)
    if (!options->input_shapes || !options->input_shapes[i].name ||
        options->input_shapes[i].shape.rank > HEDDLE_MAX_RANK)
      return "an input's shape lacks its name or has too many axes";
  return NULL;
}

static const heddle_shape *given_shape(const heddle_options *options,
                                       const hd_buffer_decl *buffer) {
  for (size_t i = options->input_shape_count; buffer->role == HEDDLE_INPUT && i-- > 0;)
    if (hd_equal(options->input_shapes[i].name, buffer->name))
      return &options->input_shapes[i].shape;
  return NULL;
}

hd_status hd_gather_overrides(const hd_graph *graph, const heddle_options *options, hd_arena *arena,
                              hd_overrides *out, hd_array **out_files, hd_error *err) {
  HD_TRY(hd_load_settings(graph, options->settings, options->setting_count, arena, out, err));
  hd_array *files = *out_files = HD_NEW_ARRAY(arena, hd_array, graph->buffers.count);
  for (uint32_t b = 0; b < graph->buffers.count; b++) {
    const heddle_shape *shape = given_shape(options, &graph->buffers.items[b]);
    if (shape) hd_load_shape(&graph->buffers.items[b], shape, arena, out);
  }
  const char *folder = hd_path_folder(graph->source.path, arena);
  for (uint32_t b = 0; b < graph->buffers.count; b++) {
    const hd_buffer_decl *buffer = &graph->buffers.items[b];
    if (!buffer->file || given_shape(options, buffer)) continue;
    HD_TRY(hd_array_load(hd_path_join(folder, buffer->file, arena), buffer->file_pos, arena,
                         &files[b], err));
    if (!files[b].is_raw) hd_load_shape(buffer, &files[b].shape, arena, out);
  }
  return HEDDLE_OK;
}

hd_status hd_expand_for(const hd_graph *graph, const heddle_options *options, uint32_t device_count,
                        hd_arena *arena, const hd_program **out, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  hd_overrides overrides = {0};
  hd_array *files;
  hd_expansion expansion = {0};
  hd_status status = hd_gather_overrides(graph, options, scratch, &overrides, &files, err);
  if (status == HEDDLE_OK)
    status = hd_expand(graph, &overrides, device_count, arena, &expansion, err);
  hd_arena_clear(scratch);
  *out = expansion.program;
  return status;
}

hd_status hd_find_declared(const hd_graph *graph, const char *name, uint32_t *id, hd_error *err) {
  hd_nearest nearest = {.typo = name};
  for (*id = 0; *id < graph->buffers.count; ++*id) {
    if (hd_equal(graph->buffers.items[*id].name, name)) return HEDDLE_OK;
    hd_nearest_offer(&nearest, graph->buffers.items[*id].name);
  }
  return HD_INVALID(err, HD_NOWHERE, "the graph has no buffer '%s'%s", name,
                    hd_nearest_hint(&nearest));
}

// Adds a file to *hash, and gives its text. One that cannot be read counts as empty.
static const char *hash_file(const char *path, hd_arena *arena, uint64_t *hash) {
  hd_bytes text;
  if (hd_file_read(path, HD_NOWHERE, arena, &text, NULL) != HEDDLE_OK) return "";
  *hash = XXH3_64bits_withSeed(text.data, text.size, *hash);
  return text.data;
}

// A module counts by its file and the user's headers, since what those compile to differs from one
// GPU to the next. Their paths do not count, so that a project can be moved.
static void hash_module(const hd_module *module, hd_arena *arena, uint64_t *hash) {
  const char *source = module->code ? module->code : hash_file(module->path, arena, hash);
  if (module->kind != HD_CODE_CUDA || !*source) return;
  hd_compile_job job = {.path = module->path, .source = source, .options = module->options};
  hd_strings folders = {0};
  HD_PUSH(arena, folders, hd_path_folder(module->path, arena));
  for (uint32_t i = 0; i < module->include.count; i++)
    HD_PUSH(arena, folders, module->include.items[i]);
  hd_strings headers = hd_list_includes(&job, folders, arena);
  for (uint32_t i = 0; i < headers.count; i++) hash_file(headers.items[i], arena, hash);
}

uint64_t hd_fingerprint(const heddle_plan *plan, hd_arena *arena) {
  const hd_program *program = plan->program;
  hd_arena *scratch = hd_arena_child(arena);
  uint64_t hash = XXH3_64bits(program->source.text.data, program->source.text.size);
  for (uint32_t m = 0; m < program->modules.count; m++) {
    hash_module(&program->modules.items[m], scratch, &hash);
    hd_arena_clear(scratch);
  }
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (plan->file_values[b])
      hash = XXH3_64bits_withSeed(plan->file_values[b], program->buffers.items[b].bytes, hash);
  return hash;
}

typedef struct {
  const hd_graph *graph;
  const heddle_machine *machine;
  const char *name;
  heddle_options options;
  heddle_buffer_info info;
} describe_call;

static hd_status describe(void *context, hd_arena *arena, hd_error *err) {
  describe_call *call = context;
  uint32_t id;
  HD_TRY(hd_find_declared(call->graph, call->name, &id, err));
  const hd_buffer_decl *declared = &call->graph->buffers.items[id];
  call->info = (heddle_buffer_info){
      .role = declared->role, .type = declared->type, .shape.rank = declared->shape.count};
  if (call->machine) {
    const hd_program *program;
    HD_TRY(hd_expand_for(call->graph, &call->options, call->machine->machine.device_count, arena,
                         &program, err));
    call->info = hd_describe_buffer(&program->buffers.items[id]);
  }
  call->info.name = declared->name;
  call->info.needs_value = declared->role == HEDDLE_INPUT && !declared->init && !declared->file;
  return HEDDLE_OK;
}

heddle_status heddle_graph_buffer(const heddle_graph *graph, const heddle_machine *machine,
                                  const heddle_options *options, const char *name,
                                  heddle_buffer_info *info, heddle_error **err) {
  HD_REQUIRE_POINTERS(graph && name && info, err);
  describe_call call = {.graph = graph->graph, .machine = machine, .name = name};
  const char *fault = hd_read_options(options, &call.options);
  HD_REQUIRE(!fault, err, fault);
  HD_TRY(hd_call(describe, &call, NULL, &graph->graph->source, err));
  HD_REQUIRE(hd_sized_write(info, &call.info, sizeof call.info), err,
             "the info's `size` is not set");
  return HEDDLE_OK;
}
