// Goes up an expression's tree. A number gets no term until the operation that takes it is known,
// since that decides its type. O(size of the expression * views in it).
#include "engine/passes/expand/lower.h"

#include "engine/passes/expand/arithmetic.h"
#include "engine/passes/expand/quotients.h"

// A term, or a number that has none yet because its neighbour may decide its type.
typedef struct {
  uint32_t term;  // HD_NONE for a number.
  hd_type type;   // A number's is the one that C would give it as a literal.
  hd_number number;
  bool is_literal;
  hd_truncation truncation;
} operand;

typedef struct {
  hd_env *env;
  hd_operands *operands;
  HD_VEC(hd_term) terms;
  hd_arena *arena;
  hd_error *err;
} lowering;

void hd_operands_add(hd_operands *operands, hd_view view, hd_mode mode, hd_pos pos,
                     hd_arena *arena) {
  HD_PUSH(arena, operands->accesses, (hd_access){view, mode});
  HD_PUSH(arena, operands->positions, pos);
}

static operand emit(lowering *l, hd_term term) {
  HD_PUSH(l->arena, l->terms, term);
  return (operand){.term = l->terms.count - 1, .type = term.type};
}

static operand of_number(hd_number number, bool is_literal) {
  bool is_small = number.integer >= INT32_MIN && number.integer <= INT32_MAX;
  hd_type type = number.is_float ? HEDDLE_F64 : is_small ? HEDDLE_I32 : HEDDLE_I64;
  return (operand){HD_NONE, number.is_complex ? HEDDLE_C128 : type, number, is_literal,
                   number.truncation};
}

static operand convert(lowering *l, operand x, hd_type type) {
  if (x.term == HD_NONE) {
    hd_term term = {.kind = x.is_literal ? HD_TERM_LITERAL : HD_TERM_CONSTANT};
    term.type = x.number.is_float && hd_type_is_integer(type) ? x.type : type;
    term.value = hd_number_value(x.number, term.type);
    x = emit(l, term);
  }
  if (x.type == type) return x;
  return emit(l, (hd_term){.kind = HD_TERM_CONVERT, .type = type, .args = {x.term}});
}

static hd_status check_use(const lowering *l, const operand *x, hd_type type, hd_pos pos) {
  if (hd_type_is_integer(type)) return HEDDLE_OK;
  return hd_check_float_use(l->env->graph, x->truncation, pos, l->err);
}

// For a conversion that the user wrote, or that a target calls for.
static hd_status assign(lowering *l, hd_type type, hd_pos pos, operand *x) {
  if (hd_type_is_complex(x->type)) HD_TRY(hd_check_holds_complex(type, pos, l->err));
  HD_TRY(check_use(l, x, type, pos));
  *x = convert(l, *x, type);
  x->truncation = (hd_truncation){0};
  return HEDDLE_OK;
}

static int conversion_rank(hd_type type) {
  static const int RANKS[HD_TYPE_COUNT] = {
      [HEDDLE_U32] = 1, [HEDDLE_I64] = 2, [HEDDLE_U64] = 3, [HEDDLE_F32] = 4, [HEDDLE_F64] = 5};
  return RANKS[type];
}

static bool any_complex(const operand *args, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (hd_type_is_complex(args[i].type)) return true;
  return false;
}

// C's usual conversions, except that a float number takes the precision of a float term beside it.
static hd_type common_type(const operand *args, uint32_t count) {
  hd_type of_terms = HEDDLE_I32, of_all = HEDDLE_I32;
  for (uint32_t i = 0; i < count; i++) {
    hd_type type = hd_type_part(hd_type_widened(args[i].type));
    if (conversion_rank(type) > conversion_rank(of_all)) of_all = type;
    if (args[i].term != HD_NONE && conversion_rank(type) > conversion_rank(of_terms))
      of_terms = type;
  }
  hd_type part = hd_type_is_float(of_terms) ? of_terms : of_all;
  return any_complex(args, count) ? hd_type_complex(part) : part;
}

static hd_status check_operands(lowering *l, const hd_expr *expr, operand *args) {
  if (any_complex(args, expr->arg_count) && !hd_op_takes_complex(expr->op))
    return hd_needs_reals(expr->op, expr->pos, l->err);
  hd_op_class op_class = hd_op_describe(expr->op)->op_class;
  if (op_class != HD_CLASS_INTEGER && op_class != HD_CLASS_SHIFT && op_class != HD_CLASS_RAND)
    return HEDDLE_OK;
  for (uint32_t i = 0; i < expr->arg_count; i++) {
    if (args[i].term == HD_NONE && args[i].number.has_integer)
      args[i] = of_number(hd_integer(args[i].number.integer), args[i].is_literal);
    if (hd_type_is_float(args[i].type)) return hd_needs_integers(expr->op, expr->pos, l->err);
  }
  return HEDDLE_OK;
}

// The type that an operation works in.
static hd_type operand_type(const hd_op_info *info, const operand *args) {
  uint32_t first = info->op_class == HD_CLASS_SELECT;
  hd_type type = common_type(args + first, info->arity - first);
  hd_type inexact = hd_type_is_integer(type) ? HEDDLE_F64 : type;
  switch (info->op_class) {
    case HD_CLASS_MATH:
    case HD_CLASS_COMPLEX: return inexact;
    case HD_CLASS_PART: return hd_type_complex(inexact);
    case HD_CLASS_SHIFT: return hd_type_widened(args[0].type);
    case HD_CLASS_LOGIC: return HEDDLE_BOOL;
    case HD_CLASS_RAND: return HEDDLE_U64;
    default: return type;
  }
}

static hd_type result_type(hd_op op, hd_type type) {
  switch (hd_op_describe(op)->op_class) {
    case HD_CLASS_COMPARE:
    case HD_CLASS_LOGIC: return HEDDLE_I32;
    case HD_CLASS_PART: return hd_type_part(type);
    case HD_CLASS_COMPLEX: return hd_type_complex(type);
    case HD_CLASS_RAND: return HEDDLE_F32;
    default: return op == HD_OP_ABS ? hd_type_part(type) : type;
  }
}

static operand apply(lowering *l, hd_op op, const operand *args) {
  const hd_op_info *info = hd_op_describe(op);
  hd_type type = operand_type(info, args), types[3] = {type, type, type};
  if (info->op_class == HD_CLASS_SELECT) types[0] = HEDDLE_BOOL;
  if (info->op_class == HD_CLASS_SHIFT) types[1] = HEDDLE_I64;
  hd_term term = {.kind = HD_TERM_OP, .type = result_type(op, type), .op = op};
  for (uint32_t i = 0; i < HD_MIN(info->arity, 3); i++)
    term.args[i] = convert(l, args[i], types[i]).term;
  return emit(l, term);
}

// As in C, a real factor or divisor applies to each part. Making it complex would cost more, and
// turn an infinite part into two NaNs.
static operand scale(lowering *l, hd_op op, operand z, operand factor) {
  hd_type type = common_type((operand[]){z, factor}, 2);
  z = convert(l, z, type);
  factor = convert(l, factor, hd_type_part(type));
  operand parts[3] = {{0}};
  for (int i = 0; i < 2; i++) {
    operand part = apply(l, i ? HD_OP_IMAG : HD_OP_REAL, (operand[3]){z});
    parts[i] = apply(l, op, (operand[3]){part, factor});
  }
  return apply(l, HD_OP_COMPLEX, parts);
}

static operand combine(lowering *l, hd_op op, const operand *args) {
  bool is_complex[2] = {hd_type_is_complex(args[0].type), hd_type_is_complex(args[1].type)};
  if ((op == HD_OP_REAL || op == HD_OP_CONJ) && !is_complex[0]) return args[0];
  if ((op == HD_OP_MUL || op == HD_OP_DIV) && is_complex[0] && !is_complex[1])
    return scale(l, op, args[0], args[1]);
  if (op == HD_OP_MUL && !is_complex[0] && is_complex[1]) return scale(l, op, args[1], args[0]);
  return apply(l, op, args);
}

static hd_status lower(lowering *l, const hd_expr *expr, operand *out);

// Numbers meet in an operation only after it has failed at plan time. Division and the math
// functions go on to give their run-time value, but a result that had wrapped would only mislead.
static bool must_fail(const hd_expr *expr, const operand *args) {
  bool divides = expr->op == HD_OP_DIV || expr->op == HD_OP_MOD || expr->op == HD_OP_CDIV;
  if (divides || hd_op_describe(expr->op)->op_class == HD_CLASS_MATH) return false;
  return expr->arg_count < 3 && !(expr->uses & (HD_USES_RUN_TIME | HD_USES_CAST)) &&
         args[0].term == HD_NONE && args[expr->arg_count - 1].term == HD_NONE;
}

// Checks an operation's use of its operands' truncations, and finds that of its result.
static hd_status follow_truncation(lowering *l, const hd_expr *expr, const operand *args,
                                   hd_truncation *out) {
  hd_type type = operand_type(hd_op_describe(expr->op), args);
  *out = (hd_truncation){0};
  for (uint32_t i = expr->op == HD_OP_WHERE; i < expr->arg_count; i++) {
    HD_TRY(check_use(l, &args[i], type, expr->pos));
    if (hd_passes_truncation(expr, i, args[i].truncation))
      *out = hd_either_truncation(*out, args[i].truncation);
  }
  // A constant with a cast in it is left to run time, but can lose a remainder all the same.
  hd_number number;
  if (expr->op == HD_OP_DIV && !(expr->uses & HD_USES_RUN_TIME) &&
      hd_evaluate_any(l->env, expr, &number, NULL) == HEDDLE_OK)
    *out = hd_either_truncation(*out, number.truncation);
  return HEDDLE_OK;
}

static hd_status lower_op(lowering *l, const hd_expr *expr, operand *out) {
  operand args[3] = {{0}};
  for (uint32_t i = 0; i < expr->arg_count; i++) HD_TRY(lower(l, expr->args[i], &args[i]));
  HD_TRY(check_operands(l, expr, args));
  hd_truncation truncation;
  HD_TRY(follow_truncation(l, expr, args, &truncation));
  if (must_fail(expr, args)) return hd_evaluate_any(l->env, expr, &out->number, l->err);
  *out = combine(l, expr->op, args);
  out->truncation = truncation;
  return HEDDLE_OK;
}

static bool broadcasts(const heddle_shape *from, const heddle_shape *to) {
  for (uint32_t back = 1; back <= from->rank; back++) {
    int64_t extent = from->extents[from->rank - back];
    if (extent != 1 && (back > to->rank || extent != to->extents[to->rank - back])) return false;
  }
  return true;
}

static uint32_t find_read(const hd_operands *operands, const hd_view *view) {
  for (uint32_t i = 1; i < operands->accesses.count; i++) {
    const hd_view *known = &operands->accesses.items[i].view;
    if (known->buffer == view->buffer && known->dropped_axes == view->dropped_axes &&
        hd_box_equal(&known->box, &view->box))
      return i;
  }
  return operands->accesses.count;
}

static hd_status lower_view(lowering *l, const hd_expr *expr, operand *out) {
  const hd_buffer *buffer = &l->env->program->buffers.items[expr->id];
  hd_view view;
  HD_TRY(hd_evaluate_view(l->env, expr, &view, l->err));
  heddle_shape shape = hd_view_shape(&view);
  heddle_shape target = hd_view_shape(&l->operands->accesses.items[0].view);
  if (!broadcasts(&shape, &target))
    return HD_INVALID(l->err, expr->pos,
                      "this view of '%s' has the shape %s, which does not broadcast to the "
                      "target's %s",
                      buffer->name, hd_shape_format(&shape, l->arena),
                      hd_shape_format(&target, l->arena));
  uint32_t access = find_read(l->operands, &view);
  if (access == l->operands->accesses.count)
    hd_operands_add(l->operands, view, HD_READ, expr->pos, l->arena);
  *out = emit(l, (hd_term){.kind = HD_TERM_LOAD, .type = buffer->type, .id = access});
  return HEDDLE_OK;
}

static hd_status lower_index(lowering *l, const hd_expr *expr, operand *out) {
  uint32_t rank = hd_view_shape(&l->operands->accesses.items[0].view).rank, axis = HD_NONE;
  if (expr->arg_count && !rank)
    return HD_INVALID(l->err, expr->pos, "the target is one element, and has no axes");
  if (expr->arg_count)
    HD_TRY(hd_evaluate_axis(l->env, expr->args[0], "the axis", rank, &axis, l->err));
  *out = emit(l, (hd_term){.kind = HD_TERM_INDEX, .type = HEDDLE_I64, .id = axis});
  return HEDDLE_OK;
}

static hd_status lower(lowering *l, const hd_expr *expr, operand *out) {
  if (!(expr->uses & (HD_USES_RUN_TIME | HD_USES_CAST))) {
    // An operation that has no value at plan time, such as 1 / 0, may have one at run time.
    bool has_second_chance = expr->kind == HD_EXPR_OP;
    hd_number number;
    hd_status status = hd_evaluate_any(l->env, expr, &number, has_second_chance ? NULL : l->err);
    *out = of_number(number, !expr->uses);
    if (status == HEDDLE_OK || !has_second_chance) return status;
  }
  switch (expr->kind) {
    case HD_EXPR_OP: return lower_op(l, expr, out);
    case HD_EXPR_VIEW: return lower_view(l, expr, out);
    case HD_EXPR_INDEX: return lower_index(l, expr, out);
    case HD_EXPR_CAST:
      HD_TRY(lower(l, expr->args[0], out));
      return assign(l, expr->type, expr->pos, out);
    case HD_EXPR_SCALAR:
      *out = emit(l, (hd_term){.kind = HD_TERM_SCALAR,
                               .type = l->env->graph->scalars.items[expr->id].type,
                               .id = expr->id});
      return HEDDLE_OK;
    default: {  // An item of a list, with a cast in its index.
      hd_number number;
      HD_TRY(hd_evaluate_any(l->env, expr, &number, l->err));
      *out = of_number(number, false);
      return HEDDLE_OK;
    }
  }
}

hd_status hd_lower(hd_env *env, const hd_expr *expr, hd_type type, hd_operands *operands,
                   hd_arena *arena, hd_formula *out, hd_error *err) {
  lowering l = {.env = env, .operands = operands, .arena = arena, .err = err};
  operand result;
  HD_TRY(lower(&l, expr, &result));
  HD_TRY(assign(&l, type, expr->pos, &result));
  *out = (hd_formula){l.terms.items, l.terms.count};
  return HEDDLE_OK;
}

hd_status hd_lower_as_is(hd_env *env, const hd_expr *expr, hd_type final_type,
                         hd_operands *operands, hd_arena *arena, hd_formula *out, hd_error *err) {
  lowering l = {.env = env, .operands = operands, .arena = arena, .err = err};
  operand result;
  HD_TRY(lower(&l, expr, &result));
  HD_TRY(check_use(&l, &result, final_type, expr->pos));
  convert(&l, result, result.type);
  *out = (hd_formula){l.terms.items, l.terms.count};
  return HEDDLE_OK;
}

hd_formula hd_formula_converted(hd_formula formula, hd_type type, hd_arena *arena) {
  uint32_t last = formula.count - 1;
  hd_term *terms = HD_NEW_ARRAY(arena, hd_term, formula.count + 1);
  for (uint32_t i = 0; i <= last; i++) terms[i] = formula.terms[i];
  terms[last + 1] = (hd_term){.kind = HD_TERM_CONVERT, .type = type, .args = {last}};
  return (hd_formula){terms, formula.count + (terms[last].type != type)};
}
