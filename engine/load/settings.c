// Values for params and scalars from outside the graph file.
#include <string.h>

#include "engine/load/load.h"
#include "engine/load/parser.h"

static hd_status find_setting(const hd_graph *graph, const char *name, hd_override *out,
                              hd_error *err) {
  hd_nearest nearest = {.typo = name};
  for (uint32_t id = 0; id < graph->variables.count && graph->variables.items[id].is_param; id++) {
    *out = (hd_override){.id = id};
    if (hd_equal(graph->variables.items[id].name, name)) return HEDDLE_OK;
    hd_nearest_offer(&nearest, graph->variables.items[id].name);
  }
  for (uint32_t id = 0; id < graph->scalars.count; id++) {
    *out = (hd_override){.is_scalar = true, .id = id};
    if (hd_equal(graph->scalars.items[id].name, name)) return HEDDLE_OK;
    hd_nearest_offer(&nearest, graph->scalars.items[id].name);
  }
  return HD_INVALID(err, HD_NOWHERE, "the graph has no such param or scalar%s",
                    hd_nearest_hint(&nearest));
}

static hd_status read_setting(const hd_graph *graph, const heddle_setting *setting, hd_parser *p,
                              hd_override *out) {
  HD_TRY(find_setting(graph, setting->name, out, p->err));
  hd_yaml text = hd_yaml_of_text(setting->value);
  HD_TRY(hd_parser_start(p, &text, "it"));
  bool is_bracketed = hd_parser_accept(p, "[");
  if (is_bracketed) {
    HD_TRY(hd_parser_list(p, HD_CONSTANT, "]", &out->items));
  } else {
    do {
      const hd_expr *item;
      HD_TRY(hd_parser_expr(p, HD_CONSTANT, &item));
      HD_PUSH(p->arena, out->items, item);
    } while (hd_parser_accept(p, ","));
  }
  HD_TRY(hd_parser_finish(p));
  bool is_list = !out->is_scalar && graph->variables.items[out->id].is_list;
  if (is_list || (!is_bracketed && out->items.count == 1)) return HEDDLE_OK;
  return HD_INVALID(p->err, HD_NOWHERE, "it is one number, not a list");
}

hd_status hd_load_settings(const hd_graph *graph, const heddle_setting *settings, size_t count,
                           hd_arena *arena, hd_overrides *out, hd_error *err) {
  hd_parser parser = {.arena = arena, .scratch = arena, .err = err};
  *out = (hd_overrides){0};
  for (const heddle_setting *setting = settings; count--; setting++) {
    hd_override given;
    if (read_setting(graph, setting, &parser, &given) != HEDDLE_OK)
      return HD_INVALID(err, HD_NOWHERE, "cannot set %s=%s: %s", setting->name, setting->value,
                        hd_error_message(err));
    HD_PUSH(arena, *out, given);
  }
  return HEDDLE_OK;
}

static hd_override *find_param(const hd_overrides *overrides, uint32_t param) {
  for (uint32_t i = 0; i < overrides->count; i++)
    if (!overrides->items[i].is_scalar && overrides->items[i].id == param)
      return &overrides->items[i];
  return NULL;
}

// A shape that disagrees with the param's value is found, and reported, when its data is read.
// The largest extent counts, since a stack that is too long would be cut without a word.
void hd_load_shape(const hd_buffer_decl *input, const heddle_shape *shape, hd_arena *arena,
                   hd_overrides *overrides) {
  if (input->role != HEDDLE_INPUT || shape->rank != input->shape.count) return;
  for (uint32_t axis = 0; axis < shape->rank; axis++) {
    const hd_expr *extent = input->shape.items[axis];
    if (extent->kind != HD_EXPR_VARIABLE || extent->arg_count) continue;
    hd_override *known = find_param(overrides, extent->id);
    if (known && known->extent && known->extent->number.integer < shape->extents[axis])
      known->extent->number = hd_integer(shape->extents[axis]);
    if (known) continue;
    hd_expr *value = HD_NEW(arena, hd_expr);
    *value = (hd_expr){.pos = extent->pos, .number = hd_integer(shape->extents[axis])};
    hd_override given = {.id = extent->id, .extent = value};
    HD_PUSH(arena, given.items, value);
    HD_PUSH(arena, *overrides, given);
  }
}
