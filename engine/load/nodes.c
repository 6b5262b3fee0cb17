// The `nodes` lists: the kind of each node, the keys that all kinds have, and the blocks.
#include "engine/load/graph_reader.h"
#include "engine/load/quantities.h"

static hd_status read_list(hd_graph_reader *r, const hd_yaml *list, hd_nodes *out);

// ---- Blocks

static hd_status read_body(hd_graph_reader *r, const hd_yaml *mapping, hd_list_reader read,
                           hd_node *node) {
  const hd_yaml *list;
  HD_TRY(hd_field_require(mapping, "nodes", "this node", &list, r->err));
  HD_TRY(hd_expect(list, HD_YAML_LIST, "'nodes'", r->err));
  return read(r, list, &node->body);
}

static hd_status read_range(hd_graph_reader *r, const hd_yaml *text, hd_node *node) {
  hd_parser *p = &r->parser;
  const hd_token *name;
  HD_TRY(hd_parser_start(p, text, "'for'"));
  HD_TRY(hd_parser_name(p, "a loop such as i in range(n)", &name));
  HD_TRY(hd_parser_expect(p, "in"));
  HD_TRY(hd_parser_expect(p, "range"));
  HD_TRY(hd_parser_expect(p, "("));
  HD_TRY(hd_parser_list(p, HD_CONSTANT, ")", &node->range));
  HD_TRY(hd_parser_finish(p));
  if (node->range.count < 1 || node->range.count > 3)
    return HD_INVALID(r->err, text->pos, "range() takes one to three arguments");
  node->variable = r->graph->variables.count;
  return hd_declare_variable(r, (hd_variable){.name = name->text, .pos = name->pos});
}

static hd_status read_for(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(read_range(r, hd_field(mapping, "for"), node));
  HD_TRY(hd_read_lets(r, mapping, node));
  HD_TRY(hd_parse_field(&r->parser, mapping, "device", HD_CONSTANT, &node->device));
  return read_body(r, mapping, read_list, node);
}

// `after` cannot reach into the nodes or out of them.
static hd_status read_enclosed(hd_graph_reader *r, const hd_yaml *list, hd_nodes *out) {
  hd_node_names *names = &r->node_names;
  uint32_t outer = names->body;
  names->body = ++names->body_count;
  HD_TRY(read_list(r, list, out));
  names->body = outer;
  return HEDDLE_OK;
}

static hd_status read_cycle(hd_graph_reader *r, const hd_yaml *list, hd_table *seen,
                            hd_node *node) {
  hd_exprs cycle = {0};
  if (list->kind != HD_YAML_LIST || list->items.count < 2)
    return HD_INVALID(r->err, list->pos,
                      "'swap' takes two or more buffers, as in [u, v], or a list of such lists");
  for (uint32_t i = 0; i < list->items.count; i++) {
    const hd_expr *view;
    HD_TRY(hd_parse_target(&r->parser, list->items.items[i], "a buffer in 'swap'", &view));
    if (view->kind != HD_EXPR_VIEW)
      return HD_INVALID(r->err, view->pos, "only whole buffers can be swapped");
    uint32_t *place = hd_table_slot(seen, &view->id, sizeof view->id, r->scratch);
    if (*place != HD_NONE) return HD_INVALID(r->err, view->pos, "this buffer is in 'swap' twice");
    *place = i;
    HD_PUSH(r->arena, cycle, view);
  }
  HD_PUSH(r->arena, node->swaps, cycle);
  return HEDDLE_OK;
}

static hd_status read_swaps(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  const hd_yaml *swap = hd_field(mapping, "swap");
  hd_table seen = {0};
  if (!swap) return HEDDLE_OK;
  if (swap->kind != HD_YAML_LIST || !swap->items.count ||
      swap->items.items[0]->kind != HD_YAML_LIST)
    return read_cycle(r, swap, &seen, node);
  for (uint32_t i = 0; i < swap->items.count; i++)
    HD_TRY(read_cycle(r, swap->items.items[i], &seen, node));
  return HEDDLE_OK;
}

static hd_status read_repeat(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(hd_parse_field(&r->parser, mapping, "repeat", HD_USES_SCALAR, &node->control));
  HD_TRY(read_swaps(r, mapping, node));
  return read_body(r, mapping, read_enclosed, node);
}

static hd_status read_if(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(hd_parse_field(&r->parser, mapping, "if", HD_USES_SCALAR | HD_USES_VIEW, &node->control));
  hd_list_reader read = node->control->uses & HD_USES_RUN_TIME ? read_enclosed : read_list;
  const hd_yaml *otherwise;
  HD_TRY(read_body(r, mapping, read, node));
  HD_TRY(hd_field_as(mapping, "else", HD_YAML_LIST, r->scratch, &otherwise, r->err));
  return read(r, otherwise, &node->otherwise);
}

static hd_status read_while(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const char *const ON_MAX[] = {"fail", "continue", NULL};
  const hd_yaml *max;
  uint32_t on_max = 0;
  HD_TRY(
      hd_parse_field(&r->parser, mapping, "while", HD_USES_SCALAR | HD_USES_VIEW, &node->control));
  HD_TRY(hd_field_require(mapping, "max", "a 'while' node", &max, r->err));
  HD_TRY(hd_parse_field(&r->parser, mapping, "max", HD_CONSTANT, &node->max));
  HD_TRY(hd_field_choice(mapping, "on_max", ON_MAX, r->scratch, &on_max, r->err));
  node->continues_at_max = on_max == 1;
  HD_TRY(read_swaps(r, mapping, node));
  return read_body(r, mapping, read_enclosed, node);
}

static hd_status read_call(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  return hd_read_call(r, mapping, read_list, node);
}

// ---- Any node

#define COMMON_KEYS "name", "after", "device", "cost", "let", NULL

static const struct {
  const char *keys[17];  // The first makes a node of this kind.
  hd_status (*read)(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node);
} KINDS[] = {
    [HD_NODE_KERNEL] = {{"kernel", "args", "grid", "block", "threads", "shared", "cluster",
                         "cooperative", "symbols", "split", COMMON_KEYS},
                        hd_read_launch},
    [HD_NODE_COPY] = {{"copy", "split", COMMON_KEYS}, hd_read_copy},
    [HD_NODE_MAP] = {{"map", "split", COMMON_KEYS}, hd_read_map},
    [HD_NODE_REDUCE] = {{"reduce", "split", COMMON_KEYS}, hd_read_reduce},
    [HD_NODE_GEMM] = {{"gemm", "split", COMMON_KEYS}, hd_read_gemm},
    [HD_NODE_FFT] = {{"fft", "split", COMMON_KEYS}, hd_read_fft},
    [HD_NODE_FOR] = {{"for", "nodes", COMMON_KEYS}, read_for},
    [HD_NODE_REPEAT] = {{"repeat", "swap", "nodes", COMMON_KEYS}, read_repeat},
    [HD_NODE_IF] = {{"if", "nodes", "else", COMMON_KEYS}, read_if},
    [HD_NODE_WHILE] = {{"while", "max", "on_max", "swap", "nodes", COMMON_KEYS}, read_while},
    [HD_NODE_CALL] = {{"call", "args", "params", COMMON_KEYS}, read_call},
};

static hd_status no_kind(hd_graph_reader *r, const hd_yaml *mapping) {
  hd_strings every = {0};
  for (size_t kind = 0; kind < HD_COUNT(KINDS); kind++)
    for (const char *const *key = KINDS[kind].keys; *key; key++) HD_PUSH(r->scratch, every, *key);
  HD_PUSH(r->scratch, every, NULL);
  HD_TRY(hd_fields_check(mapping, "a node", every.items, r->err));
  hd_text list = hd_text_new(r->scratch);
  for (size_t kind = 0, last = HD_COUNT(KINDS) - 1; kind <= last; kind++)
    hd_text_printf(&list, "%s'%s'", !kind ? "" : kind < last ? ", " : " and ", KINDS[kind].keys[0]);
  return HD_INVALID(r->err, mapping->pos, "a node needs one of %s", list.chars);
}

static hd_status read_kind(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  hd_error *err = r->err;
  HD_TRY(hd_expect(mapping, HD_YAML_MAPPING, "a node", err));
  const hd_yaml *found = NULL;
  for (size_t kind = 0; kind < HD_COUNT(KINDS); kind++) {
    const hd_yaml *key = hd_field_key(mapping, KINDS[kind].keys[0]);
    if (!key) continue;
    if (found)
      return HD_INVALID(err, key->pos, "a node cannot be both '%s' and '%s'; is a '-' missing?",
                        found->text, key->text);
    found = key;
    node->kind = (hd_node_kind)kind;
  }
  if (!found) return no_kind(r, mapping);
  node->pos = found->pos;
  return hd_fields_check(mapping, hd_format(r->scratch, "a '%s' node", found->text),
                         KINDS[node->kind].keys, err);
}

static hd_status read_cost(hd_graph_reader *r, const hd_yaml *cost, hd_node *node) {
  hd_yamls times = hd_one_or_many(cost, r->scratch);
  node->cost_pos = cost->pos;
  node->cost_is_list = cost->kind == HD_YAML_LIST;
  for (uint32_t i = 0; i < times.count; i++) {
    double ns;
    HD_TRY(hd_read_duration(times.items[i], "cost", &ns, r->err));
    HD_PUSH(r->arena, node->cost_ns, ns);
  }
  return HEDDLE_OK;
}

static hd_status read_split(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  static const char *const KEYS[] = {"parts", "axis", NULL};
  const hd_yaml *split = hd_field(mapping, "split"), *parts;
  if (!split || split->kind != HD_YAML_MAPPING)
    return hd_parse_field(&r->parser, mapping, "split", HD_CONSTANT, &node->split);
  HD_TRY(hd_fields_check(split, "'split'", KEYS, r->err));
  HD_TRY(hd_field_require(split, "parts", "'split'", &parts, r->err));
  HD_TRY(hd_parse_field(&r->parser, split, "parts", HD_CONSTANT, &node->split));
  return hd_parse_field(&r->parser, split, "axis", HD_CONSTANT, &node->split_axis);
}

static hd_status read_node(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  HD_TRY(read_kind(r, mapping, node));
  const hd_yaml *callee = hd_field(mapping, "call");
  if (callee) HD_TRY(hd_expect(callee, HD_YAML_TEXT, "'call'", r->err));
  // The `let` and the `device` of a `for` may use its variable, so read_for reads those.
  if (node->kind != HD_NODE_FOR) HD_TRY(hd_read_lets(r, mapping, node));
  HD_TRY(hd_read_node_names(r, mapping, callee ? callee->text : KINDS[node->kind].keys[0], node));
  if (hd_field(mapping, "cost")) HD_TRY(read_cost(r, hd_field(mapping, "cost"), node));
  HD_TRY(read_split(r, mapping, node));
  if (node->kind != HD_NODE_FOR)
    HD_TRY(hd_parse_field(&r->parser, mapping, "device", HD_CONSTANT, &node->device));
  return KINDS[node->kind].read(r, mapping, node);
}

static hd_status read_list(hd_graph_reader *r, const hd_yaml *list, hd_nodes *out) {
  const char *outer_anchor = r->anchor;
  for (uint32_t i = 0; i < list->items.count; i++) {
    const hd_yaml *mapping = list->items.items[i];
    uint32_t outer_names = r->parser.scope.names.count;
    hd_node *node = HD_NEW(r->arena, hd_node);
    r->anchor = mapping->anchor ? mapping->anchor : list->anchor ? list->anchor : outer_anchor;
    node->alias = hd_strdup(r->arena, r->anchor);
    HD_TRY(read_node(r, mapping, node));
    hd_scope_leave(&r->parser.scope, outer_names);
    HD_PUSH(r->arena, *out, node);
  }
  r->anchor = outer_anchor;
  return HEDDLE_OK;
}

hd_status hd_read_nodes(hd_graph_reader *r, const hd_yaml *top) {
  const hd_yaml *list;
  HD_TRY(hd_field_require(top, "nodes", "a graph", &list, r->err));
  HD_TRY(hd_expect(list, HD_YAML_LIST, "'nodes'", r->err));
  HD_TRY(read_list(r, list, &r->graph->nodes));
  return hd_check_references(r);
}
