// Recursive descent, with precedence climbing for C's binary operators.
#include "engine/load/parser.h"

#include <math.h>

#include "engine/base/text.h"
#include "engine/load/fields.h"
#include "engine/load/syntax_hints.h"

// Whoever walks an expression recurses, so its depth is bounded.
enum { MAX_DEPTH = 500 };

hd_status hd_parser_start(hd_parser *p, const hd_yaml *text, const char *what) {
  HD_TRY(hd_expect(text, HD_YAML_TEXT, what, p->err));
  p->depth = 0;
  return hd_tokenize(text, 0, p->scratch, &p->token, p->err);
}

// For a token that is not the end, and belongs to another language.
static const char *advice_for(const hd_token *token) {
  const char *text = token->text;
  if (hd_equal(text, "**")) return "; write pow(a, b)";
  if (hd_equal(text, "//")) return "; '/' on integers truncates, and a comment starts with '#'";
  if (hd_equal(text, "and") || hd_equal(text, "or")) return "; the operators are C's: && and ||";
  return hd_equal(text, ".") ? hd_scope_float_hint(token[1].text) : "";
}

hd_status hd_parser_unexpected(hd_parser *p, const char *wanted) {
  const hd_token *token = p->token;
  if (token->kind == HD_TOKEN_END)
    return HD_INVALID(p->err, token->pos, "expected %s, but the text ends", wanted);
  return HD_INVALID(p->err, token->pos, "expected %s, not '%s'%s", wanted, token->text,
                    advice_for(token));
}

hd_status hd_parser_finish(hd_parser *p) {
  return p->token->kind == HD_TOKEN_END ? HEDDLE_OK : hd_parser_unexpected(p, "nothing more");
}

static bool is_next(const hd_parser *p, const char *text) { return hd_equal(p->token->text, text); }

bool hd_parser_accept(hd_parser *p, const char *text) {
  if (!is_next(p, text)) return false;
  p->token++;
  return true;
}

hd_status hd_parser_expect(hd_parser *p, const char *text) {
  if (hd_parser_accept(p, text)) return HEDDLE_OK;
  return hd_parser_unexpected(p, hd_format(p->scratch, "'%s'", text));
}

hd_status hd_parser_name(hd_parser *p, const char *wanted, const hd_token **out) {
  *out = p->token;
  if (p->token->kind != HD_TOKEN_NAME) return hd_parser_unexpected(p, wanted);
  p->token++;
  return HEDDLE_OK;
}

// Where the typo is C's or NumPy's name for a type, suggests ours.
static void suggest_our_type(hd_nearest *nearest) {
  static const char *const ALIASES[][2] = {
      {"float", "f32"},     {"float32", "f32"},    {"double", "f64"},    {"float64", "f64"},
      {"int", "i32"},       {"int32", "i32"},      {"int64", "i64"},     {"unsigned", "u32"},
      {"uint8", "u8"},      {"uint32", "u32"},     {"size_t", "u64"},    {"char", "i8"},
      {"half", "f16"},      {"float16", "f16"},    {"bfloat16", "bf16"}, {"complex", "c64"},
      {"complex64", "c64"}, {"complex128", "c128"}};
  for (size_t i = 0; i < HD_COUNT(ALIASES); i++)
    if (hd_equal(nearest->typo, ALIASES[i][0])) nearest->best = ALIASES[i][1];
}

hd_status hd_parser_type(hd_parser *p, hd_type *out) {
  const hd_token *name;
  HD_TRY(hd_parser_name(p, "a type such as f32", &name));
  if (hd_type_find(name->text, out)) return HEDDLE_OK;
  hd_nearest nearest = {.typo = name->text};
  for (int type = 0; type < HD_TYPE_COUNT; type++)
    hd_nearest_offer(&nearest, hd_type_name((hd_type)type));
  suggest_our_type(&nearest);
  return HD_INVALID(p->err, name->pos, "unknown type '%s'%s", name->text,
                    hd_nearest_hint(&nearest));
}

static hd_status too_deep(hd_parser *p, hd_pos pos) {
  return HD_INVALID(p->err, pos, "this expression is more than %d operations deep", MAX_DEPTH);
}

static hd_status make(hd_parser *p, hd_expr shape, const hd_expr *const *args, uint32_t count,
                      const hd_expr **out) {
  hd_expr *expr = HD_COPY_ARRAY(p->arena, hd_expr, &shape, 1);
  *out = expr;
  expr->args = HD_COPY_ARRAY(p->arena, const hd_expr *, args, count);
  expr->arg_count = count;
  for (uint32_t i = 0; i < count; i++) {
    if (!args[i]) continue;
    expr->uses |= args[i]->uses;
    expr->depth = HD_MAX(expr->depth, args[i]->depth + 1);
  }
  return expr->depth > MAX_DEPTH ? too_deep(p, expr->pos) : HEDDLE_OK;
}

static hd_status make_op(hd_parser *p, hd_op op, hd_pos pos, const hd_expr *const *args,
                         const hd_expr **out) {
  hd_expr shape = {.kind = HD_EXPR_OP, .pos = pos, .op = op};
  return make(p, shape, args, hd_op_describe(op)->arity, out);
}

static hd_status make_number(hd_parser *p, hd_number number, hd_pos pos, const hd_expr **out) {
  return make(p, (hd_expr){.kind = HD_EXPR_NUMBER, .pos = pos, .number = number}, NULL, 0, out);
}

static hd_status make_cast(hd_parser *p, hd_type type, hd_pos pos, const hd_expr *operand,
                           const hd_expr **out) {
  hd_expr shape = {.kind = HD_EXPR_CAST, .pos = pos, .type = type, .uses = HD_USES_CAST};
  return make(p, shape, &operand, 1, out);
}

hd_status hd_parser_list(hd_parser *p, uint32_t allowed, const char *close, hd_exprs *out) {
  *out = (hd_exprs){0};
  if (hd_parser_accept(p, close)) return HEDDLE_OK;
  do {
    const hd_expr *item;
    HD_TRY(hd_parser_expr(p, allowed, &item));
    HD_PUSH(p->arena, *out, item);
  } while (hd_parser_accept(p, ","));
  return hd_parser_expect(p, close);
}

static hd_status read_position(hd_parser *p, const hd_expr **out) {
  HD_TRY(hd_parser_expr(p, HD_CONSTANT, out));
  HD_PUSH(p->scratch, p->sizes, *out);
  return HEDDLE_OK;
}

static hd_status read_subscript(hd_parser *p, const hd_expr **out) {
  hd_pos pos = p->token->pos;
  const hd_expr *bounds[2] = {NULL, NULL};
  if (!is_next(p, ":")) HD_TRY(read_position(p, &bounds[0]));
  *out = bounds[0];
  if (!hd_parser_accept(p, ":")) return HEDDLE_OK;
  if (!is_next(p, ",") && !is_next(p, "]") && !is_next(p, ":"))
    HD_TRY(read_position(p, &bounds[1]));
  if (is_next(p, ":")) return HD_INVALID(p->err, p->token->pos, "a view cannot have a step");
  return make(p, (hd_expr){.kind = HD_EXPR_SLICE, .pos = pos}, bounds, 2, out);
}

static hd_status read_view(hd_parser *p, uint32_t buffer, hd_pos pos, const hd_expr **out) {
  hd_exprs subscripts = {0};
  if (hd_parser_accept(p, "[")) {
    do {
      const hd_expr *subscript;
      HD_TRY(read_subscript(p, &subscript));
      HD_PUSH(p->scratch, subscripts, subscript);
    } while (hd_parser_accept(p, ","));
    HD_TRY(hd_parser_expect(p, "]"));
  }
  if (is_next(p, "["))
    return HD_INVALID(p->err, p->token->pos, "put all subscripts in one pair of brackets: A[i, j]");
  hd_expr shape = {.kind = HD_EXPR_VIEW, .pos = pos, .id = buffer, .uses = HD_USES_VIEW};
  return make(p, shape, subscripts.items, subscripts.count, out);
}

bool hd_parser_is_at_buffer(const hd_parser *p) {
  const hd_name *name = hd_scope_find(&p->scope, p->token->text);
  return name && name->kind == HD_NAME_BUFFER;
}

hd_status hd_parser_view(hd_parser *p, const hd_expr **out) {
  const hd_token *token;
  HD_TRY(hd_parser_name(p, "a buffer", &token));
  if (hd_equal(token->text, "null"))
    return HD_INVALID(p->err, token->pos, "only a kernel's pointer can be null");
  const hd_name *name = hd_scope_find(&p->scope, token->text);
  if (!name) return hd_scope_unknown(&p->scope, token->text, token->pos, p->err);
  if (name->kind != HD_NAME_BUFFER)
    return HD_INVALID(p->err, token->pos, "expected a buffer, but '%s' is none", token->text);
  return read_view(p, name->id, token->pos, out);
}

static hd_status read_variable(hd_parser *p, const hd_name *name, hd_pos pos, const hd_expr **out) {
  hd_expr shape = {.kind = HD_EXPR_VARIABLE,
                   .pos = pos,
                   .id = name->id,
                   .uses = name->kind == HD_NAME_PARAM ? HD_USES_PARAM : HD_USES_LOCAL};
  if (name->is_list != hd_parser_accept(p, "["))
    return HD_INVALID(
        p->err, pos, name->is_list ? "'%s' is a list; pick an item with [ ]" : "'%s' is not a list",
        name->name);
  if (!name->is_list) return make(p, shape, NULL, 0, out);
  const hd_expr *index;
  HD_TRY(hd_parser_expr(p, HD_CONSTANT, &index));
  HD_TRY(hd_parser_expect(p, "]"));
  return make(p, shape, &index, 1, out);
}

static hd_status read_declared(hd_parser *p, const hd_token *token, const hd_expr **out) {
  const hd_name *name = hd_scope_find(&p->scope, token->text);
  if (!name) return hd_scope_unknown(&p->scope, token->text, token->pos, p->err);
  if (name->kind == HD_NAME_BUFFER) {
    if (p->allowed & HD_USES_VIEW) return read_view(p, name->id, token->pos, out);
    return HD_INVALID(p->err, token->pos, "a number is needed here, but '%s' is a buffer",
                      name->name);
  }
  if (name->kind != HD_NAME_SCALAR) return read_variable(p, name, token->pos, out);
  if (!(p->allowed & HD_USES_SCALAR))
    return HD_INVALID(p->err, token->pos,
                      "this is fixed when the graph is planned, but '%s' is a scalar, which may "
                      "change between replays; make it a param",
                      name->name);
  hd_expr shape = {.kind = HD_EXPR_SCALAR, .pos = token->pos, .id = name->id};
  shape.uses = HD_USES_SCALAR;
  return make(p, shape, NULL, 0, out);
}

static hd_status read_name(hd_parser *p, const hd_token *token, const hd_expr **out) {
  const char *name = token->text;
  hd_pos pos = token->pos;
  if (hd_equal(name, "true") || hd_equal(name, "false"))
    return make_number(p, hd_integer(hd_equal(name, "true")), pos, out);
  if (hd_equal(name, "INFINITY")) return make_number(p, hd_real(INFINITY), pos, out);
  if (hd_equal(name, "NAN")) return make_number(p, hd_real(NAN), pos, out);
  if (!hd_equal(name, "devices")) return read_declared(p, token, out);
  return make(p, (hd_expr){.kind = HD_EXPR_DEVICES, .pos = pos, .uses = HD_USES_PARAM}, NULL, 0,
              out);
}

static hd_status read_index(hd_parser *p, hd_pos pos, const hd_expr **out) {
  if (!(p->allowed & HD_USES_INDEX))
    return HD_INVALID(p->err, pos,
                      "index() has a meaning only in the value of a 'map', a 'reduce' or an "
                      "'init'; subscripts and sizes are fixed at plan time");
  hd_exprs axis;
  HD_TRY(hd_parser_list(p, HD_CONSTANT, ")", &axis));
  if (axis.count > 1) return HD_INVALID(p->err, pos, "index() takes one axis, or none");
  hd_expr shape = {.kind = HD_EXPR_INDEX, .pos = pos, .uses = HD_USES_INDEX};
  return make(p, shape, axis.items, axis.count, out);
}

static hd_status read_rand(hd_parser *p, hd_pos pos, const hd_expr **out) {
  if (!(p->allowed & HD_USES_INDEX))
    return HD_INVALID(p->err, pos,
                      "rand() gives a number for each element, so it has a meaning only in the "
                      "value of a 'map', a 'reduce' or a buffer's 'init'");
  hd_exprs seed;
  HD_TRY(hd_parser_list(p, p->allowed, ")", &seed));
  if (seed.count != 1)
    return HD_INVALID(p->err, pos, "rand() takes 1 argument, the seed, not %u", seed.count);
  const hd_expr *args[2] = {seed.items[0], NULL};
  hd_expr position = {.kind = HD_EXPR_INDEX, .pos = pos, .uses = HD_USES_INDEX};
  HD_TRY(make(p, position, NULL, 0, &args[1]));
  return make_op(p, HD_OP_RAND, pos, args, out);
}

// stride() reads no element of its view, so it counts as a constant.
static hd_status read_stride(hd_parser *p, hd_pos pos, const hd_expr **out) {
  const hd_expr *args[2];
  HD_TRY(hd_parser_view(p, &args[0]));
  HD_TRY(hd_parser_expect(p, ","));
  HD_TRY(hd_parser_expr(p, HD_CONSTANT, &args[1]));
  HD_TRY(hd_parser_expect(p, ")"));
  HD_TRY(make(p, (hd_expr){.kind = HD_EXPR_STRIDE, .pos = pos}, args, 2, out));
  hd_expr *stride = HD_COPY_ARRAY(p->arena, hd_expr, *out, 1);
  stride->uses = HD_USES_PARAM | (stride->uses & HD_USES_LOCAL);
  *out = stride;
  return HEDDLE_OK;
}

static hd_status unknown_function(hd_parser *p, const hd_token *name) {
  if (hd_equal(name->text, "sum"))
    return HD_INVALID(p->err, name->pos, "sum() must be the whole value of a 'reduce'");
  hd_nearest nearest = {.typo = name->text};
  hd_nearest_offer(&nearest, "index");
  for (int op = 0; op < HD_OP_COUNT; op++)
    hd_nearest_offer(&nearest, hd_op_describe((hd_op)op)->spelling);
  suggest_our_type(&nearest);
  return HD_INVALID(p->err, name->pos, "unknown function '%s'%s", name->text,
                    hd_nearest_hint(&nearest));
}

static hd_status read_call(hd_parser *p, const hd_token *name, const hd_expr **out) {
  if (hd_equal(name->text, "index")) return read_index(p, name->pos, out);
  if (hd_equal(name->text, "stride")) return read_stride(p, name->pos, out);
  if (hd_equal(name->text, "rand")) return read_rand(p, name->pos, out);
  hd_type type;
  hd_op op = HD_OP_NEG;
  bool is_cast = hd_type_find(name->text, &type);
  if (!is_cast && !hd_op_find_function(name->text, &op)) return unknown_function(p, name);
  hd_exprs args;
  HD_TRY(hd_parser_list(p, p->allowed, ")", &args));
  uint32_t arity = is_cast ? 1 : hd_op_describe(op)->arity;
  bool takes_more = op == HD_OP_MIN || op == HD_OP_MAX;
  if (!args.count || args.count < arity || (args.count > arity && !takes_more))
    return HD_INVALID(p->err, name->pos, "%s() takes %u argument%s, not %u", name->text, arity,
                      arity == 1 ? "" : "s", args.count);
  if (is_cast) return make_cast(p, type, name->pos, args.items[0], out);
  HD_TRY(make_op(p, op, name->pos, args.items, out));
  for (uint32_t i = arity; i < args.count; i++)
    HD_TRY(make_op(p, op, name->pos, (const hd_expr *[]){*out, args.items[i]}, out));
  return HEDDLE_OK;
}

static hd_status read_primary(hd_parser *p, const hd_expr **out) {
  const hd_token *token = p->token;
  if (hd_parser_accept(p, "(")) {
    HD_TRY(hd_parser_expr(p, p->allowed, out));
    return hd_parser_expect(p, ")");
  }
  if (token->kind != HD_TOKEN_NUMBER && token->kind != HD_TOKEN_NAME)
    return hd_parser_unexpected(p, "a value");
  p->token++;
  if (token->kind == HD_TOKEN_NAME)
    return hd_parser_accept(p, "(") ? read_call(p, token, out) : read_name(p, token, out);
  HD_TRY(make_number(p, token->number, token->pos, out));
  return token->is_typed ? make_cast(p, token->type, token->pos, *out, out) : HEDDLE_OK;
}

static hd_status read_unary(hd_parser *p, const hd_expr **out) {
  static const hd_op PREFIXES[] = {HD_OP_NEG, HD_OP_NOT, HD_OP_INVERT};
  while (hd_parser_accept(p, "+")) continue;
  hd_pos pos = p->token->pos;
  for (size_t i = 0; i < HD_COUNT(PREFIXES); i++) {
    if (!hd_parser_accept(p, hd_op_describe(PREFIXES[i])->spelling)) continue;
    if (++p->depth > MAX_DEPTH) return too_deep(p, pos);
    const hd_expr *operand;
    HD_TRY(read_unary(p, &operand));
    p->depth--;
    return make_op(p, PREFIXES[i], pos, &operand, out);
  }
  return read_primary(p, out);
}

// The precedence of the next token as a binary operator, or 0.
static int next_precedence(const hd_parser *p, hd_op *op) {
  static const struct {
    hd_op op;
    int precedence;
  } BINARY[] = {{HD_OP_OR, 1},      {HD_OP_AND, 2}, {HD_OP_BIT_OR, 3}, {HD_OP_BIT_XOR, 4},
                {HD_OP_BIT_AND, 5}, {HD_OP_EQ, 6},  {HD_OP_NE, 6},     {HD_OP_LT, 7},
                {HD_OP_LE, 7},      {HD_OP_GT, 7},  {HD_OP_GE, 7},     {HD_OP_SHL, 8},
                {HD_OP_SHR, 8},     {HD_OP_ADD, 9}, {HD_OP_SUB, 9},    {HD_OP_MUL, 10},
                {HD_OP_DIV, 10},    {HD_OP_MOD, 10}};
  for (size_t i = 0; p->token->kind == HD_TOKEN_SIGN && i < HD_COUNT(BINARY); i++) {
    *op = BINARY[i].op;
    if (is_next(p, hd_op_describe(*op)->spelling)) return BINARY[i].precedence;
  }
  return 0;
}

// *sign is the operator that is applied last, or NULL if there is none outside brackets.
static hd_status read_binary(hd_parser *p, int above, const hd_token **sign, const hd_expr **out) {
  const hd_token *first = p->token;
  *sign = NULL;
  HD_TRY(read_unary(p, out));
  hd_op op = HD_OP_ADD;
  for (int precedence; (precedence = next_precedence(p, &op)) > above;) {
    const hd_token *inner[2] = {*sign, NULL};
    const hd_expr *operands[2] = {*out, NULL};
    *sign = p->token++;
    HD_TRY(read_binary(p, precedence, &inner[1], &operands[1]));
    if (op == HD_OP_BIT_XOR) HD_TRY(hd_check_caret(first, *sign, p->err));
    HD_TRY(hd_check_chain(*sign, inner, p->err));
    HD_TRY(make_op(p, op, (*sign)->pos, operands, out));
  }
  return HEDDLE_OK;
}

static hd_status read_conditional(hd_parser *p, const hd_expr **out) {
  const hd_token *sign;
  HD_TRY(read_binary(p, 0, &sign, out));
  hd_pos pos = p->token->pos;
  if (!hd_parser_accept(p, "?")) return HEDDLE_OK;
  const hd_expr *operands[3] = {*out, NULL, NULL};
  HD_TRY(hd_parser_expr(p, p->allowed, &operands[1]));
  HD_TRY(hd_parser_expect(p, ":"));
  HD_TRY(hd_parser_expr(p, p->allowed, &operands[2]));
  return make_op(p, HD_OP_WHERE, pos, operands, out);
}

hd_status hd_parser_expr(hd_parser *p, uint32_t allowed, const hd_expr **out) {
  *out = NULL;
  if (++p->depth > MAX_DEPTH) return too_deep(p, p->token->pos);
  uint32_t outer = p->allowed;
  p->allowed = allowed;
  HD_TRY(read_conditional(p, out));
  p->allowed = outer;
  p->depth--;
  return HEDDLE_OK;
}

hd_status hd_parse_expr(hd_parser *p, const hd_yaml *text, const char *what, uint32_t allowed,
                        const hd_expr **out) {
  HD_TRY(hd_parser_start(p, text, what));
  HD_TRY(hd_parser_expr(p, allowed, out));
  return hd_parser_finish(p);
}

hd_status hd_parse_view(hd_parser *p, const hd_yaml *text, const char *what, const hd_expr **out) {
  HD_TRY(hd_parser_start(p, text, what));
  HD_TRY(hd_parser_view(p, out));
  return hd_parser_finish(p);
}

hd_status hd_parse_field(hd_parser *p, const hd_yaml *mapping, const char *key, uint32_t allowed,
                         const hd_expr **out) {
  const hd_yaml *text = hd_field(mapping, key);
  *out = NULL;
  if (!text) return HEDDLE_OK;
  return hd_parse_expr(p, text, hd_format(p->scratch, "'%s'", key), allowed, out);
}

hd_status hd_parse_constants(hd_parser *p, const hd_yaml *node, const char *what, hd_exprs *out) {
  hd_yamls items = hd_one_or_many(node, p->scratch);
  *out = (hd_exprs){0};
  for (uint32_t i = 0; i < items.count; i++) {
    const hd_expr *item;
    HD_TRY(hd_parse_expr(p, items.items[i], what, HD_CONSTANT, &item));
    HD_PUSH(p->arena, *out, item);
  }
  return HEDDLE_OK;
}
