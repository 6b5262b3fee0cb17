#include "engine/passes/expand/quotients.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  char text[48];
} spelling;

// A number or a name as it was written, and anything else as dots.
static spelling spell(const hd_graph *graph, const hd_expr *expr) {
  spelling s = {"(...)"};
  const char *sign = hd_expr_is_negative_literal(expr) ? "-" : "";
  if (*sign) expr = expr->args[0];
  if (expr->kind == HD_EXPR_NUMBER)
    snprintf(s.text, sizeof s.text, "%s%" PRId64, sign, expr->number.integer);
  if (expr->kind == HD_EXPR_DEVICES) snprintf(s.text, sizeof s.text, "devices");
  if (expr->kind == HD_EXPR_VARIABLE)
    snprintf(s.text, sizeof s.text, "%.40s%s", graph->variables.items[expr->id].name,
             expr->arg_count ? "[...]" : "");
  return s;
}

hd_status hd_check_float_use(const hd_graph *graph, hd_truncation truncation, hd_pos use,
                             hd_error *err) {
  const hd_expr *division = truncation.division;
  if (!division) return HEDDLE_OK;
  const hd_expr *dividend = division->args[0];
  spelling a = spell(graph, dividend), b = spell(graph, division->args[1]);
  bool is_literal = dividend->kind == HD_EXPR_NUMBER || hd_expr_is_negative_literal(dividend);
  bool is_setting = !division->pos.line;
  char place[32] = "";
  if (!is_setting && use.line && use.line != division->pos.line)
    snprintf(place, sizeof place, " on line %u", use.line);
  return HD_INVALID(err, is_setting ? use : division->pos,
                    "%s/%s%s divides integers and loses a remainder, but is then used as a "
                    "float%s; write %s%s%s/%s, or i64(%s/%s) for the integer",
                    a.text, b.text, is_setting && use.line ? " in a setting" : "", place,
                    is_literal ? "" : "1.0*", a.text, is_literal ? ".0" : "", b.text, a.text,
                    b.text);
}

bool hd_may_be_count(hd_truncation truncation) {
  return truncation.division && truncation.division->args[0]->uses;
}

bool hd_passes_truncation(const hd_expr *operation, uint32_t arg, hd_truncation truncation) {
  bool is_constant = !(operation->uses & HD_USES_RUN_TIME);
  switch (operation->op) {
    case HD_OP_NEG:
    case HD_OP_ABS:
    case HD_OP_REAL:
    case HD_OP_CONJ:
    case HD_OP_MUL: return true;
    case HD_OP_WHERE: return arg > 0;
    case HD_OP_DIV: return is_constant || arg == 0;
    // index() - n/2 is a position, but index() + 1/2 is not.
    case HD_OP_ADD:
    case HD_OP_SUB:
    case HD_OP_MIN:
    case HD_OP_MAX: return is_constant || !hd_may_be_count(truncation);
    default: return false;
  }
}

// 1e6 also serves as an integer, so it does not make floats of its neighbours.
static bool works_in_floats(const hd_expr *operation, const hd_number *args) {
  if (operation->op == HD_OP_REAL || operation->op == HD_OP_CONJ) return false;
  hd_op_class op_class = hd_op_describe(operation->op)->op_class;
  bool all_integer = true;
  for (uint32_t i = 0; i < operation->arg_count; i++) all_integer &= args[i].has_integer;
  return op_class == HD_CLASS_MATH || op_class == HD_CLASS_PART || op_class == HD_CLASS_COMPLEX ||
         (!all_integer && (op_class == HD_CLASS_ARITHMETIC || op_class == HD_CLASS_COMPARE));
}

// floor(n/2) has the value that it would have with floats.
static bool asks_for(const hd_expr *operation, hd_truncation truncation) {
  return truncation.division == operation->args[0] &&
         (operation->op == HD_OP_trunc ||
          (operation->op == HD_OP_floor && !truncation.is_negative));
}

static bool loses_remainder(const hd_number *args) {
  return !args[0].is_float && !args[1].is_float && args[1].integer != 0 && args[1].integer != -1 &&
         args[0].integer % args[1].integer != 0;
}

hd_status hd_follow_truncation(const hd_graph *graph, const hd_expr *operation,
                               const hd_number *args, hd_number *result, hd_error *err) {
  result->truncation = (hd_truncation){0};
  for (uint32_t i = 0; i < operation->arg_count; i++) {
    hd_truncation truncation = args[i].truncation;
    if (!truncation.division || asks_for(operation, truncation)) continue;
    if (works_in_floats(operation, args))
      return hd_check_float_use(graph, truncation, operation->pos, err);
    if (hd_passes_truncation(operation, i, truncation))
      result->truncation = hd_either_truncation(result->truncation, truncation);
  }
  if (operation->op == HD_OP_DIV && loses_remainder(args))
    result->truncation = hd_either_truncation(
        result->truncation,
        (hd_truncation){operation, (args[0].integer < 0) != (args[1].integer < 0)});
  return HEDDLE_OK;
}
