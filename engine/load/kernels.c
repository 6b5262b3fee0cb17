// The `kernels` section.
#include <string.h>

#include "engine/load/layouts.h"

// Arguments and symbols are given in one mapping, so they share their `names`.
static hd_status read_list(hd_graph_reader *r, const hd_yaml *list, hd_declaring what,
                           hd_table *names, hd_kernel_decl *kernel) {
  bool are_args = what == HD_DECLARE_ARG;
  for (uint32_t i = 0; i < list->items.count; i++) {
    hd_arg_field field;
    HD_TRY(hd_read_field(r, list->items.items[i], what, &field));
    uint32_t *earlier = hd_table_name_slot(names, field.decl.name, r->scratch);
    if (*earlier != HD_NONE)
      return HD_INVALID(r->err, field.decl.pos, "%s '%s' is declared twice",
                        are_args ? "argument" : "the name", field.decl.name);
    *earlier = i;
    if (are_args)
      HD_PUSH(r->arena, kernel->args, field.decl);
    else
      HD_PUSH(r->arena, kernel->symbols, field.decl);
  }
  return HEDDLE_OK;
}

static hd_status read_args(hd_graph_reader *r, const hd_yaml *mapping, hd_kernel_decl *kernel) {
  const hd_yaml *args, *symbols;
  hd_table names = {0};
  HD_TRY(hd_field_as(mapping, "args", HD_YAML_LIST, r->scratch, &args, r->err));
  HD_TRY(hd_field_as(mapping, "symbols", HD_YAML_LIST, r->scratch, &symbols, r->err));
  kernel->args_pos = args->pos;
  HD_TRY(read_list(r, args, HD_DECLARE_ARG, &names, kernel));
  return read_list(r, symbols, HD_DECLARE_SYMBOL, &names, kernel);
}

static hd_status find_code_kind(hd_graph_reader *r, hd_kernel_decl *kernel) {
  if (hd_ends_with(kernel->file, ".cu"))
    kernel->code_kind = HD_CODE_CUDA;
  else if (hd_ends_with(kernel->file, ".ptx"))
    kernel->code_kind = HD_CODE_PTX;
  else if (hd_ends_with(kernel->file, ".cubin"))
    kernel->code_kind = HD_CODE_CUBIN;
  else if (hd_ends_with(kernel->file, ".fatbin"))
    kernel->code_kind = HD_CODE_FATBIN;
  else
    return HD_INVALID(r->err, kernel->code_pos,
                      "a kernel's file ends in .cu, .ptx, .cubin or .fatbin");
  return HEDDLE_OK;
}

static hd_status read_external(hd_graph_reader *r, const hd_yaml *mapping, hd_kernel_decl *kernel) {
  static const char *const FOR_CODE[] = {"entry", "defines", "include", "options", "symbols"};
  kernel->code_kind = HD_CODE_EXTERNAL;
  kernel->code_pos = kernel->pos;
  for (size_t i = 0; i < HD_COUNT(FOR_CODE); i++)
    if (hd_field(mapping, FOR_CODE[i]))
      return HD_INVALID(r->err, hd_field(mapping, FOR_CODE[i])->pos,
                        "'%s' needs a 'file' or 'code'; with neither, kernel '%s' is external",
                        FOR_CODE[i], kernel->name);
  return HEDDLE_OK;
}

static hd_status read_code(hd_graph_reader *r, const hd_yaml *mapping, hd_kernel_decl *kernel) {
  HD_TRY(hd_field_text(mapping, "file", r->arena, &kernel->file, r->err));
  HD_TRY(hd_field_text(mapping, "code", r->arena, &kernel->code, r->err));
  if (!kernel->file && !kernel->code) return read_external(r, mapping, kernel);
  const hd_yaml *given = hd_field(mapping, kernel->code ? "code" : "file");
  kernel->code_pos = given->pos;
  if (kernel->file && kernel->code)
    return HD_INVALID(r->err, given->pos, "a kernel takes 'file' or 'code', not both");
  if (kernel->file) return find_code_kind(r, kernel);
  if (given->style == HD_YAML_FOLDED)
    return HD_INVALID(r->err, given->pos,
                      "after '>' YAML joins lines, which breaks // comments and # lines; "
                      "write \"code: |\"");
  if (given->style == HD_YAML_LITERAL)
    kernel->code_pos = (hd_pos){given->pos.line + 1, 1, given->pos.file};
  return HEDDLE_OK;
}

// A value such as `float` or `1.0f` is the compiler's to read. One that uses a param or
// computes something is ours.
static const hd_expr *define_expr(const hd_graph_reader *r, const hd_yaml *value) {
  hd_parser attempt = r->parser;
  attempt.err = NULL;
  const hd_expr *expr;
  if (hd_parse_expr(&attempt, value, "", HD_CONSTANT, &expr) != HEDDLE_OK) return NULL;
  bool computes = expr->kind == HD_EXPR_OP && expr->arg_count > 1 && !(expr->uses & HD_USES_CAST);
  return expr->uses & HD_USES_PARAM || computes ? expr : NULL;
}

static hd_status read_defines(hd_graph_reader *r, const hd_yaml *mapping, hd_kernel_decl *kernel) {
  const hd_yaml *defines;
  HD_TRY(hd_field_as(mapping, "defines", HD_YAML_MAPPING, r->scratch, &defines, r->err));
  for (uint32_t i = 0; i < defines->keys.count; i++) {
    const hd_yaml *key = defines->keys.items[i], *value = defines->items.items[i];
    if (!hd_is_name(key->text))
      return HD_INVALID(r->err, key->pos, "'%s' cannot be the name of a macro", key->text);
    if (value->kind != HD_YAML_TEXT) return hd_expect(value, HD_YAML_TEXT, "a define", r->err);
    HD_PUSH(r->arena, kernel->defines,
            (hd_define){hd_strdup(r->arena, key->text),
                        hd_is_nothing(value) ? "" : hd_strdup(r->arena, value->text),
                        define_expr(r, value)});
  }
  return HEDDLE_OK;
}

static hd_status read_strings(hd_graph_reader *r, const hd_yaml *node, const char *what,
                              hd_strings *out) {
  hd_yamls items = hd_one_or_many(node, r->scratch);
  for (uint32_t i = 0; i < items.count; i++) {
    HD_TRY(hd_expect(items.items[i], HD_YAML_TEXT, what, r->err));
    HD_PUSH(r->arena, *out, hd_strdup(r->arena, items.items[i]->text));
  }
  return HEDDLE_OK;
}

static hd_status read_compiler_keys(hd_graph_reader *r, const hd_yaml *mapping,
                                    hd_kernel_decl *kernel) {
  HD_TRY(read_defines(r, mapping, kernel));
  HD_TRY(read_strings(r, hd_field(mapping, "include"), "a folder", &kernel->include));
  HD_TRY(read_strings(r, hd_field(mapping, "options"), "an option", &kernel->options));
  if (kernel->code_kind == HD_CODE_CUDA ||
      !(kernel->defines.count || kernel->include.count || kernel->options.count))
    return HEDDLE_OK;
  return HD_INVALID(r->err, kernel->code_pos,
                    "this file is compiled already, so 'defines', 'include' and 'options' would "
                    "do nothing");
}

// The length of the text up to a sign that opens, parts or closes a template's arguments.
static size_t argument_length(const char *text) {
  size_t length = 0;
  for (int depth = 0; text[length]; length++) {
    char c = text[length];
    if (hd_starts_with(text + length, "<<"))
      length++;
    else if (depth <= 0 && strchr("<,>", c))
      break;
    depth += (c == '(' || c == '[') - (c == ')' || c == ']');
  }
  return length;
}

// A macro hides a param of its name, as it would in the source.
static bool uses_define(const hd_graph_reader *r, const hd_kernel_decl *kernel,
                        const hd_expr *expr) {
  for (uint32_t i = 0; expr->kind == HD_EXPR_VARIABLE && i < kernel->defines.count; i++)
    if (hd_equal(kernel->defines.items[i].name, r->graph->variables.items[expr->id].name))
      return true;
  for (uint32_t i = 0; i < expr->arg_count; i++)
    if (expr->args[i] && uses_define(r, kernel, expr->args[i])) return true;
  return false;
}

static const hd_expr *argument_expr(const hd_graph_reader *r, const hd_kernel_decl *kernel,
                                    const char *text) {
  hd_yaml value = hd_yaml_of_text(text);
  value.pos = kernel->entry_pos;
  const hd_expr *expr = define_expr(r, &value);
  return expr && expr->uses & HD_USES_PARAM && !uses_define(r, kernel, expr) ? expr : NULL;
}

// An argument that is not all ours, such as `B * sizeof(float)`, has just its params evaluated.
static void add_argument(hd_graph_reader *r, hd_kernel_decl *kernel, const char *text) {
  const hd_expr *whole = argument_expr(r, kernel, text);
  if (whole) HD_PUSH(r->arena, kernel->entry, (hd_entry_part){text, whole});
  for (const char *at = text, *end; !whole && *at; at = end) {
    for (end = at + 1; hd_is_name_char(*at) && hd_is_name_char(*end);) end++;
    const char *word = hd_strndup(r->arena, at, (size_t)(end - at));
    bool is_free =
        hd_is_name(word) && *end != ':' && *end != '<' && (at == text || !strchr(":.", at[-1]));
    HD_PUSH(r->arena, kernel->entry,
            (hd_entry_part){word, is_free ? argument_expr(r, kernel, word) : NULL});
  }
}

static hd_status read_entry(hd_graph_reader *r, const hd_yaml *mapping, hd_kernel_decl *kernel) {
  const char *entry;
  HD_TRY(hd_field_text(mapping, "entry", r->scratch, &entry, r->err));
  kernel->entry_pos = entry ? hd_field(mapping, "entry")->pos : kernel->pos;
  if (!entry) entry = kernel->name;
  for (const char *at = entry; *at;) {
    size_t length = HD_MAX(argument_length(at), 1);
    const char *text = hd_strndup(r->arena, at, length);
    bool is_argument = at > entry && at[-1] != '>' && (at[length] == ',' || at[length] == '>');
    if (is_argument)
      add_argument(r, kernel, text);
    else
      HD_PUSH(r->arena, kernel->entry, (hd_entry_part){text, NULL});
    at += length;
  }
  return HEDDLE_OK;
}

static hd_status read_kernel(hd_graph_reader *r, const hd_yaml *key, const hd_yaml *mapping) {
  static const char *const KNOWN[] = {"args",    "file",    "code",    "entry", "defines",
                                      "include", "options", "symbols", NULL};
  hd_kernel_decl kernel = {.name = hd_strdup(r->arena, key->text), .pos = key->pos};
  HD_TRY(hd_fields_check(mapping, hd_format(r->scratch, "kernel '%s'", key->text), KNOWN, r->err));
  HD_TRY(read_args(r, mapping, &kernel));
  HD_TRY(read_code(r, mapping, &kernel));
  kernel.infers_args = kernel.code_kind != HD_CODE_EXTERNAL && !hd_field(mapping, "args");
  HD_TRY(read_compiler_keys(r, mapping, &kernel));
  HD_TRY(read_entry(r, mapping, &kernel));
  *hd_table_name_slot(&r->kernel_ids, kernel.name, r->scratch) = r->graph->kernels.count;
  HD_PUSH(r->arena, r->graph->kernels, kernel);
  return HEDDLE_OK;
}

hd_status hd_read_kernels(hd_graph_reader *r, const hd_yaml *mapping) {
  for (uint32_t i = 0; i < mapping->keys.count; i++)
    HD_TRY(read_kernel(r, mapping->keys.items[i], mapping->items.items[i]));
  return HEDDLE_OK;
}
