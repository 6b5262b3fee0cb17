#include "engine/codegen/value_numbers.h"

// Numbers come in pairs, so that the two sides of a branch differ in their lowest bit.
static uint32_t add_pair(hd_value_numbers *v, uint32_t outer) {
  HD_PUSH(v->arena, v->outers, outer);
  HD_PUSH(v->arena, v->outers, outer);
  return v->outers.count - 2;
}

hd_value_numbers hd_value_numbers_make(hd_arena *arena) {
  hd_value_numbers v = {.arena = arena};
  add_pair(&v, HD_NONE);
  return v;
}

static uint32_t number_of(hd_value_numbers *v, hd_table *table, const char *key, uint32_t outer) {
  uint32_t *number = hd_table_name_slot(table, key, v->arena);
  return *number == HD_NONE ? *number = add_pair(v, outer) : *number;
}

static void add_source(hd_value_numbers *v, const hd_copier *copier, hd_ptx_tokens tokens,
                       uint32_t i, hd_text *key) {
  const char *text = tokens.items[i].text;
  uint32_t param = hd_table_get_name(&copier->param_ids, text);
  if (param != HD_NONE || !hd_ptx_is_name(text) || hd_is_geometry(text, hd_ptx_text(tokens, i + 1)))
    hd_text_printf(key, " %s", param == HD_NONE ? text : copier->params[param]);
  else
    hd_text_printf(key, " #%u", number_of(v, &v->registers, text, HD_NONE));
}

void hd_number_results(hd_value_numbers *v, const hd_copier *copier, const hd_ptx_statement *s,
                       bool is_pure) {
  hd_ptx_tokens results = hd_ptx_operand(s, 0);
  hd_text key = hd_text_new(v->arena);
  for (uint32_t i = s->opcode; is_pure && i < s->operands; i++)
    hd_text_printf(&key, "%s", s->tokens.items[i].text);
  for (uint32_t i = s->operands + results.count; is_pure && i < s->tokens.count; i++)
    add_source(v, copier, s->tokens, i, &key);
  for (uint32_t i = 0; i < results.count; i++) {
    if (!hd_ptx_is_name(results.items[i].text)) continue;
    hd_text_printf(&key, " %u of %u", i, results.count);
    uint32_t number =
        is_pure ? number_of(v, &v->expressions, key.chars, HD_NONE) : add_pair(v, HD_NONE);
    *hd_table_name_slot(&v->registers, results.items[i].text, v->arena) = number;
  }
}

uint32_t hd_number_guard(hd_value_numbers *v, uint32_t outer, const hd_ptx_statement *s,
                         bool is_negated) {
  if (!s || !s->opcode) return outer;
  uint32_t condition = number_of(v, &v->registers, s->tokens.items[s->opcode - 1].text, HD_NONE);
  return number_of(v, &v->expressions, hd_format(v->arena, "%u && %u", outer, condition), outer) +
         (is_negated != (s->opcode == 3));
}

uint32_t hd_number_either(hd_value_numbers *v, uint32_t a, uint32_t b) {
  if (hd_guard_implies(v, a, b)) return b;
  if (hd_guard_implies(v, b, a)) return a;
  if ((a ^ b) == 1) return v->outers.items[a];
  return number_of(v, &v->expressions, hd_format(v->arena, "%u || %u", a, b), HD_NONE);
}

bool hd_guard_implies(const hd_value_numbers *v, uint32_t guard, uint32_t other) {
  while (guard != HD_NONE && guard != other) guard = v->outers.items[guard];
  return guard == other || !other;
}
