#include "engine/passes/expand/terms.h"

#include "engine/passes/expand/arithmetic.h"

hd_term_ref hd_emit(hd_terms *terms, hd_term term) {
  HD_PUSH(terms->arena, terms->list, term);
  return (hd_term_ref){.term = terms->list.count - 1, .type = term.type};
}

hd_term_ref hd_of_number(hd_number number, bool is_literal) {
  bool is_small = number.integer >= INT32_MIN && number.integer <= INT32_MAX;
  hd_type type = number.is_float ? HEDDLE_F64 : is_small ? HEDDLE_I32 : HEDDLE_I64;
  return (hd_term_ref){HD_NONE, number.is_complex ? HEDDLE_C128 : type, number, is_literal,
                       number.truncation};
}

hd_term_ref hd_converted(hd_terms *terms, hd_term_ref x, hd_type type) {
  if (x.term == HD_NONE) {
    hd_term term = {.kind = x.is_literal ? HD_TERM_LITERAL : HD_TERM_CONSTANT};
    term.type = x.number.is_float && hd_type_is_integer(type) ? x.type : type;
    term.value = hd_number_value(x.number, term.type);
    x = hd_emit(terms, term);
  }
  if (x.type == type) return x;
  return hd_emit(terms, (hd_term){.kind = HD_TERM_CONVERT, .type = type, .args = {x.term}});
}

static int conversion_rank(hd_type type) {
  static const int RANKS[HD_TYPE_COUNT] = {
      [HEDDLE_U32] = 1, [HEDDLE_I64] = 2, [HEDDLE_U64] = 3, [HEDDLE_F32] = 4, [HEDDLE_F64] = 5};
  return RANKS[type];
}

bool hd_any_complex(const hd_term_ref *args, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (hd_type_is_complex(args[i].type)) return true;
  return false;
}

// C's usual conversions, except that a float number takes the precision of a float term beside it.
static hd_type common_type(const hd_term_ref *args, uint32_t count) {
  hd_type of_terms = HEDDLE_I32, of_all = HEDDLE_I32;
  for (uint32_t i = 0; i < count; i++) {
    hd_type type = hd_type_part(hd_type_widened(args[i].type));
    if (conversion_rank(type) > conversion_rank(of_all)) of_all = type;
    if (args[i].term != HD_NONE && conversion_rank(type) > conversion_rank(of_terms))
      of_terms = type;
  }
  hd_type part = hd_type_is_float(of_terms) ? of_terms : of_all;
  return hd_any_complex(args, count) ? hd_type_complex(part) : part;
}

hd_type hd_operand_type(const hd_op_info *info, const hd_term_ref *args) {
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

static hd_term_ref apply(hd_terms *terms, hd_op op, const hd_term_ref *args) {
  const hd_op_info *info = hd_op_describe(op);
  hd_type type = hd_operand_type(info, args), types[3] = {type, type, type};
  if (info->op_class == HD_CLASS_SELECT) types[0] = HEDDLE_BOOL;
  if (info->op_class == HD_CLASS_SHIFT) types[1] = HEDDLE_I64;
  hd_term term = {.kind = HD_TERM_OP, .type = result_type(op, type), .op = op};
  for (uint32_t i = 0; i < HD_MIN(info->arity, 3); i++)
    term.args[i] = hd_converted(terms, args[i], types[i]).term;
  return hd_emit(terms, term);
}

// As in C, a real factor or divisor applies to each part. Making it complex would cost more, and
// turn an infinite part into two NaNs.
static hd_term_ref scale(hd_terms *terms, hd_op op, hd_term_ref z, hd_term_ref factor) {
  hd_type type = common_type((hd_term_ref[]){z, factor}, 2);
  z = hd_converted(terms, z, type);
  factor = hd_converted(terms, factor, hd_type_part(type));
  hd_term_ref parts[3] = {{0}};
  for (int i = 0; i < 2; i++) {
    hd_term_ref part = apply(terms, i ? HD_OP_IMAG : HD_OP_REAL, (hd_term_ref[3]){z});
    parts[i] = apply(terms, op, (hd_term_ref[3]){part, factor});
  }
  return apply(terms, HD_OP_COMPLEX, parts);
}

hd_term_ref hd_apply(hd_terms *terms, hd_op op, const hd_term_ref *args) {
  bool is_complex[2] = {hd_type_is_complex(args[0].type), hd_type_is_complex(args[1].type)};
  if ((op == HD_OP_REAL || op == HD_OP_CONJ) && !is_complex[0]) return args[0];
  if ((op == HD_OP_MUL || op == HD_OP_DIV) && is_complex[0] && !is_complex[1])
    return scale(terms, op, args[0], args[1]);
  if (op == HD_OP_MUL && !is_complex[0] && is_complex[1]) return scale(terms, op, args[1], args[0]);
  return apply(terms, op, args);
}
