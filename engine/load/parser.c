// Recursive descent, with precedence climbing for C's binary operators.
#include "engine/load/parser.h"

#include <math.h>

#include "engine/base/text.h"
#include "engine/load/fields.h"
#include "engine/load/syntax_hints.h"

// Whoever walks an expression recurses, so its depth is bounded. Aliases can also double its size
// at each step.
enum { MAX_DEPTH = 500, MAX_SIZE = 2000000 };

static hd_status too_deep(hd_parser *p, hd_pos pos) {
  return HD_INVALID(p->err, pos, "this expression is more than %d operations deep", MAX_DEPTH);
}

static hd_status make(hd_parser *p, hd_expr shape, const hd_expr *const *args, uint32_t count,
                      const hd_expr **out) {
  if (shape.kind > HD_EXPR_TENSOR) shape.is_read_only = args[0]->is_read_only;
  const hd_expr *expr = *out = hd_make_expr(shape, args, count, p->arena);
  if (expr->size > MAX_SIZE)
    return HD_INVALID(p->err, expr->pos,
                      "with its names written out, this expression has more than %d parts",
                      MAX_SIZE);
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

// ---- Views

static hd_status read_position(hd_parser *p, uint32_t allowed, const hd_expr **out) {
  HD_TRY(hd_parser_expr(p, allowed, out));
  HD_PUSH(p->scratch, p->sizes, *out);
  return HEDDLE_OK;
}

static bool is_at_bound(const hd_parser *p) {
  return !hd_parser_is_at(p, ",") && !hd_parser_is_at(p, "]") && !hd_parser_is_at(p, ":");
}

static hd_status read_subscript(hd_parser *p, const hd_expr **out) {
  enum { ALLOWED = HD_USES_SCALAR | HD_USES_VIEW };
  hd_pos pos = p->token->pos;
  const hd_expr *parts[3] = {NULL, NULL, NULL};
  if (hd_parser_accept(p, "..."))
    return make(p, (hd_expr){.kind = HD_EXPR_ELLIPSIS, .pos = pos}, NULL, 0, out);
  if (!hd_scope_find(&p->scope, "None") && hd_parser_accept(p, "None"))
    return make(p, (hd_expr){.kind = HD_EXPR_NEW_AXIS, .pos = pos}, NULL, 0, out);
  if (!hd_parser_is_at(p, ":")) HD_TRY(read_position(p, ALLOWED, &parts[0]));
  *out = parts[0];
  if (!hd_parser_accept(p, ":")) return HEDDLE_OK;
  if (is_at_bound(p)) HD_TRY(read_position(p, ALLOWED, &parts[1]));
  if (hd_parser_accept(p, ":") && is_at_bound(p)) HD_TRY(read_position(p, HD_CONSTANT, &parts[2]));
  return make(p, (hd_expr){.kind = HD_EXPR_SLICE, .pos = pos}, parts, 3, out);
}

// Any that follow the view in *out.
static hd_status read_subscripts(hd_parser *p, const hd_expr **out) {
  while (hd_parser_accept(p, "[")) {
    hd_exprs args = {0};
    uint32_t ellipses = 0;
    HD_PUSH(p->scratch, args, *out);
    do {
      const hd_expr *subscript;
      HD_TRY(read_subscript(p, &subscript));
      if ((ellipses += subscript->kind == HD_EXPR_ELLIPSIS) > 1)
        return HD_INVALID(p->err, subscript->pos, "only one subscript may be '...'");
      HD_PUSH(p->scratch, args, subscript);
    } while (hd_parser_accept(p, ","));
    HD_TRY(hd_parser_expect(p, "]"));
    HD_TRY(make(p, (hd_expr){.kind = HD_EXPR_SUBSCRIPT, .pos = (*out)->pos}, args.items, args.count,
                out));
  }
  return HEDDLE_OK;
}

// Takes `name =`, if that comes next.
static bool accept_keyword(hd_parser *p, const char *name) {
  if (!hd_parser_is_at(p, name) || !hd_equal(p->token[1].text, "=")) return false;
  p->token += 2;
  return true;
}

// Whether the bracket that comes next holds a comma of its own.
static bool is_at_tuple(const hd_parser *p) {
  int depth = 0;
  for (const hd_token *t = p->token; hd_parser_is_at(p, "(") && t->kind != HD_TOKEN_END; t++) {
    depth += hd_equal(t->text, "(") + hd_equal(t->text, "[") - hd_equal(t->text, ")") -
             hd_equal(t->text, "]");
    if (!depth || (depth == 1 && hd_equal(t->text, ","))) return depth;
  }
  return false;
}

// Adds one constant, or those in [ ] or ( ).
static hd_status read_constants(hd_parser *p, hd_exprs *args) {
  const char *close = hd_parser_is_at(p, "[") ? "]" : is_at_tuple(p) ? ")" : NULL;
  p->token += close != NULL;
  do {
    const hd_expr *item;
    HD_TRY(read_position(p, HD_CONSTANT, &item));
    HD_PUSH(p->scratch, *args, item);
  } while (close && hd_parser_accept(p, ",") && !hd_parser_is_at(p, close));
  return close ? hd_parser_expect(p, close) : HEDDLE_OK;
}

static hd_status read_rearranged(hd_parser *p, hd_expr_kind kind, hd_pos pos, const hd_expr **out) {
  hd_exprs args = {0};
  if (++p->depth > MAX_DEPTH) return too_deep(p, pos);
  HD_TRY(hd_parser_view(p, out));
  p->depth--;
  HD_PUSH(p->scratch, args, *out);
  while (hd_parser_accept(p, ",")) {
    if (kind == HD_EXPR_ROLL) accept_keyword(p, args.count == 1 ? "shift" : "axis");
    HD_TRY(read_constants(p, &args));
  }
  HD_TRY(hd_parser_expect(p, ")"));
  if (kind == HD_EXPR_ROLL && args.count == 2) HD_PUSH(p->scratch, args, NULL);
  if (kind == HD_EXPR_ROLL && args.count != 3)
    return HD_INVALID(p->err, pos,
                      "roll() takes a view, a shift and an axis; nest it for several axes");
  if (args.count > HEDDLE_MAX_RANK + 1)
    return HD_INVALID(p->err, pos, "a view has at most %d axes", HEDDLE_MAX_RANK);
  return make(p, (hd_expr){.kind = kind, .pos = pos}, args.items, args.count, out);
}

// `value` has been read.
static hd_status read_reduction(hd_parser *p, uint32_t reducer, hd_pos pos, const hd_expr *value,
                                const hd_expr **out) {
  hd_exprs args = {0};
  HD_PUSH(p->scratch, args, value);
  HD_PUSH(p->scratch, args, NULL);
  while (hd_parser_accept(p, ",")) {
    if (args.count == 2 && accept_keyword(p, "axis"))
      HD_TRY(read_constants(p, &args));
    else if (!args.items[1] && accept_keyword(p, "keepdims"))
      HD_TRY(hd_parser_expr(p, HD_CONSTANT, &args.items[1]));
    else
      return hd_parser_unexpected(p, "an axis such as axis=0");
  }
  HD_TRY(hd_parser_expect(p, ")"));
  HD_TRY(make(p, (hd_expr){.kind = HD_EXPR_REDUCE, .pos = pos, .id = reducer}, args.items,
              args.count, out));
  // Its index() counts over its own domain.
  hd_expr *own = (hd_expr *)*out;
  own->uses = (own->uses & ~HD_USES_INDEX) | HD_USES_VIEW;
  return HEDDLE_OK;
}

static hd_expr_kind find_view_function(const char *name) {
  static const char *const NAMES[] = {"reshape", "transpose", "roll", NULL};
  uint32_t id = hd_find_word(NAMES, name);
  return id == HD_NONE ? HD_EXPR_VIEW : (hd_expr_kind)(HD_EXPR_RESHAPE + id);
}

static hd_status read_primary(hd_parser *p, const hd_expr **out);

hd_status hd_parser_view(hd_parser *p, const hd_expr **out) {
  const hd_token *token = p->token;
  if (token->kind != HD_TOKEN_NAME) return hd_parser_unexpected(p, "a buffer");
  if (hd_equal(token->text, "null"))
    return HD_INVALID(p->err, token->pos, "only a kernel's pointer can be null");
  uint32_t outer = p->allowed;
  p->allowed = HD_USES_RUN_TIME;
  const hd_name *name = hd_equal(token[1].text, "(") ? NULL : hd_scope_find(&p->scope, token->text);
  if (!name || name->kind >= HD_NAME_BUFFER) HD_TRY(read_primary(p, out));
  p->allowed = outer;
  if ((!name || name->kind >= HD_NAME_BUFFER) && hd_expr_is_view(*out)) return HEDDLE_OK;
  return HD_INVALID(p->err, token->pos, "expected a buffer, but '%s' is none", token->text);
}

hd_status hd_parser_target(hd_parser *p, const hd_expr **out) {
  HD_TRY(hd_parser_view(p, out));
  const hd_expr *source = *out;
  while (source->kind > HD_EXPR_TENSOR) source = source->args[0];
  if (source->kind == HD_EXPR_REDUCE)
    return HD_INVALID(p->err, (*out)->pos, "the result of a reduction cannot be written");
  return (*out)->is_read_only
             ? HD_INVALID(p->err, (*out)->pos,
                          "this is an 'in' argument of the sub-graph, so nothing may write it")
             : HEDDLE_OK;
}

// ---- Names and calls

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

static hd_status read_alias(hd_parser *p, const hd_name *name, hd_pos pos, const hd_expr **out) {
  uint32_t uses = name->expr->uses & HD_USES_RUN_TIME;
  // What is in a view's subscripts is allowed wherever the view is.
  if (uses & ~p->allowed & (p->allowed & HD_USES_VIEW ? HD_USES_INDEX : HD_USES_RUN_TIME))
    return HD_INVALID(p->err, pos, "'%s' cannot stand here, since it depends on %s", name->name,
                      uses & ~p->allowed & HD_USES_VIEW    ? "a buffer"
                      : uses & ~p->allowed & HD_USES_INDEX ? "index()"
                                                           : "a scalar");
  hd_expr *here = HD_COPY_ARRAY(p->arena, hd_expr, name->expr, 1);
  here->pos = pos;
  *out = here;
  return HEDDLE_OK;
}

static hd_status read_declared(hd_parser *p, const hd_token *token, const hd_expr **out) {
  const hd_name *name = hd_scope_find(&p->scope, token->text);
  if (!name) return hd_scope_unknown(&p->scope, token->text, token->pos, p->err);
  if (name->kind == HD_NAME_ALIAS) return read_alias(p, name, token->pos, out);
  if (name->kind == HD_NAME_BUFFER) {
    if (p->allowed & HD_USES_VIEW)
      return make(
          p,
          (hd_expr){.kind = HD_EXPR_VIEW, .pos = token->pos, .id = name->id, .uses = HD_USES_VIEW},
          NULL, 0, out);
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
                      "'init', and not in a subscript");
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

// stride() and size() read no element of their view, so they count as constants.
static hd_status read_measure(hd_parser *p, hd_expr_kind kind, hd_pos pos, const hd_expr **out) {
  const hd_expr *args[2] = {NULL, NULL};
  if (++p->depth > MAX_DEPTH) return too_deep(p, pos);
  HD_TRY(hd_parser_view(p, &args[0]));
  p->depth--;
  if (kind == HD_EXPR_STRIDE || !hd_parser_is_at(p, ")")) {
    HD_TRY(hd_parser_expect(p, ","));
    accept_keyword(p, "axis");
    HD_TRY(hd_parser_expr(p, HD_CONSTANT, &args[1]));
  }
  HD_TRY(hd_parser_expect(p, ")"));
  HD_TRY(make(p, (hd_expr){.kind = kind, .pos = pos}, args, 2, out));
  hd_expr *own = (hd_expr *)*out;
  own->uses = HD_USES_PARAM | (own->uses & HD_USES_LOCAL);
  return HEDDLE_OK;
}

static hd_status unknown_function(hd_parser *p, const hd_token *name) {
  static const char *const OTHERS[] = {"index",   "size",      "stride", "rsqrt",
                                       "reshape", "transpose", "roll"};
  hd_nearest nearest = {.typo = name->text};
  for (size_t i = 0; i < HD_COUNT(OTHERS); i++) hd_nearest_offer(&nearest, OTHERS[i]);
  for (const char *const *reducer = HD_REDUCER_NAMES; *reducer; reducer++)
    hd_nearest_offer(&nearest, *reducer);
  for (int op = 0; op < HD_OP_COUNT; op++)
    hd_nearest_offer(&nearest, hd_op_describe((hd_op)op)->spelling);
  hd_suggest_our_type(&nearest);
  return HD_INVALID(p->err, name->pos, "unknown function '%s'%s", name->text,
                    hd_nearest_hint(&nearest));
}

// `args` has any that have been read.
static hd_status read_function(hd_parser *p, const hd_token *name, hd_exprs args,
                               const hd_expr **out) {
  hd_type type;
  hd_op op = HD_OP_sqrt;
  bool is_cast = hd_type_find(name->text, &type), is_rsqrt = hd_equal(name->text, "rsqrt");
  if (!is_cast && !is_rsqrt && !hd_op_find_function(name->text, &op))
    return unknown_function(p, name);
  hd_exprs rest;
  HD_TRY(hd_parser_list(p, p->allowed, ")", &rest));
  for (uint32_t i = 0; i < rest.count; i++) HD_PUSH(p->scratch, args, rest.items[i]);
  uint32_t arity = hd_op_describe(op)->arity;
  bool takes_more = op == HD_OP_MIN || op == HD_OP_MAX;
  if (!args.count || args.count < arity || (args.count > arity && !takes_more))
    return HD_INVALID(p->err, name->pos, "%s() takes %u argument%s, not %u", name->text, arity,
                      arity == 1 ? "" : "s", args.count);
  if (is_cast) return make_cast(p, type, name->pos, args.items[0], out);
  HD_TRY(make_op(p, op, name->pos, args.items, out));
  for (uint32_t i = arity; i < args.count; i++)
    HD_TRY(make_op(p, op, name->pos, (const hd_expr *[]){*out, args.items[i]}, out));
  if (!is_rsqrt) return HEDDLE_OK;
  const hd_expr *quotient[2] = {NULL, *out};
  HD_TRY(make_number(p, hd_integer(1), name->pos, &quotient[0]));
  return make_op(p, HD_OP_DIV, name->pos, quotient, out);
}

// With several arguments, min() and max() work element by element.
static hd_status read_reducer(hd_parser *p, const hd_token *name, uint32_t reducer,
                              const hd_expr **out) {
  bool has_two_uses = reducer == HD_REDUCER_MIN || reducer == HD_REDUCER_MAX;
  hd_exprs args = {0};
  const hd_expr *value;
  if (!(p->allowed & HD_USES_VIEW) && has_two_uses) return read_function(p, name, args, out);
  if (!(p->allowed & HD_USES_VIEW))
    return HD_INVALID(p->err, name->pos, "%s() reduces a view, which cannot be read here",
                      name->text);
  HD_TRY(hd_parser_expr(p, HD_USES_RUN_TIME, &value));
  if (!has_two_uses || !hd_parser_is_at(p, ",") ||
      (p->token[1].kind == HD_TOKEN_NAME && hd_equal(p->token[2].text, "=")))
    return read_reduction(p, reducer, name->pos, value, out);
  if (value->uses & HD_USES_INDEX & ~p->allowed)
    return HD_INVALID(p->err, value->pos, "index() and rand() have no meaning here");
  p->token++;
  HD_PUSH(p->scratch, args, value);
  return read_function(p, name, args, out);
}

static hd_status read_call(hd_parser *p, const hd_token *name, const hd_expr **out) {
  uint32_t reducer = hd_find_word(HD_REDUCER_NAMES, name->text);
  hd_expr_kind view_kind = find_view_function(name->text);
  if (hd_equal(name->text, "index")) return read_index(p, name->pos, out);
  if (hd_equal(name->text, "stride")) return read_measure(p, HD_EXPR_STRIDE, name->pos, out);
  if (hd_equal(name->text, "size")) return read_measure(p, HD_EXPR_SIZE, name->pos, out);
  if (hd_equal(name->text, "rand")) return read_rand(p, name->pos, out);
  if (reducer != HD_NONE) return read_reducer(p, name, reducer, out);
  if (view_kind == HD_EXPR_VIEW) return read_function(p, name, (hd_exprs){0}, out);
  if (p->allowed & HD_USES_VIEW) return read_rearranged(p, view_kind, name->pos, out);
  return HD_INVALID(p->err, name->pos, "a number is needed here, but %s() gives a view",
                    name->text);
}

// ---- Operators

static hd_status read_primary(hd_parser *p, const hd_expr **out) {
  const hd_token *token = p->token;
  if (hd_parser_accept(p, "(")) {
    HD_TRY(hd_parser_expr(p, p->allowed, out));
    return hd_parser_expect(p, ")");
  }
  if (token->kind != HD_TOKEN_NUMBER && token->kind != HD_TOKEN_NAME)
    return hd_parser_unexpected(p, "a value");
  p->token++;
  if (token->kind == HD_TOKEN_NAME) {
    HD_TRY(hd_parser_accept(p, "(") ? read_call(p, token, out) : read_name(p, token, out));
    return hd_expr_is_view(*out) ? read_subscripts(p, out) : HEDDLE_OK;
  }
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
    if (hd_parser_is_at(p, hd_op_describe(*op)->spelling)) return BINARY[i].precedence;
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

hd_status hd_parse_target(hd_parser *p, const hd_yaml *text, const char *what,
                          const hd_expr **out) {
  HD_TRY(hd_parser_start(p, text, what));
  HD_TRY(hd_parser_target(p, out));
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
