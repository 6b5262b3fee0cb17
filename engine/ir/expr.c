#include "engine/ir/expr.h"

const char *const HD_REDUCER_NAMES[] = {"sum", "prod", "min",    "max",    "mean",
                                        "any", "all",  "argmin", "argmax", NULL};

hd_expr *hd_make_expr(hd_expr shape, const hd_expr *const *args, uint32_t count, hd_arena *arena) {
  hd_expr *expr = HD_COPY_ARRAY(arena, hd_expr, &shape, 1);
  expr->args = HD_COPY_ARRAY(arena, const hd_expr *, args, count);
  expr->arg_count = count;
  expr->size = 1;
  expr->reduction_count = shape.kind == HD_EXPR_REDUCE;
  for (uint32_t i = 0; i < count; i++) {
    const hd_expr *arg = expr->args[i];
    if (!arg) continue;
    expr->uses |= arg->uses;
    expr->depth = HD_MAX(expr->depth, arg->depth + 1);
    expr->size = (uint32_t)HD_MIN((uint64_t)expr->size + arg->size, UINT32_MAX);
    expr->reduction_count += arg->reduction_count;
  }
  return expr;
}

const hd_expr *hd_make_op(hd_op op, const hd_expr *a, const hd_expr *b, const hd_expr *c,
                          hd_arena *arena) {
  return hd_make_expr((hd_expr){.kind = HD_EXPR_OP, .pos = a->pos, .op = op},
                      (const hd_expr *[]){a, b, c}, hd_op_describe(op)->arity, arena);
}

const hd_expr *hd_make_cast(hd_type type, const hd_expr *operand, hd_arena *arena) {
  return hd_make_expr(
      (hd_expr){.kind = HD_EXPR_CAST, .pos = operand->pos, .uses = HD_USES_CAST, .type = type},
      &operand, 1, arena);
}

const hd_expr *hd_make_position(const hd_expr *operand, hd_arena *arena) {
  return hd_make_expr(
      (hd_expr){.kind = HD_EXPR_POSITION, .pos = operand->pos, .uses = HD_USES_SCALAR}, &operand, 1,
      arena);
}

const hd_expr *hd_make_integer(int64_t value, hd_pos pos, hd_arena *arena) {
  return hd_make_expr(
      (hd_expr){
          .kind = HD_EXPR_NUMBER, .pos = pos, .uses = HD_USES_PARAM, .number = hd_integer(value)},
      NULL, 0, arena);
}
