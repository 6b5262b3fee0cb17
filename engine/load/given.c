// What a `kernel` node gives for its arguments and symbols, taken apart into numbers and pointers.
#include "engine/load/layouts.h"

typedef struct {
  hd_graph_reader *r;
  hd_node *node;
  uint32_t owner;  // As in hd_given.
} giver;

static hd_status read_value(const giver *g, hd_arg_field field, const hd_yaml *value);

// Where only the code says how it is used, it is written unless it cannot be.
static hd_status read_view(const giver *g, const hd_yaml *text, const char *what, hd_given *given) {
  hd_parser attempt = g->r->parser;
  attempt.err = NULL;
  if (!given->decl.type_name && hd_parse_target(&attempt, text, what, &given->expr) != HEDDLE_OK)
    given->decl.mode = HD_READ;
  return (given->decl.mode == HD_READ ? hd_parse_view : hd_parse_target)(&g->r->parser, text, what,
                                                                         &given->expr);
}

static hd_status read_view_and_base(const giver *g, const hd_yaml *mapping, const char *what,
                                    hd_given *given) {
  static const char *const KNOWN[] = {"view", "base", NULL};
  const hd_yaml *view = hd_field(mapping, "view"), *base = hd_field(mapping, "base");
  HD_TRY(hd_fields_check(mapping, what, KNOWN, g->r->err));
  if (!view || !base)
    return HD_INVALID(g->r->err, mapping->pos, "%s needs both 'view' and 'base'", what);
  HD_TRY(read_view(g, view, what, given));
  return hd_parse_view(&g->r->parser, base, what, &given->base);
}

static hd_status read_leaf(const giver *g, const hd_arg_field *field, const hd_yaml *value,
                           const char *what) {
  hd_parser *p = &g->r->parser;
  hd_given given = {.decl = field->decl, .owner = g->owner, .offset = field->offset};
  bool is_null = value->kind == HD_YAML_TEXT && hd_equal(value->text, "null");
  if (given.decl.mode != HD_BY_VALUE && value->kind == HD_YAML_MAPPING) {
    HD_TRY(read_view_and_base(g, value, what, &given));
  } else if (given.decl.mode != HD_BY_VALUE) {
    if (!is_null) HD_TRY(read_view(g, value, what, &given));
  } else {
    if (is_null)
      return HD_INVALID(p->err, value->pos, "%s is no pointer, so it cannot be null", what);
    HD_TRY(hd_parse_expr(p, value, what, HD_USES_SCALAR | HD_USES_VIEW, &given.expr));
  }
  HD_PUSH(g->r->arena, g->node->given, given);
  return HEDDLE_OK;
}

static hd_status read_items(const giver *g, const hd_arg_field *whole, const hd_yaml *list,
                            const char *what) {
  const hd_arg_layout *layout = whole->layout;
  if (list->kind != HD_YAML_LIST || list->items.count != layout->count)
    return HD_INVALID(g->r->err, list->pos, "%s takes a list of %u", what, layout->count);
  for (uint32_t i = 0; i < layout->count; i++) {
    hd_arg_field item = layout->fields.items[0];
    item.decl.name = hd_format(g->r->arena, "%s[%u]", whole->decl.name, i);
    item.offset = whole->offset + i * (layout->bytes / layout->count);
    HD_TRY(read_value(g, item, list->items.items[i]));
  }
  return HEDDLE_OK;
}

static hd_status read_fields(const giver *g, const hd_arg_field *whole, const hd_yaml *mapping,
                             const char *what) {
  hd_graph_reader *r = g->r;
  const hd_arg_layout *layout = whole->layout;
  const char **names = HD_NEW_ARRAY(r->scratch, const char *, layout->fields.count + 1);
  for (uint32_t i = 0; i < layout->fields.count; i++) names[i] = layout->fields.items[i].decl.name;
  HD_TRY(hd_fields_check(mapping, what, names, r->err));
  for (uint32_t i = 0; i < layout->fields.count; i++) {
    const hd_yaml *value = hd_field(mapping, names[i]);
    if (!value)
      return HD_INVALID(r->err, mapping->pos, "field '%s' of %s is missing", names[i], what);
    hd_arg_field field = layout->fields.items[i];
    field.decl.name = hd_format(r->arena, "%s.%s", whole->decl.name, names[i]);
    field.offset += whole->offset;
    HD_TRY(read_value(g, field, value));
  }
  return HEDDLE_OK;
}

static hd_status read_value(const giver *g, hd_arg_field field, const hd_yaml *value) {
  const char *what = hd_format(g->r->scratch, "argument '%s'", field.decl.name);
  if (!field.layout) return read_leaf(g, &field, value, what);
  return (field.layout->count ? read_items : read_fields)(g, &field, value, what);
}

static const hd_arg_decl *declaration(const hd_kernel_decl *kernel, uint32_t owner) {
  return owner < kernel->args.count ? &kernel->args.items[owner]
                                    : &kernel->symbols.items[owner - kernel->args.count];
}

// The kernel's declarations from `first` to `end`, and what the node has under `key` for them.
typedef struct {
  const char *key;
  uint32_t first, end;
  const hd_yaml *given;  // Or NULL.
} group;

static hd_status find_by_position(hd_graph_reader *r, const hd_node *node, const group *g,
                                  hd_yamls *out) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  uint32_t count = g->end - g->first;
  *out =
      hd_one_or_many(!count && g->given && hd_is_nothing(g->given) ? NULL : g->given, r->scratch);
  if (out->count == count) return HEDDLE_OK;
  bool are_symbols = hd_equal(g->key, "symbols");
  return HD_INVALID(
      r->err, g->given ? g->given->pos : node->pos, "kernel '%s' takes %u %s%s%s, not %u",
      kernel->name, count, are_symbols ? "symbol" : "argument", count == 1 ? "" : "s",
      !are_symbols && g->end > kernel->args.count ? " with its symbols" : "", out->count);
}

static hd_status find_by_name(hd_graph_reader *r, const hd_node *node, const group *g,
                              hd_yamls *out) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  uint32_t count = g->end - g->first;
  const char **names = HD_NEW_ARRAY(r->scratch, const char *, count + 1);
  for (uint32_t i = 0; i < count; i++) names[i] = declaration(kernel, g->first + i)->name;
  const char *what = hd_format(r->scratch, "the '%s' of kernel '%s'", g->key, kernel->name);
  HD_TRY(hd_fields_check(g->given, what, names, r->err));
  for (uint32_t i = 0; i < count; i++) {
    const hd_yaml *value = hd_field(g->given, names[i]);
    if (!value)
      return HD_INVALID(r->err, g->given->pos, "%s '%s' of kernel '%s' is missing",
                        g->first + i < kernel->args.count ? "argument" : "symbol", names[i],
                        kernel->name);
    HD_PUSH(r->scratch, *out, value);
  }
  return HEDDLE_OK;
}

static hd_status read_group(hd_graph_reader *r, hd_node *node, group g) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  bool is_by_name = g.given && g.given->kind == HD_YAML_MAPPING;
  hd_yamls values = {0};
  HD_TRY((is_by_name ? find_by_name : find_by_position)(r, node, &g, &values));
  for (uint32_t i = 0; i < values.count; i++) {
    giver one = {r, node, g.first + i};
    HD_TRY(read_value(&one, hd_field_of(r, declaration(kernel, one.owner)), values.items[i]));
  }
  return HEDDLE_OK;
}

static bool is_pointer(hd_graph_reader *r, const hd_yaml *value) {
  hd_parser attempt = r->parser;
  attempt.err = NULL;
  if (value->kind != HD_YAML_TEXT) return true;
  const hd_expr *view;
  return hd_equal(value->text, "null") || hd_parse_view(&attempt, value, "", &view) == HEDDLE_OK;
}

static hd_status read_undeclared(hd_graph_reader *r, hd_node *node, const hd_yaml *value) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  giver one = {r, node, node->given.count};
  if (value->kind != HD_YAML_TEXT && !(value->kind == HD_YAML_MAPPING && hd_field(value, "view")))
    return HD_INVALID(r->err, value->pos,
                      "kernel '%s' declares no 'args', so it takes a list of numbers and views",
                      kernel->name);
  hd_arg_decl decl = {.name = hd_format(r->arena, "#%u", one.owner + 1),
                      .pos = value->pos,
                      .mode = is_pointer(r, value) ? HD_READ_WRITE : HD_BY_VALUE};
  return read_value(&one, (hd_arg_field){.decl = decl}, value);
}

// Leaves in *args what is for the symbols.
static hd_status read_inferred(hd_graph_reader *r, hd_node *node, uint32_t symbol_count,
                               const hd_yaml **args) {
  if (!*args || hd_is_nothing(*args) || (symbol_count && (*args)->kind == HD_YAML_MAPPING))
    return HEDDLE_OK;
  hd_yamls values = hd_one_or_many(*args, r->scratch);
  uint32_t count = values.count - HD_MIN(symbol_count, values.count);
  for (uint32_t i = 0; i < count; i++) HD_TRY(read_undeclared(r, node, values.items[i]));
  hd_yaml rest = {.kind = HD_YAML_LIST, .pos = (*args)->pos};
  for (uint32_t i = count; i < values.count; i++) HD_PUSH(r->scratch, rest.items, values.items[i]);
  *args = HD_COPY_ARRAY(r->scratch, hd_yaml, &rest, 1);
  return HEDDLE_OK;
}

// Symbols are given with the arguments, unless they have a key of their own.
hd_status hd_read_given(hd_graph_reader *r, const hd_yaml *mapping, hd_node *node) {
  const hd_kernel_decl *kernel = &r->graph->kernels.items[node->kernel];
  const hd_yaml *args = hd_field(mapping, "args"), *symbols = hd_field(mapping, "symbols");
  uint32_t end = kernel->args.count + kernel->symbols.count;
  if (symbols && !kernel->symbols.count)
    return HD_INVALID(r->err, symbols->pos, "kernel '%s' declares no symbols", kernel->name);
  if (kernel->infers_args) HD_TRY(read_inferred(r, node, symbols ? 0 : end, &args));
  if (!symbols) return read_group(r, node, (group){"args", 0, end, args});
  HD_TRY(read_group(r, node, (group){"args", 0, kernel->args.count, args}));
  return read_group(r, node, (group){"symbols", kernel->args.count, end, symbols});
}
