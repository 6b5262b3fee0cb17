#include "engine/ir/graph.h"

const hd_source *hd_source_at(const hd_source *source, hd_pos pos) {
  const hd_sources *included = source->included;
  return included && pos.file && pos.file <= included->count ? &included->items[pos.file - 1]
                                                             : source;
}

hd_source hd_copy_source(const hd_source *source, hd_arena *arena) {
  hd_source copy = {hd_strdup(arena, source->path),
                    {hd_strndup(arena, source->text.data, source->text.size), source->text.size},
                    HD_NEW(arena, hd_sources)};
  for (uint32_t i = 0; source->included && i < source->included->count; i++)
    HD_PUSH(arena, *copy.included, hd_copy_source(&source->included->items[i], arena));
  return copy;
}

hd_status hd_name_call(hd_status status, const hd_graph *graph, const hd_node *call,
                       hd_error *err) {
  if (status == HEDDLE_OK) return status;
  return HD_FAIL(err, status, err->pos, "%s (in '%s', called at %s:%u)", hd_error_message(err),
                 call->callee, hd_source_at(&graph->source, call->pos)->path, call->pos.line);
}
