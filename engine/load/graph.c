// The top level of a graph file.
#include "engine/load/graph_reader.h"
#include "engine/load/load.h"
#include "engine/load/syntax_hints.h"

static hd_status read_free_text(hd_graph_reader *r, const hd_yaml *top, const char *key,
                                const char **out) {
  const hd_yaml *text;
  HD_TRY(hd_field_as(top, key, HD_YAML_TEXT, r->scratch, &text, r->err));
  *out = hd_strdup(r->arena, text->text);
  return HEDDLE_OK;
}

static hd_status read_graph(hd_graph_reader *r, const hd_yaml *top) {
  hd_shared_sections shared;
  HD_TRY(hd_check_top(top, r->err));
  HD_TRY(read_free_text(r, top, "name", &r->graph->name));
  HD_TRY(read_free_text(r, top, "description", &r->graph->description));
  HD_TRY(hd_read_includes(r, top, &shared));
  HD_TRY(hd_read_declarations(r, top));
  HD_TRY(hd_read_structs(r, &shared.structs));
  HD_TRY(hd_read_kernels(r, &shared.kernels));
  HD_TRY(hd_read_graphs(r, &shared.graphs));
  HD_TRY(hd_read_lets(r, top, &(hd_node){0}));
  r->global_count = r->parser.scope.names.count;
  HD_TRY(hd_read_nodes(r, top));
  hd_mark_sizes(r);
  return HEDDLE_OK;
}

hd_status hd_read_graph(const hd_yaml *top, hd_source source, hd_arena *arena, hd_arena *scratch,
                        hd_graph **out, hd_error *err) {
  hd_graph_reader reader = {.parser = {.arena = arena, .scratch = scratch, .err = err},
                            .graph = HD_NEW(arena, hd_graph),
                            .arena = arena,
                            .scratch = scratch,
                            .err = err};
  if (!source.included) source.included = HD_NEW(arena, hd_sources);
  reader.graph->source = source;
  *out = reader.graph;
  return read_graph(&reader, top);
}

hd_status hd_load_graph(hd_source source, hd_arena *arena, hd_graph **out, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  const hd_yaml *top;
  hd_status status = hd_yaml_parse(source.text, scratch, &top, err);
  if (status == HEDDLE_OK) status = hd_read_graph(top, source, arena, scratch, out, err);
  hd_arena_clear(scratch);
  return status != HEDDLE_OK && err->pos.file ? status : hd_hint_note(status, source.text, err);
}
