// Walks an expression's tree. A variable keeps its value until its loop moves on, so each is worked
// out at most once an iteration.
#include "engine/passes/expand/evaluate.h"

#include <inttypes.h>
#include <math.h>

#include "engine/passes/expand/arithmetic.h"
#include "engine/passes/expand/params.h"
#include "engine/passes/expand/quotients.h"

// Through variables, evaluation nests deeper than any one expression.
enum { MAX_DEPTH = 2000 };

typedef struct hd_loop_variable {
  enum { UNKNOWN, IN_PROGRESS, KNOWN } state;
  const hd_exprs *items;
  hd_number *values;
  const hd_number *declared;  // Of a param that is overridden, the values that it would have had.
  uint64_t failed_in;         // The latest hd_env.evaluation in which it had no value.
} binding;

static hd_status evaluate_items(hd_env *env, const hd_variable *variable, binding *b,
                                hd_error *err) {
  for (uint32_t i = 0; i < b->items->count; i++) {
    HD_TRY(hd_evaluate_any(env, b->items->items[i], &b->values[i], err));
    // A band's bounds are meant as integers, whether or not the devices divide the rows evenly.
    if (variable->is_size && hd_may_be_count(b->values[i].truncation))
      b->values[i].truncation = (hd_truncation){0};
  }
  hd_number like;
  if (variable->like && b->items->count == 1 &&
      hd_evaluate_any(env, variable->like, &like, NULL) == HEDDLE_OK)
    return hd_keep_kinds(env->graph, variable, &like, b->values, 1, err);
  if (!b->declared) return HEDDLE_OK;
  return hd_keep_kinds(env->graph, variable, b->declared, b->values, b->items->count, err);
}

// Works out the variable's value, unless that is known.
static hd_status force(hd_env *env, uint32_t id, hd_pos pos, hd_error *err) {
  binding *b = &env->bindings[id];
  if (b->state == IN_PROGRESS)
    return HD_INVALID(err, pos, "'%s' depends on itself", env->graph->variables.items[id].name);
  if (b->state == KNOWN) return HEDDLE_OK;
  // Branches not taken are tried too, so a chain of values that fail could take exponential time.
  if (!err && env->depth && b->failed_in == env->evaluation) return HEDDLE_INVALID;
  b->state = IN_PROGRESS;
  hd_status status = evaluate_items(env, &env->graph->variables.items[id], b, err);
  b->state = status == HEDDLE_OK ? KNOWN : UNKNOWN;
  if (status != HEDDLE_OK) b->failed_in = env->evaluation;
  return status;
}

static void bind(hd_env *env, uint32_t id, const hd_exprs *items) {
  env->bindings[id] = (binding){
      .items = items, .values = HD_NEW_ARRAY(env->arena, hd_number, HD_MAX(items->count, 1))};
}

static void bind_all(hd_env *env) {
  const hd_graph *graph = env->graph;
  env->bindings = HD_NEW_ARRAY(env->arena, binding, graph->variables.count);
  for (uint32_t id = 0; id < graph->variables.count; id++)
    bind(env, id, &graph->variables.items[id].items);
}

static hd_status force_params(hd_env *env, hd_error *err) {
  for (uint32_t id = 0; id < env->graph->variables.count; id++)
    if (env->graph->variables.items[id].is_param) HD_TRY(force(env, id, HD_NOWHERE, err));
  return HEDDLE_OK;
}

hd_status hd_env_start(hd_env *env, const hd_overrides *overrides, hd_error *err) {
  uint32_t buffer_count = env->graph->buffers.count + env->graph->locals.count;
  env->buffers = HD_NEW_ARRAY(env->arena, uint32_t, buffer_count);
  for (uint32_t id = 0; id < buffer_count; id++) env->buffers[id] = id;
  // A declared value that is replaced need not be valid, as 1.0 / n is not with `n: 0`.
  hd_env declared = *env;
  declared.ignores_faults = true;
  bind_all(&declared);
  if (overrides->count) HD_TRY(force_params(&declared, NULL));
  bind_all(env);
  for (uint32_t i = 0; i < overrides->count; i++) {
    const hd_override *given = &overrides->items[i];
    if (given->is_scalar) continue;
    bind(env, given->id, &given->items);
    env->bindings[given->id].declared = declared.bindings[given->id].values;
  }
  return force_params(env, err);
}

hd_status hd_evaluate_range(hd_env *env, const hd_node *loop, hd_range *out, hd_error *err) {
  enum { START, STOP, STEP };
  int64_t range[3] = {0, 0, 1};
  int64_t *given = loop->range.count == 1 ? &range[STOP] : range;
  *out = (hd_range){0};
  for (uint32_t i = 0; i < loop->range.count; i++)
    HD_TRY(hd_evaluate_integer(env, loop->range.items[i], "an argument of range()", INT64_MIN / 2,
                               INT64_MAX / 2, &given[i], err));
  if (!range[STEP]) return HD_INVALID(err, loop->range.items[STEP]->pos, "the step cannot be 0");
  int64_t span = range[STEP] > 0 ? range[STOP] - range[START] : range[START] - range[STOP];
  *out =
      (hd_range){range[START], range[STEP], span > 0 ? (span - 1) / imaxabs(range[STEP]) + 1 : 0};
  return HEDDLE_OK;
}

void hd_env_enter(hd_env *env, const hd_node *node) {
  for (uint32_t i = 0; i < node->let_count; i++) env->bindings[node->first_let + i].state = UNKNOWN;
}

void hd_env_iterate(hd_env *env, const hd_node *loop, int64_t value) {
  env->bindings[loop->variable].state = KNOWN;
  env->bindings[loop->variable].values[0] = hd_integer(value);
  hd_env_enter(env, loop);
}

static hd_status any_integer(hd_env *env, const hd_expr *expr, const char *what, int64_t *out,
                             hd_error *err) {
  hd_number number;
  HD_TRY(hd_evaluate(env, expr, &number, err));
  bool is_whole = number.real == floor(number.real) && fabs(number.real) < 0x1p63;
  if (!number.has_integer && !is_whole)
    return HD_INVALID(err, expr->pos, "%s must be an integer, not %.15g", what, number.real);
  if (number.is_float && number.has_integer && !(fabs(number.real - (double)number.integer) < 1))
    return HD_INVALID(err, expr->pos,
                      "%s is %.15g with floats but %" PRId64
                      " with integers; write numbers such as 1e3 as 1000 or as 1000.0",
                      what, number.real, number.integer);
  *out = number.has_integer ? number.integer : (int64_t)number.real;
  return HEDDLE_OK;
}

hd_status hd_evaluate_position(hd_env *env, const hd_expr *expr, int64_t length, bool is_bound,
                               const char *owner, int64_t *out, hd_error *err) {
  int64_t written;
  HD_TRY(any_integer(env, expr, is_bound ? "a bound" : "an index", &written, err));
  bool counts_back = hd_expr_is_negative_literal(expr);
  *out = counts_back ? written + length : written;
  if (*out >= 0 && *out - is_bound < length) return HEDDLE_OK;
  return HD_INVALID(
      err, expr->pos, "%s %" PRId64 " is out of range: '%s' has %" PRId64 " here%s",
      is_bound ? "bound" : "index", written, owner, length,
      written < 0 && !counts_back ? ", and only a negative literal counts from the end" : "");
}

static hd_status evaluate_variable(hd_env *env, const hd_expr *expr, hd_number *out,
                                   hd_error *err) {
  const binding *b = &env->bindings[expr->id];
  HD_TRY(force(env, expr->id, expr->pos, err));
  int64_t index = 0;
  if (expr->arg_count)
    HD_TRY(hd_evaluate_position(env, expr->args[0], b->items->count, false,
                                env->graph->variables.items[expr->id].name, &index, err));
  *out = b->values[index];
  return HEDDLE_OK;
}

// As in C, it is a float, or complex, if either branch is one; but a fault in the branch not taken
// is none.
static hd_status evaluate_where(hd_env *env, const hd_expr *expr, bool holds, hd_number *out,
                                hd_error *err) {
  const hd_expr *taken = expr->args[2 - holds], *other = expr->args[1 + holds];
  hd_number unused;
  HD_TRY(hd_evaluate_any(env, taken, out, err));
  if (hd_evaluate_any(env, other, &unused, NULL) != HEDDLE_OK) return HEDDLE_OK;
  hd_truncation truncation = out->truncation;
  out->is_float |= unused.is_float;
  if (unused.is_complex) *out = hd_complex(out->real, out->imag);
  return unused.has_integer ? HEDDLE_OK
                            : hd_check_float_use(env->graph, truncation, expr->pos, err);
}

static hd_status evaluate_op(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err) {
  hd_number args[3] = {{0}};
  HD_TRY(hd_evaluate_any(env, expr->args[0], &args[0], err));
  bool holds = hd_number_is_true(args[0]);
  if (expr->op == HD_OP_WHERE) return evaluate_where(env, expr, holds, out, err);
  if (expr->op == HD_OP_AND || expr->op == HD_OP_OR) {
    if (holds == (expr->op == HD_OP_AND))
      HD_TRY(hd_evaluate_any(env, expr->args[1], &args[0], err));
    *out = hd_integer(hd_number_is_true(args[0]));
    return HEDDLE_OK;
  }
  for (uint32_t i = 1; i < expr->arg_count; i++)
    HD_TRY(hd_evaluate_any(env, expr->args[i], &args[i], err));
  hd_status status = hd_number_apply(expr->op, args, expr->pos, out, err);
  // A truncation is the better cause to give for a fault such as that of log(1/2).
  HD_TRY(hd_follow_truncation(env->graph, expr, args, out, err));
  return status;
}

static hd_status cast(const hd_env *env, hd_type type, hd_pos pos, hd_number *number,
                      hd_error *err) {
  hd_truncation truncation = number->truncation;
  HD_TRY(hd_number_cast(*number, type, pos, number, err));
  return hd_type_is_integer(type) ? HEDDLE_OK
                                  : hd_check_float_use(env->graph, truncation, pos, err);
}

static hd_status evaluate_kind(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err) {
  switch (expr->kind) {
    case HD_EXPR_NUMBER: *out = expr->number; return HEDDLE_OK;
    case HD_EXPR_DEVICES: *out = hd_integer(env->program->device_count); return HEDDLE_OK;
    case HD_EXPR_VARIABLE: return evaluate_variable(env, expr, out, err);
    case HD_EXPR_OP: return evaluate_op(env, expr, out, err);
    case HD_EXPR_SIZE:
    case HD_EXPR_STRIDE: return env->measure(env, expr, out, err);
    case HD_EXPR_CAST:
      HD_TRY(hd_evaluate_any(env, expr->args[0], out, err));
      // The parser gives a literal of 2^63 or more as u64() of its bits.
      if (expr->args[0]->kind == HD_EXPR_NUMBER && out->real < 0)
        return HD_INVALID(
            err, expr->pos,
            "%" PRIu64 " is too large for plan time, where integers are i64; make it a u64 scalar",
            (uint64_t)out->integer);
      return cast(env, expr->type, expr->pos, out, err);
    default: return HD_FAIL(err, HEDDLE_INTERNAL, expr->pos, "this has no value at plan time");
  }
}

hd_status hd_evaluate_any(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err) {
  *out = hd_integer(0);
  env->evaluation += !env->depth++;
  hd_status status =
      env->depth <= MAX_DEPTH
          ? evaluate_kind(env, expr, out, err)
          : HD_INVALID(err, expr->pos, "these values use each other more than %d deep", MAX_DEPTH);
  env->depth--;
  return env->ignores_faults ? HEDDLE_OK : status;
}

hd_status hd_evaluate(hd_env *env, const hd_expr *expr, hd_number *out, hd_error *err) {
  HD_TRY(hd_evaluate_any(env, expr, out, err));
  if (!out->is_complex) return HEDDLE_OK;
  return HD_INVALID(err, expr->pos, "a real number is needed here, but this is complex");
}

hd_status hd_evaluate_integer(hd_env *env, const hd_expr *expr, const char *what, int64_t lowest,
                              int64_t highest, int64_t *out, hd_error *err) {
  *out = 0;
  HD_TRY(any_integer(env, expr, what, out, err));
  if (*out >= lowest && *out <= highest) return HEDDLE_OK;
  return HD_INVALID(err, expr->pos, "%s must be at %s %" PRId64 ", not %" PRId64, what,
                    *out < lowest ? "least" : "most", *out < lowest ? lowest : highest, *out);
}

hd_status hd_evaluate_flag(hd_env *env, const hd_expr *expr, const char *what, bool *out,
                           hd_error *err) {
  int64_t value = 0;
  hd_status status = expr ? hd_evaluate_integer(env, expr, what, 0, 1, &value, err) : HEDDLE_OK;
  *out = value;
  return status;
}

hd_status hd_evaluate_axis(hd_env *env, const hd_expr *expr, const char *what, uint32_t rank,
                           uint32_t *out, hd_error *err) {
  int64_t axis, count = rank, lowest = hd_expr_is_negative_literal(expr) ? -count : 0;
  hd_status status = hd_evaluate_integer(env, expr, what, lowest, count - 1, &axis, err);
  *out = (uint32_t)(axis < 0 ? axis + count : axis);
  return status;
}

hd_status hd_evaluate_as(hd_env *env, const hd_expr *expr, const char *what, hd_type type,
                         hd_value *out, hd_error *err) {
  if (!hd_type_is_integer(type)) {
    hd_number number;
    HD_TRY(hd_evaluate_any(env, expr, &number, err));
    HD_TRY(cast(env, type, expr->pos, &number, err));
    *out = hd_number_value(number, type);
    return HEDDLE_OK;
  }
  // A literal of 2^63 or more is no plan-time value, but it can be passed on as it is.
  bool is_u64_literal = type == HEDDLE_U64 && expr->kind == HD_EXPR_CAST && expr->type == type &&
                        expr->args[0]->kind == HD_EXPR_NUMBER && !expr->args[0]->number.is_float;
  int64_t integer = is_u64_literal ? expr->args[0]->number.integer : 0;
  if (!is_u64_literal)
    HD_TRY(hd_evaluate_integer(env, expr, what, hd_type_lowest(type),
                               (int64_t)HD_MIN(hd_type_highest(type), INT64_MAX), &integer, err));
  *out = hd_value_of_integer(type, integer);
  return HEDDLE_OK;
}
