// `let` values, and the params and numbers of a call. One that is constant is a variable. One that
// is a view, or uses a value of the run, stands for its expression wherever its name is used.
#include "engine/load/graph_reader.h"

void hd_list_definitions(hd_graph_reader *r, const hd_yaml *mapping, hd_definitions *out) {
  for (uint32_t i = 0; i < mapping->keys.count; i++)
    HD_PUSH(r->scratch, *out,
            (hd_definition){mapping->keys.items[i]->text, mapping->keys.items[i]->pos,
                            .value = mapping->items.items[i]});
}

hd_status hd_parse_definition(hd_graph_reader *r, const hd_yaml *value, const char *name,
                              hd_exprs *out) {
  const char *what = hd_format(r->scratch, "'%s'", name);
  const hd_expr *expr;
  if (value->kind == HD_YAML_LIST) return hd_parse_constants(&r->parser, value, what, out);
  HD_TRY(hd_parse_expr(&r->parser, value, what, HD_USES_RUN_TIME, &expr));
  *out = (hd_exprs){0};
  HD_PUSH(r->arena, *out, expr);
  return HEDDLE_OK;
}

static hd_status define(hd_graph_reader *r, const hd_definition *d, uint32_t id) {
  hd_exprs own = {0};
  if (d->value) HD_TRY(hd_parse_definition(r, d->value, d->name, &own));
  hd_variable *variable = &r->graph->variables.items[id];
  variable->items = d->is_given ? d->given : own;
  if (variable->is_list) return HEDDLE_OK;
  if (d->is_given && own.count && !(own.items[0]->uses & HD_USES_RUN_TIME))
    variable->like = own.items[0];
  if (variable->items.items[0]->uses & HD_USES_RUN_TIME)
    hd_scope_define(&r->parser.scope, d->name, variable->items.items[0]);
  return HEDDLE_OK;
}

// Gives each the others that use it, and counts those that it uses.
static hd_status find_uses(hd_graph_reader *r, const hd_definitions *all, uint32_t first,
                           hd_ids *users, uint32_t *waiting) {
  for (uint32_t i = 0; i < all->count; i++) {
    const hd_yaml *value = all->items[i].value;
    const hd_token *token;
    if (!value || value->kind != HD_YAML_TEXT) continue;
    HD_TRY(hd_tokenize(value, 0, r->scratch, &token, r->err));
    for (; token->kind != HD_TOKEN_END; token++) {
      const hd_name *name = hd_scope_find(&r->parser.scope, token->text);
      if (!name || name->kind != HD_NAME_LOCAL || name->id < first ||
          hd_equal(token[1].text, "(") || hd_equal(token[1].text, "="))
        continue;
      HD_PUSH(r->scratch, users[name->id - first], i);
      waiting[i]++;
    }
  }
  return HEDDLE_OK;
}

// Each is read after those that it uses, which tells what kind they are. Any in a circle go last.
hd_status hd_read_definitions(hd_graph_reader *r, const hd_definitions *all, hd_node *node) {
  uint32_t first = r->graph->variables.count,
           *waiting = HD_NEW_ARRAY(r->scratch, uint32_t, all->count);
  hd_ids *users = HD_NEW_ARRAY(r->scratch, hd_ids, all->count), ready = {0};
  if (!node->let_count) node->first_let = first;
  node->let_count += all->count;
  for (const hd_definition *d = all->items; d < all->items + all->count; d++)
    HD_TRY(hd_declare_variable(
        r, (hd_variable){d->name, d->pos, .is_list = d->value && d->value->kind == HD_YAML_LIST}));
  HD_TRY(find_uses(r, all, first, users, waiting));
  for (uint32_t i = 0; i < all->count; i++)
    if (!waiting[i] && !r->graph->variables.items[first + i].is_list) HD_PUSH(r->scratch, ready, i);
  for (uint32_t i = 0; i < all->count; i++)
    for (uint32_t u = 0; r->graph->variables.items[first + i].is_list && u < users[i].count; u++)
      if (!--waiting[users[i].items[u]]) HD_PUSH(r->scratch, ready, users[i].items[u]);
  for (uint32_t at = 0; at < ready.count; at++) {
    uint32_t i = ready.items[at];
    HD_TRY(define(r, &all->items[i], first + i));
    for (uint32_t u = 0; u < users[i].count; u++)
      if (!--waiting[users[i].items[u]]) HD_PUSH(r->scratch, ready, users[i].items[u]);
  }
  for (uint32_t i = 0; i < all->count; i++) {
    if (!waiting[i] && !r->graph->variables.items[first + i].is_list) continue;
    HD_TRY(define(r, &all->items[i], first + i));
    if (hd_scope_find(&r->parser.scope, all->items[i].name)->kind == HD_NAME_ALIAS)
      return HD_INVALID(r->err, all->items[i].pos,
                        "'%s' depends on itself, or on a value that does", all->items[i].name);
  }
  return HEDDLE_OK;
}

hd_status hd_read_lets(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  const hd_yaml *let;
  hd_definitions all = {0};
  if (!hd_field(mapping, "let")) return HEDDLE_OK;
  HD_TRY(hd_field_as(mapping, "let", HD_YAML_MAPPING, r->scratch, &let, r->err));
  hd_list_definitions(r, let, &all);
  return hd_read_definitions(r, &all, node);
}
