// The names of nodes, and `after`. Only names are checked here: which instances of a node exist is
// not known until the graph is expanded.
#include <string.h>

#include "engine/load/graph_reader.h"

// Inside a call, a name starts with that of the call.
static const char *qualify(hd_graph_reader *r, const char *name) {
  return r->call ? hd_format(r->arena, "%s/%s", r->call->node->name, name) : name;
}

static const char *make_name(hd_graph_reader *r, const char *kind, const hd_node *node) {
  const char *name = qualify(r, hd_format(r->arena, "%s@%u", kind, node->pos.line));
  uint32_t *on_this_line = hd_table_name_slot(&r->node_names.made, name, r->scratch);
  *on_this_line = *on_this_line == HD_NONE ? 1 : *on_this_line + 1;
  return *on_this_line == 1 ? name : hd_format(r->arena, "%s#%u", name, *on_this_line);
}

static hd_status read_name(hd_graph_reader *r, const hd_yaml *mapping, const char *kind,
                           hd_node *node) {
  HD_TRY(hd_field_text(mapping, "name", r->arena, &node->name, r->err));
  node->is_named = node->name != NULL;
  if (!node->name) {
    node->name = make_name(r, kind, node);
    return HEDDLE_OK;
  }
  hd_pos pos = hd_field(mapping, "name")->pos;
  if (!*node->name || strpbrk(node->name, "[]"))
    return HD_INVALID(r->err, pos,
                      "a node's name cannot be empty or hold [ ], which number its instances");
  node->name = qualify(r, node->name);
  HD_PUSH(r->scratch, r->node_names.names, (hd_mention){node->name, pos, r->node_names.body});
  return HEDDLE_OK;
}

static hd_status read_reference(hd_graph_reader *r, const hd_yaml *text, hd_node *node) {
  hd_parser *p = &r->parser;
  HD_TRY(hd_expect(text, HD_YAML_TEXT, "a name in 'after'", p->err));
  size_t length = strcspn(text->text, "[");
  hd_node_ref ref = {.name = qualify(r, hd_strndup(p->arena, text->text, length)),
                     .pos = text->pos};
  if (text->text[length]) {
    HD_TRY(hd_tokenize(text, length + 1, p->scratch, &p->token, p->err));
    if (hd_equal(p->token->text, "]")) return hd_parser_unexpected(p, "the number of an instance");
    HD_TRY(hd_parser_list(p, HD_CONSTANT, "]", &ref.indices));
    HD_TRY(hd_parser_finish(p));
  }
  HD_PUSH(p->arena, node->after, ref);
  HD_PUSH(p->scratch, r->node_names.references,
          (hd_mention){ref.name, ref.pos, r->node_names.body});
  return HEDDLE_OK;
}

hd_status hd_read_node_names(hd_graph_reader *r, const hd_yaml *mapping, const char *kind,
                             hd_node *node) {
  HD_TRY(read_name(r, mapping, kind, node));
  hd_yamls after = hd_one_or_many(hd_field(mapping, "after"), r->scratch);
  for (uint32_t i = 0; i < after.count; i++) HD_TRY(read_reference(r, after.items[i], node));
  return HEDDLE_OK;
}

static hd_status bad_reference(const hd_graph_reader *r, const hd_mention *reference) {
  const hd_node_names *n = &r->node_names;
  hd_nearest nearest = {.typo = reference->name};
  for (uint32_t i = 0; i < n->names.count; i++) {
    const hd_mention *name = &n->names.items[i];
    if (hd_equal(name->name, reference->name))
      return HD_INVALID(r->err, reference->pos,
                        "'after' cannot cross the border of a 'repeat', a 'while' or a run-time "
                        "'if', as it would to reach '%s' on line %u; give that block itself the "
                        "name or the 'after'",
                        name->name, name->pos.line);
    hd_nearest_offer(&nearest, name->name);
  }
  return HD_INVALID(r->err, reference->pos, "no node is named '%s'%s", reference->name,
                    hd_nearest_hint(&nearest));
}

hd_status hd_check_references(const hd_graph_reader *r) {
  const hd_node_names *n = &r->node_names;
  hd_arena *scratch = r->scratch;
  hd_table *by_body = HD_NEW_ARRAY(scratch, hd_table, n->body_count + 1);
  for (uint32_t i = 0; i < n->names.count; i++)
    *hd_table_name_slot(&by_body[n->names.items[i].body], n->names.items[i].name, scratch) = i;
  for (uint32_t i = 0; i < n->references.count; i++) {
    const hd_mention *reference = &n->references.items[i];
    if (hd_table_get_name(&by_body[reference->body], reference->name) == HD_NONE)
      return bad_reference(r, reference);
  }
  return HEDDLE_OK;
}
