// `graphs` and `call`. A sub-graph's nodes are read anew for each node that calls it, in a scope
// where its arguments stand for what that node gives.
#include "engine/load/layouts.h"

// Sub-graphs that each call the next twice would otherwise take exponential time.
enum { MOST_DEPTH = 32, MOST_VALUES = 1000000, MOST_TEXT_MIB = 4 };

hd_status hd_read_graphs(hd_graph_reader *r, const hd_yaml *graphs) {
  static const char *const KNOWN[] = {"description", "params", "args", "temps",
                                      "let",         "nodes",  NULL};
  r->graphs = graphs;
  for (uint32_t i = 0; i < graphs->keys.count; i++) {
    const hd_yaml *name = graphs->keys.items[i], *nodes;
    const char *what = hd_format(r->scratch, "sub-graph '%s'", name->text);
    if (!hd_is_name(name->text))
      return HD_INVALID(r->err, name->pos,
                        "'%s' is not a name: use letters, digits and '_', and no digit first",
                        name->text);
    HD_TRY(hd_fields_check(graphs->items.items[i], what, KNOWN, r->err));
    HD_TRY(hd_field_require(graphs->items.items[i], "nodes", what, &nodes, r->err));
    HD_TRY(hd_expect(nodes, HD_YAML_LIST, "'nodes'", r->err));
    *hd_table_name_slot(&r->graph_ids, name->text, r->scratch) = i;
  }
  return HEDDLE_OK;
}

static hd_status find_callee(hd_graph_reader *r, const hd_yaml *name, const hd_yaml **out) {
  uint32_t id = hd_table_get_name(&r->graph_ids, name->text), depth = 0;
  hd_nearest nearest = {.typo = name->text};
  for (uint32_t i = 0; id == HD_NONE && i < r->graphs->keys.count; i++)
    hd_nearest_offer(&nearest, r->graphs->keys.items[i]->text);
  if (id == HD_NONE)
    return HD_INVALID(r->err, name->pos, "unknown sub-graph '%s'%s", name->text,
                      hd_nearest_hint(&nearest));
  *out = r->graphs->items.items[id];
  for (const hd_open_call *call = r->call; call; call = call->outer, depth++)
    if (hd_equal(call->node->callee, name->text))
      return HD_INVALID(r->err, name->pos, "sub-graph '%s' calls itself; use a loop", name->text);
  if (depth == MOST_DEPTH)
    return HD_INVALID(r->err, name->pos, "calls go more than %d deep", MOST_DEPTH);
  r->called.values += (*out)->weight.values;
  r->called.text_bytes += (*out)->weight.text_bytes;
  if (r->called.values <= MOST_VALUES && r->called.text_bytes <= MOST_TEXT_MIB << 20)
    return HEDDLE_OK;
  return HD_INVALID(r->err, name->pos,
                    "the calls stand for more than %d values or %d MiB of text; put a call in a "
                    "'for' to repeat it",
                    MOST_VALUES, MOST_TEXT_MIB);
}

// ---- What the caller gives, in its own scope

static hd_status read_argument(hd_graph_reader *r, hd_arg_decl decl, const hd_yaml *value,
                               hd_node *node) {
  const char *what = hd_format(r->scratch, "argument '%s'", decl.name);
  hd_given given = {.decl = decl};
  if (decl.is_aggregate || decl.is_strided || decl.mode == HD_SCRATCH)
    return HD_INVALID(r->err, decl.pos,
                      "a sub-graph takes numbers such as 'f32 rate', and views such as 'in f32 x', "
                      "'out void y' and 'inout i32 z'");
  if (decl.mode == HD_BY_VALUE)
    HD_TRY(hd_parse_expr(&r->parser, value, what, HD_USES_SCALAR | HD_USES_VIEW, &given.expr));
  else
    HD_TRY((decl.mode == HD_READ ? hd_parse_view : hd_parse_target)(&r->parser, value, what,
                                                                    &given.expr));
  HD_PUSH(r->arena, node->given, given);
  return HEDDLE_OK;
}

static hd_status read_arguments(hd_graph_reader *r, const hd_yaml *callee, const hd_yaml *mapping,
                                hd_node *node) {
  const hd_yaml *declared, *given = hd_field(mapping, "args");
  HD_TRY(hd_field_as(callee, "args", HD_YAML_LIST, r->scratch, &declared, r->err));
  uint32_t count = declared->items.count;
  hd_arg_field *fields = HD_NEW_ARRAY(r->scratch, hd_arg_field, count);
  const char **names = HD_NEW_ARRAY(r->scratch, const char *, count + 1);
  for (uint32_t i = 0; i < count; i++) {
    HD_TRY(hd_read_field(r, declared->items.items[i], HD_DECLARE_ARG, &fields[i]));
    names[i] = fields[i].decl.name;
  }
  bool is_by_name = given && given->kind == HD_YAML_MAPPING;
  hd_yamls values =
      hd_one_or_many(given && !is_by_name && !hd_is_nothing(given) ? given : NULL, r->scratch);
  if (is_by_name)
    HD_TRY(hd_fields_check(
        given, hd_format(r->scratch, "the 'args' of sub-graph '%s'", node->callee), names, r->err));
  if (!is_by_name && values.count != count)
    return HD_INVALID(r->err, given ? given->pos : node->pos,
                      "sub-graph '%s' takes %u argument%s, not %u", node->callee, count,
                      count == 1 ? "" : "s", values.count);
  for (uint32_t i = 0; i < count; i++) {
    const hd_yaml *value = is_by_name ? hd_field(given, names[i]) : values.items[i];
    if (!value)
      return HD_INVALID(r->err, given->pos, "argument '%s' of sub-graph '%s' is missing", names[i],
                        node->callee);
    HD_TRY(read_argument(r, fields[i].decl, value, node));
  }
  return HEDDLE_OK;
}

static hd_status read_params(hd_graph_reader *r, const hd_yaml *callee, const hd_yaml *mapping,
                             const hd_node *node, hd_definitions *out) {
  const hd_yaml *declared, *given;
  HD_TRY(hd_field_as(callee, "params", HD_YAML_MAPPING, r->scratch, &declared, r->err));
  HD_TRY(hd_field_as(mapping, "params", HD_YAML_MAPPING, r->scratch, &given, r->err));
  hd_list_definitions(r, declared, out);
  const char **names = HD_NEW_ARRAY(r->scratch, const char *, out->count + 1);
  for (uint32_t i = 0; i < out->count; i++) names[i] = out->items[i].name;
  HD_TRY(hd_fields_check(
      given, hd_format(r->scratch, "the 'params' of sub-graph '%s'", node->callee), names, r->err));
  for (hd_definition *d = out->items; d < out->items + out->count; d++) {
    const hd_yaml *value = hd_field(given, d->name);
    if (!(d->is_given = value)) continue;
    if ((value->kind == HD_YAML_LIST) != (d->value->kind == HD_YAML_LIST))
      return HD_INVALID(r->err, value->pos, "param '%s' is %s", d->name,
                        value->kind == HD_YAML_LIST ? "one number, not a list" : "a list");
    HD_TRY(hd_parse_definition(r, value, d->name, &d->given));
  }
  return HEDDLE_OK;
}

// ---- The sub-graph's own scope

// A constant integer stays what it is, so that it may be a size or a subscript.
static hd_status declare_argument(hd_graph_reader *r, const hd_given *given,
                                  hd_definitions *definitions) {
  const hd_arg_decl *decl = &given->decl;
  if (decl->mode == HD_BY_VALUE) {
    hd_definition d = {decl->name, decl->pos, .is_given = true};
    HD_PUSH(r->arena, d.given,
            hd_type_is_integer(decl->type) && !(given->expr->uses & HD_USES_RUN_TIME)
                ? given->expr
                : hd_make_cast(decl->type, given->expr, r->arena));
    HD_PUSH(r->scratch, *definitions, d);
    return HEDDLE_OK;
  }
  hd_expr *view = HD_COPY_ARRAY(r->arena, hd_expr, given->expr, 1);
  view->is_read_only |= decl->mode == HD_READ;
  return hd_scope_declare(&r->parser.scope,
                          (hd_name){decl->name, decl->pos, HD_NAME_ALIAS, .expr = view}, r->scratch,
                          r->err);
}

static hd_status declare_all(hd_graph_reader *r, const hd_yaml *callee, hd_definitions *definitions,
                             hd_node *node) {
  const hd_yaml *temps, *let;
  HD_TRY(hd_field_as(callee, "temps", HD_YAML_MAPPING, r->scratch, &temps, r->err));
  HD_TRY(hd_field_as(callee, "let", HD_YAML_MAPPING, r->scratch, &let, r->err));
  for (uint32_t i = 0; i < node->given.count; i++)
    HD_TRY(declare_argument(r, &node->given.items[i], definitions));
  node->first_local = r->graph->locals.count;
  node->local_count = temps->keys.count;
  uint32_t id = r->graph->buffers.count + node->first_local;
  HD_TRY(hd_declare_names(r, temps, HD_NAME_BUFFER, &id));
  hd_list_definitions(r, let, definitions);
  HD_TRY(hd_read_definitions(r, definitions, node));
  return hd_read_buffers(r, temps, HEDDLE_TEMP, &r->graph->locals);
}

hd_status hd_read_call(hd_graph_reader *r, const hd_yaml *mapping, hd_list_reader read_list,
                       hd_node *node) {
  const hd_yaml *callee, *name = hd_field(mapping, "call");
  hd_definitions definitions = {0};
  node->callee = hd_strdup(r->arena, name->text);
  HD_TRY(find_callee(r, name, &callee));
  HD_TRY(read_arguments(r, callee, mapping, node));
  HD_TRY(read_params(r, callee, mapping, node, &definitions));
  hd_scope outer = r->parser.scope;
  hd_open_call call = {node, r->call};
  r->parser.scope =
      (hd_scope){.outer = outer.outer ? outer.outer : &outer, .outer_count = r->global_count};
  r->call = &call;
  hd_status status = declare_all(r, callee, &definitions, node);
  if (status == HEDDLE_OK) status = read_list(r, hd_field(callee, "nodes"), &node->body);
  r->call = call.outer;
  r->parser.scope = outer;
  return hd_name_call(status, r->graph, node, r->err);
}
