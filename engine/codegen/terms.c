// Conversions go through the same intermediate types as in kernels/elementwise.c, so that both
// backends round alike. Literals are written as their bits, which no parser can round.
#include "engine/codegen/terms.h"

#include <inttypes.h>

#include "engine/base/text.h"

const char *hd_spell_type(hd_type type) { return type == HEDDLE_BOOL ? "b8" : hd_type_name(type); }

const char *hd_spell_value(hd_type type, hd_value value, hd_arena *arena) {
  if (hd_type_is_complex(type)) {
    hd_type part = hd_type_part(type);
    hd_value imag = {.u64 = type == HEDDLE_C64 ? value.u64 >> 32 : value.words[1]};
    return hd_format(arena, "hd_complex_%s(%s, %s)", hd_spell_type(part),
                     hd_spell_value(part, value, arena), hd_spell_value(part, imag, arena));
  }
  if (hd_type_is_half(type)) return hd_format(arena, "hd_%s{%#x}", hd_spell_type(type), value.u16);
  if (type == HEDDLE_F32) return hd_format(arena, "__uint_as_float(%#" PRIx32 "U)", value.u32);
  if (type == HEDDLE_F64)
    return hd_format(arena, "__longlong_as_double((hd_i64)%#" PRIx64 "ULL)", value.u64);
  return hd_format(arena, "(hd_%s)%#" PRIx64 "ULL", hd_spell_type(type), value.u64);
}

static const char *by_function(const char *value, hd_type from, hd_type to, hd_arena *arena) {
  return hd_format(arena, "hd_to_%s_%s(%s)", hd_spell_type(to), hd_spell_type(from), value);
}

// Of the types that a half is made from, one that holds every value of `type`.
static hd_type source_of_half(hd_type type) {
  if (type == HEDDLE_I32 || type == HEDDLE_U32) return HEDDLE_F64;
  return hd_type_size(type) < 4 ? HEDDLE_F32 : type;
}

static const char *from_complex(const char *value, hd_type from, hd_type to, hd_arena *arena) {
  if (to == HEDDLE_BOOL) return by_function(value, from, to, arena);
  const char *real = hd_format(arena, "(%s).re", value);
  if (!hd_type_is_complex(to)) return hd_spell_conversion(real, hd_type_part(from), to, arena);
  return hd_format(arena, "hd_complex_%s(%s, (%s).im)", hd_spell_type(hd_type_part(to)), real,
                   value);
}

const char *hd_spell_conversion(const char *value, hd_type from, hd_type to, hd_arena *arena) {
  if (from == to) return value;
  if (hd_type_is_complex(from)) return from_complex(value, from, to, arena);
  if (hd_type_is_half(from))
    return hd_spell_conversion(by_function(value, from, HEDDLE_F32, arena), HEDDLE_F32, to, arena);
  if (hd_type_is_complex(to))
    return hd_format(arena, "hd_complex_%s(%s, 0)", hd_spell_type(hd_type_part(to)),
                     hd_spell_conversion(value, from, hd_type_part(to), arena));
  if (hd_type_is_half(to)) {
    hd_type source = source_of_half(from);
    return by_function(hd_spell_conversion(value, from, source, arena), source, to, arena);
  }
  if (from == HEDDLE_BOOL || to == HEDDLE_BOOL)
    return hd_format(arena, "(hd_%s)((%s) != 0)", hd_spell_type(to), value);
  if (hd_type_is_float(from) && hd_type_is_integer(to)) return by_function(value, from, to, arena);
  return hd_format(arena, "(hd_%s)(%s)", hd_spell_type(to), value);
}

static const char *call(const hd_formula *formula, const hd_term *term, hd_arena *arena) {
  const hd_op_info *info = hd_op_describe(term->op);
  hd_type type = hd_term_operand_type(formula, term);
  hd_text text = hd_text_new(arena);
  if (info->op_class == HD_CLASS_MATH && !hd_type_is_complex(type))
    hd_text_printf(&text, "%s%s(", info->name, type == HEDDLE_F32 ? "f" : "");
  else
    hd_text_printf(&text, "hd_%s_%s(", info->name, hd_spell_type(type));
  for (uint32_t i = 0; i < info->arity; i++)
    hd_text_printf(&text, "t%u%s", term->args[i], i + 1 < info->arity ? ", " : ")");
  return text.chars;
}

const char *hd_spell_term(const hd_formula *formula, const hd_term *term, hd_arena *arena) {
  if (term->kind == HD_TERM_LITERAL) return hd_spell_value(term->type, term->value, arena);
  if (term->kind == HD_TERM_OP) return call(formula, term, arena);
  return hd_spell_conversion(hd_format(arena, "t%u", term->args[0]),
                             formula->terms[term->args[0]].type, term->type, arena);
}
