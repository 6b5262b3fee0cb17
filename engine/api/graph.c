#include "engine/api/boundary.h"
#include "engine/load/load.h"

const char *heddle_version(void) { return HEDDLE_VERSION; }

const char *heddle_type_name(heddle_type type) {
  return (unsigned)type < HD_TYPE_COUNT ? hd_type_name(type) : NULL;
}
size_t heddle_type_size(heddle_type type) {
  return (unsigned)type < HD_TYPE_COUNT ? hd_type_size(type) : 0;
}

typedef struct {
  hd_source source;
  heddle_graph *made;
} parse_call;

static hd_status parse(void *context, hd_arena *arena, hd_error *err) {
  parse_call *call = context;
  const hd_bytes *text = &call->source.text;
  hd_source own = {hd_strdup(arena, call->source.path),
                   {hd_strndup(arena, text->data, text->size), text->size}};
  call->made = HD_NEW(arena, heddle_graph);
  return hd_load_graph(own, arena, &call->made->graph, err);
}

// The source that an error quotes must outlive the failed parse, and end in a NUL.
static hd_status fetch_source(void *context, hd_arena *arena, hd_error *err) {
  hd_source *source = context;
  if (!source->text.data) return hd_file_read(source->path, HD_NOWHERE, arena, &source->text, err);
  source->text.data = hd_strndup(arena, source->text.data, source->text.size);
  return HEDDLE_OK;
}

static heddle_status open_graph(hd_source source, heddle_graph **out, heddle_error **err) {
  hd_arena *fetched = NULL, *arena = NULL;
  HD_TRY(hd_call(fetch_source, &source, &fetched, NULL, err));
  parse_call call = {source, NULL};
  heddle_status status = hd_call(parse, &call, &arena, &source, err);
  hd_arena_destroy(fetched);
  HD_TRY(status);
  call.made->arena = arena;
  *out = call.made;
  return HEDDLE_OK;
}

heddle_status heddle_graph_load(const char *path, heddle_graph **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(path && out, err);
  return open_graph((hd_source){.path = path}, out, err);
}

heddle_status heddle_graph_parse(const char *text, size_t length, const char *path,
                                 heddle_graph **out, heddle_error **err) {
  if (out) *out = NULL;
  HD_REQUIRE_POINTERS(text && out, err);
  return open_graph((hd_source){path ? path : "<graph>", {text, length}}, out, err);
}

static hd_status register_kernel(hd_graph *graph, const heddle_external_kernel *external,
                                 hd_error *err) {
  hd_nearest nearest = {.typo = external->name};
  for (hd_kernel_decl *kernel = graph->kernels.items;
       kernel < graph->kernels.items + graph->kernels.count; kernel++) {
    hd_nearest_offer(&nearest, kernel->name);
    if (!hd_equal(kernel->name, external->name)) continue;
    kernel->host = external->host;
    kernel->host_user = external->user;
    return HEDDLE_OK;
  }
  return HD_INVALID(err, HD_NOWHERE, "the graph has no kernel '%s'%s", external->name,
                    hd_nearest_hint(&nearest));
}

heddle_status heddle_graph_register(heddle_graph *graph, const heddle_external_kernel *kernel,
                                    heddle_error **err) {
  heddle_external_kernel external;
  HD_REQUIRE_POINTERS(graph && kernel, err);
  HD_REQUIRE(hd_sized_read(kernel, &external, sizeof external), err,
             "the kernel's `size` is wrong");
  HD_REQUIRE(external.name && external.host, err, "the kernel needs a name and a function");
  hd_error cause = {0};
  return hd_report(register_kernel(graph->graph, &external, &cause), &cause, NULL, err);
}

void heddle_graph_destroy(heddle_graph *graph) {
  if (graph) hd_arena_destroy(graph->arena);
}
