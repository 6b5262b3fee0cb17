// Declarations such as `in f32 src`, and the `structs` section. Layouts are C's on a 64-bit
// machine.
#include "engine/load/layouts.h"

enum {
  MAX_BYTES = 32764,  // CUDA's limit on all of a kernel's arguments.
  MAX_NESTING = 32,
  POINTER_BYTES = 8,
};

typedef struct {
  const hd_yaml *name, *fields;  // NULL for a vector.
  const hd_arg_layout *layout;   // NULL until it is known.
  bool is_open;                  // Its layout has been started.
} named_type;

struct hd_layouts {
  hd_table ids;
  HD_VEC(named_type) types;
  uint32_t open_count;  // The structs that are being laid out, one inside the other.
};

static hd_arg_field number_of(hd_type type) {
  uint32_t bytes = hd_type_size(type);
  return (hd_arg_field){
      .decl = {.type = type, .type_name = hd_type_name(type), .bytes = bytes, .alignment = bytes}};
}

static uint32_t field_bytes(const hd_arg_field *field) {
  return field->decl.mode == HD_BY_VALUE ? field->decl.bytes : POINTER_BYTES;
}

static uint32_t field_alignment(const hd_arg_field *field) {
  return field->decl.mode == HD_BY_VALUE ? field->decl.alignment : POINTER_BYTES;
}

static hd_arg_layout *repeated(const hd_arg_field *element, uint32_t count, hd_arena *arena) {
  hd_arg_layout *layout = HD_NEW(arena, hd_arg_layout);
  *layout = (hd_arg_layout){.bytes = field_bytes(element) * count,
                            .alignment = field_alignment(element),
                            .count = count,
                            .depth = element->layout ? element->layout->depth : 0};
  HD_PUSH(arena, layout->fields, *element);
  return layout;
}

static void add_type(hd_graph_reader *r, const char *name, named_type type) {
  *hd_table_name_slot(&r->layouts->ids, name, r->scratch) = r->layouts->types.count;
  HD_PUSH(r->scratch, r->layouts->types, type);
}

static void add_vector(hd_graph_reader *r, const char *name, hd_type lane, uint32_t count,
                       uint32_t most_alignment) {
  hd_arg_field element = number_of(lane);
  hd_arg_layout *layout = repeated(&element, count, r->scratch);
  if (count != 3) layout->alignment = HD_MIN(layout->bytes, most_alignment);
  add_type(r, name, (named_type){.layout = layout});
}

static void add_vectors(hd_graph_reader *r) {
  static const struct {
    const char *name;
    hd_type type;
  } LANES[] = {{"char", HEDDLE_I8},    {"uchar", HEDDLE_U8},   {"short", HEDDLE_I16},
               {"ushort", HEDDLE_U16}, {"int", HEDDLE_I32},    {"uint", HEDDLE_U32},
               {"long", HEDDLE_I64},   {"ulong", HEDDLE_U64},  {"longlong", HEDDLE_I64},
               {"float", HEDDLE_F32},  {"double", HEDDLE_F64}, {"ulonglong", HEDDLE_U64}};
  for (size_t i = 0; i < HD_COUNT(LANES); i++) {
    const char *name = LANES[i].name;
    for (uint32_t count = 1; count <= 4; count++)
      add_vector(r, hd_format(r->scratch, "%s%u", name, count), LANES[i].type, count, 16);
    for (uint32_t bytes = 16; hd_type_size(LANES[i].type) == 8 && bytes <= 32; bytes *= 2)
      add_vector(r, hd_format(r->scratch, "%s4_%ua", name, bytes), LANES[i].type, 4, bytes);
  }
  add_vector(r, "dim3", HEDDLE_U32, 3, 4);
  add_vector(r, "half2", HEDDLE_F16, 2, 4);
  add_vector(r, "nv_bfloat162", HEDDLE_BF16, 2, 4);
}

static hd_status too_large(hd_graph_reader *r, hd_pos pos) {
  return HD_INVALID(r->err, pos, "this makes more than the %d bytes that a kernel can be passed",
                    MAX_BYTES);
}

static hd_status too_deep(hd_graph_reader *r, hd_pos pos) {
  return HD_INVALID(r->err, pos, "structs are nested more than %d deep", MAX_NESTING);
}

static hd_status add_field(hd_graph_reader *r, const hd_yaml *text, hd_table *names,
                           hd_arg_layout *layout) {
  hd_arg_field field;
  HD_TRY(hd_read_field(r, text, HD_DECLARE_FIELD, &field));
  uint32_t *earlier = hd_table_name_slot(names, field.decl.name, r->scratch);
  if (*earlier != HD_NONE)
    return HD_INVALID(r->err, text->pos, "field '%s' is declared twice", field.decl.name);
  *earlier = 0;
  field.offset = (uint32_t)hd_round_up(layout->bytes, field_alignment(&field));
  layout->bytes = field.offset + field_bytes(&field);
  layout->alignment = HD_MAX(layout->alignment, field_alignment(&field));
  if (field.layout) layout->depth = HD_MAX(layout->depth, field.layout->depth + 1);
  HD_PUSH(r->scratch, layout->fields, field);
  if (layout->depth > MAX_NESTING) return too_deep(r, text->pos);
  return layout->bytes > MAX_BYTES ? too_large(r, text->pos) : HEDDLE_OK;
}

// Structs may come in any order, so one is laid out when it is first needed.
static hd_status lay_out(hd_graph_reader *r, named_type *type, hd_pos use) {
  if (type->layout) return HEDDLE_OK;
  if (type->is_open) return HD_INVALID(r->err, use, "'%s' contains itself", type->name->text);
  if (++r->layouts->open_count > MAX_NESTING) return too_deep(r, use);
  HD_TRY(hd_expect(type->fields, HD_YAML_LIST, "a struct", r->err));
  if (!type->fields->items.count)
    return HD_INVALID(r->err, type->fields->pos, "a struct needs a field, as in [i32 x]");
  type->is_open = true;
  hd_arg_layout *layout = HD_NEW(r->scratch, hd_arg_layout);
  hd_table names = {0};
  layout->alignment = layout->depth = 1;
  for (uint32_t i = 0; i < type->fields->items.count; i++)
    HD_TRY(add_field(r, type->fields->items.items[i], &names, layout));
  layout->bytes = (uint32_t)hd_round_up(layout->bytes, layout->alignment);
  type->layout = layout;
  r->layouts->open_count--;
  return HEDDLE_OK;
}

static hd_status read_number_type(hd_graph_reader *r, hd_arg_field *out) {
  hd_parser *p = &r->parser;
  hd_nearest nearest = {.typo = p->token->text};
  hd_type type;
  bool is_number = hd_type_find(nearest.typo, &type);
  for (uint32_t i = 0; !is_number && i < r->layouts->types.count; i++)
    if (r->layouts->types.items[i].name)
      hd_nearest_offer(&nearest, r->layouts->types.items[i].name->text);
  if (nearest.best)
    return HD_INVALID(r->err, p->token->pos, "unknown type '%s'%s", nearest.typo,
                      hd_nearest_hint(&nearest));
  HD_TRY(hd_parser_type(p, &type));
  *out = number_of(type);
  return HEDDLE_OK;
}

static hd_status read_type(hd_graph_reader *r, bool is_pointer, hd_arg_field *out) {
  hd_parser *p = &r->parser;
  const hd_token *word = p->token;
  *out = (hd_arg_field){.decl = {.type_name = "void", .bytes = 1, .alignment = 1, .is_void = true}};
  if (hd_parser_accept(p, "void")) {
    if (is_pointer) return HEDDLE_OK;
    return HD_INVALID(r->err, word->pos, "'void' is for pointers, as in 'in void x'");
  }
  uint32_t id = hd_table_get_name(&r->layouts->ids, word->text);
  if (id == HD_NONE) return read_number_type(r, out);
  named_type *type = &r->layouts->types.items[id];
  if (is_pointer && type->fields)
    return HD_INVALID(r->err, word->pos,
                      "no buffer holds structs; declare this as a pointer to 'void'");
  HD_TRY(lay_out(r, type, word->pos));
  p->token = word + 1;  // Laying out may have used the parser.
  *out = (hd_arg_field){.decl = {.type = type->layout->fields.items[0].decl.type,
                                 .type_name = hd_strdup(r->arena, word->text),
                                 .bytes = type->layout->bytes,
                                 .alignment = type->layout->alignment,
                                 .is_aggregate = true},
                        .layout = is_pointer ? NULL : type->layout};
  return HEDDLE_OK;
}

// A symbol may be in a namespace.
static hd_status read_name(hd_graph_reader *r, hd_declaring what, const char **out) {
  hd_parser *p = &r->parser;
  const hd_token *name;
  HD_TRY(hd_parser_name(p, what == HD_DECLARE_ARG ? "the argument's name" : "its name", &name));
  *out = hd_strdup(r->arena, name->text);
  while (what == HD_DECLARE_SYMBOL && hd_parser_accept(p, ":")) {
    HD_TRY(hd_parser_expect(p, ":"));
    HD_TRY(hd_parser_name(p, "its name", &name));
    *out = hd_format(r->arena, "%s::%s", *out, name->text);
  }
  return HEDDLE_OK;
}

// Makes `field` an array for each [N] that follows. The last is the innermost.
static hd_status read_extents(hd_graph_reader *r, uint32_t rank, hd_arg_field *field) {
  hd_parser *p = &r->parser;
  if (rank == HEDDLE_MAX_RANK || !hd_parser_accept(p, "[")) return HEDDLE_OK;
  const hd_token *size = p->token;
  if (size->kind != HD_TOKEN_NUMBER || size->number.is_float || size->number.integer < 1)
    return hd_parser_unexpected(p, "the array's length as a number");
  p->token++;
  HD_TRY(hd_parser_expect(p, "]"));
  HD_TRY(read_extents(r, rank + 1, field));
  if (size->number.integer > MAX_BYTES / field_bytes(field)) return too_large(r, size->pos);
  field->layout = repeated(field, (uint32_t)size->number.integer, r->scratch);
  field->decl.mode = HD_BY_VALUE;
  field->decl.bytes = field->layout->bytes;
  field->decl.alignment = field->layout->alignment;
  return HEDDLE_OK;
}

static hd_mode read_mode(hd_parser *p) {
  return hd_parser_accept(p, "in")        ? HD_READ
         : hd_parser_accept(p, "out")     ? HD_WRITE
         : hd_parser_accept(p, "inout")   ? HD_READ_WRITE
         : hd_parser_accept(p, "scratch") ? HD_SCRATCH
                                          : HD_BY_VALUE;
}

hd_status hd_read_field(hd_graph_reader *r, const hd_yaml *text, hd_declaring what,
                        hd_arg_field *out) {
  static const char *const NOUNS[] = {"an argument", "a symbol", "a field"};
  hd_parser *p = &r->parser;
  HD_TRY(hd_parser_start(p, text, NOUNS[what]));
  hd_mode mode = read_mode(p);
  if (what == HD_DECLARE_SYMBOL && mode == HD_BY_VALUE)
    return HD_INVALID(r->err, text->pos, "declare a symbol by its use, as in 'in f32 taps'");
  hd_pos pos = p->token->pos;
  bool is_strided = hd_parser_accept(p, "strided");
  if (is_strided && (mode == HD_BY_VALUE || what == HD_DECLARE_SYMBOL))
    return HD_INVALID(r->err, pos, "'strided' is for pointers, as in 'in strided f32 x'");
  const char *word = p->token->text;
  if (p->token->kind != HD_TOKEN_END && hd_equal(p->token[1].text, "*"))
    return HD_INVALID(r->err, p->token[1].pos,
                      "declare a pointer by its use: 'in %s x', 'out %s x' or 'inout %s x'", word,
                      word, word);
  HD_TRY(read_type(r, mode != HD_BY_VALUE, out));
  out->decl.pos = text->pos;
  out->decl.mode = mode;
  out->decl.is_strided = is_strided;
  HD_TRY(read_name(r, what, &out->decl.name));
  if (what == HD_DECLARE_FIELD) HD_TRY(read_extents(r, 0, out));
  return hd_parser_finish(p);
}

hd_arg_field hd_field_of(const hd_graph_reader *r, const hd_arg_decl *decl) {
  hd_arg_field field = {.decl = *decl};
  if (decl->is_aggregate && decl->mode == HD_BY_VALUE)
    field.layout =
        r->layouts->types.items[hd_table_get_name(&r->layouts->ids, decl->type_name)].layout;
  return field;
}

static bool is_taken(const hd_graph_reader *r, const char *name) {
  static const char *const WORDS[] = {"in", "out", "inout", "scratch", "strided", "void", NULL};
  hd_type type;
  return hd_find_word(WORDS, name) != HD_NONE || hd_type_find(name, &type) ||
         hd_table_get_name(&r->layouts->ids, name) != HD_NONE;
}

hd_status hd_read_structs(hd_graph_reader *r, const hd_yaml *structs) {
  r->layouts = HD_NEW(r->scratch, struct hd_layouts);
  add_vectors(r);
  uint32_t first = r->layouts->types.count;
  for (uint32_t i = 0; i < structs->keys.count; i++) {
    const hd_yaml *name = structs->keys.items[i];
    if (!hd_is_name(name->text) || is_taken(r, name->text))
      return HD_INVALID(r->err, name->pos, "'%s' cannot be the name of a struct", name->text);
    add_type(r, name->text, (named_type){.name = name, .fields = structs->items.items[i]});
  }
  for (uint32_t id = first; id < r->layouts->types.count; id++)
    HD_TRY(lay_out(r, &r->layouts->types.items[id], r->layouts->types.items[id].name->pos));
  return HEDDLE_OK;
}
