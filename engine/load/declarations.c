// Params, scalars and the four sections of buffers.
#include "engine/load/graph_reader.h"

static const char *const SECTIONS[] = {[HEDDLE_INPUT] = "inputs",
                                       [HEDDLE_OUTPUT] = "outputs",
                                       [HEDDLE_STATE] = "state",
                                       [HEDDLE_TEMP] = "temps"};

const char *hd_role_section(uint32_t role) {
  return role < HD_COUNT(SECTIONS) ? SECTIONS[role] : NULL;
}

hd_status hd_declare_variable(hd_graph_reader *r, hd_variable variable) {
  variable.name = hd_strdup(r->arena, variable.name);
  hd_name name = {variable.name, variable.pos, variable.is_param ? HD_NAME_PARAM : HD_NAME_LOCAL,
                  r->graph->variables.count, .is_list = variable.is_list};
  HD_PUSH(r->arena, r->graph->variables, variable);
  return hd_scope_declare(&r->parser.scope, name, r->scratch, r->err);
}

// Params may use each other, so all are declared before any is read.
static hd_status declare_params(hd_graph_reader *r, const hd_yaml *mapping) {
  for (uint32_t i = 0; i < mapping->keys.count; i++) {
    const hd_yaml *key = mapping->keys.items[i];
    bool is_list = mapping->items.items[i]->kind == HD_YAML_LIST;
    HD_TRY(hd_declare_variable(
        r,
        (hd_variable){.name = key->text, .pos = key->pos, .is_param = true, .is_list = is_list}));
  }
  return HEDDLE_OK;
}

static hd_status read_params(hd_graph_reader *r, const hd_yaml *mapping) {
  for (uint32_t i = 0; i < mapping->items.count; i++) {
    hd_variable *variable = &r->graph->variables.items[i];
    HD_TRY(hd_parse_constants(&r->parser, mapping->items.items[i],
                              hd_format(r->scratch, "'%s'", variable->name), &variable->items));
  }
  return HEDDLE_OK;
}

hd_status hd_declare_names(hd_graph_reader *r, const hd_yaml *mapping, hd_name_kind kind,
                           uint32_t *next_id) {
  for (uint32_t i = 0; i < mapping->keys.count; i++) {
    const hd_yaml *key = mapping->keys.items[i];
    hd_name name = {.name = key->text, .pos = key->pos, .kind = kind, .id = (*next_id)++};
    HD_TRY(hd_scope_declare(&r->parser.scope, name, r->scratch, r->err));
  }
  return HEDDLE_OK;
}

// A declaration is a type, or a mapping that has one.
static hd_status read_type(hd_graph_reader *r, const hd_yaml *declaration, const char *what,
                           hd_type *type, hd_exprs *shape) {
  hd_parser *p = &r->parser;
  const hd_yaml *text = declaration;
  if (declaration->kind == HD_YAML_MAPPING)
    HD_TRY(hd_field_require(declaration, "type", what, &text, r->err));
  HD_TRY(hd_parser_start(p, text, hd_format(r->scratch, "the type of %s", what)));
  HD_TRY(hd_parser_type(p, type));
  if (hd_parser_accept(p, "[")) HD_TRY(hd_parser_list(p, HD_CONSTANT, "]", shape));
  if (shape->count > HEDDLE_MAX_RANK)
    return HD_INVALID(r->err, text->pos, "a buffer has at most %d axes", HEDDLE_MAX_RANK);
  return hd_parser_finish(p);
}

static hd_status read_scalar(hd_graph_reader *r, const hd_yaml *key, const hd_yaml *value) {
  static const char *const KNOWN[] = {"type", "init", "range", NULL};
  const char *what = hd_format(r->scratch, "scalar '%s'", key->text);
  const hd_yaml *range = NULL;
  hd_scalar_decl scalar = {.name = hd_strdup(r->arena, key->text), .pos = key->pos};
  if (value->kind == HD_YAML_MAPPING) {
    HD_TRY(hd_fields_check(value, what, KNOWN, r->err));
    HD_TRY(hd_parse_field(&r->parser, value, "init", HD_CONSTANT, &scalar.init));
    HD_TRY(
        hd_parse_constants(&r->parser, range = hd_field(value, "range"), "'range'", &scalar.range));
  }
  hd_exprs shape = {0};
  HD_TRY(read_type(r, value, what, &scalar.type, &shape));
  if (shape.count) return HD_INVALID(r->err, value->pos, "a scalar has no shape; use an input");
  if (range && (scalar.range.count != 2 || !hd_type_is_integer(scalar.type)))
    return HD_INVALID(
        r->err, range->pos,
        "'range' is for an integer, and is its first value and its end, as in [0, n]");
  HD_PUSH(r->arena, r->graph->scalars, scalar);
  return HEDDLE_OK;
}

static hd_status read_memory(hd_graph_reader *r, const hd_yaml *mapping, hd_buffer_decl *buffer) {
  // In the order of hd_memory.
  static const char *const KINDS[] = {"device", "host", "mapped", "managed", "peer", NULL};
  uint32_t kind = HD_MEMORY_DEVICE;
  HD_TRY(hd_field_choice(mapping, "memory", KINDS, r->scratch, &kind, r->err));
  buffer->memory = (hd_memory)kind;
  if (kind == HD_MEMORY_PEER && !buffer->device)
    return HD_INVALID(r->err, hd_field(mapping, "memory")->pos,
                      "'memory: peer' needs the 'device' that the buffer stays on");
  if (kind != HD_MEMORY_PEER && kind != HD_MEMORY_DEVICE && buffer->device)
    return HD_INVALID(r->err, buffer->device->pos, "%s memory is on no one device", KINDS[kind]);
  return HEDDLE_OK;
}

static hd_status read_buffer_keys(hd_graph_reader *r, const hd_yaml *mapping, const char *what,
                                  hd_buffer_decl *buffer) {
  static const char *const KNOWN[] = {"type", "init", "file", "memory", "device", NULL};
  HD_TRY(hd_fields_check(mapping, what, KNOWN, r->err));
  HD_TRY(hd_parse_field(&r->parser, mapping, "init", HD_USES_INDEX, &buffer->init));
  HD_TRY(hd_parse_field(&r->parser, mapping, "device", HD_CONSTANT, &buffer->device));
  HD_TRY(hd_field_text(mapping, "file", r->arena, &buffer->file, r->err));
  if (buffer->file) buffer->file_pos = hd_field(mapping, "file")->pos;
  if (buffer->file && buffer->init)
    return HD_INVALID(r->err, buffer->file_pos, "%s takes 'init' or 'file', not both", what);
  if (buffer->role == HEDDLE_TEMP && (buffer->file || buffer->init))
    return HD_INVALID(r->err, buffer->file ? buffer->file_pos : buffer->init->pos,
                      "a temp has no initial value; make '%s' an input, or write it with 'map'",
                      buffer->name);
  return read_memory(r, mapping, buffer);
}

hd_status hd_read_buffers(hd_graph_reader *r, const hd_yaml *section, heddle_role role,
                          hd_buffer_decls *out) {
  for (uint32_t i = 0; i < section->keys.count; i++) {
    const hd_yaml *key = section->keys.items[i], *value = section->items.items[i];
    const char *what = hd_format(r->scratch, "buffer '%s'", key->text);
    hd_buffer_decl buffer = {.name = hd_strdup(r->arena, key->text), .pos = key->pos, .role = role};
    if (value->kind == HD_YAML_MAPPING) HD_TRY(read_buffer_keys(r, value, what, &buffer));
    HD_TRY(read_type(r, value, what, &buffer.type, &buffer.shape));
    HD_PUSH(r->arena, *out, buffer);
  }
  return HEDDLE_OK;
}

hd_status hd_read_declarations(hd_graph_reader *r, const hd_yaml *top) {
  const hd_yaml *params, *scalars, *sections[HD_COUNT(SECTIONS)];
  uint32_t scalar_count = 0, buffer_count = 0;
  HD_TRY(hd_field_as(top, "params", HD_YAML_MAPPING, r->scratch, &params, r->err));
  HD_TRY(declare_params(r, params));
  HD_TRY(hd_field_as(top, "scalars", HD_YAML_MAPPING, r->scratch, &scalars, r->err));
  HD_TRY(hd_declare_names(r, scalars, HD_NAME_SCALAR, &scalar_count));
  for (size_t role = 0; role < HD_COUNT(SECTIONS); role++) {
    HD_TRY(hd_field_as(top, SECTIONS[role], HD_YAML_MAPPING, r->scratch, &sections[role], r->err));
    HD_TRY(hd_declare_names(r, sections[role], HD_NAME_BUFFER, &buffer_count));
  }
  HD_TRY(read_params(r, params));
  for (uint32_t i = 0; i < scalar_count; i++)
    HD_TRY(read_scalar(r, scalars->keys.items[i], scalars->items.items[i]));
  for (size_t role = 0; role < HD_COUNT(SECTIONS); role++)
    HD_TRY(hd_read_buffers(r, sections[role], (heddle_role)role, &r->graph->buffers));
  return HEDDLE_OK;
}
