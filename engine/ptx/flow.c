// This scans the statements in order and builds no control-flow graph, so it may say yes for a
// function that is in fact harmless. That only keeps it from being rewritten.
#include "engine/ptx/analyses.h"

static const char *first_operand(const hd_ptx_statement *s) {
  return hd_ptx_text(s->tokens, s->operands);
}

// By name, 0 for a register that instructions name once, and 1 for one that they name more often.
static hd_table find_repeated(const hd_ptx_item *function, hd_arena *scratch) {
  hd_table is_repeated = {0};
  for (uint32_t i = 0; i < function->body.count; i++) {
    const hd_ptx_statement *s = &function->body.items[i];
    for (uint32_t t = s->operands; s->kind == HD_PTX_INSTRUCTION && t < s->tokens.count; t++) {
      uint32_t *slot = hd_table_name_slot(&is_repeated, s->tokens.items[t].text, scratch);
      *slot = *slot != HD_NONE;
    }
  }
  return is_repeated;
}

static bool sees_other_blocks(const hd_ptx_statement *s) {
  if (hd_ptx_has_modifier(s, ".shared") || hd_ptx_has_modifier(s, ".local")) return false;
  return hd_ptx_is(s, "atom") ||
         (hd_ptx_is(s, "ld") &&
          (hd_ptx_has_modifier(s, ".volatile") || hd_ptx_has_modifier(s, ".relaxed") ||
           hd_ptx_has_modifier(s, ".acquire") || hd_ptx_has_modifier(s, ".cv")));
}

// A look is a read that other blocks can change, and whose result is used. A branch back over one
// is a loop that may wait.
bool hd_ptx_may_poll(const hd_ptx_item *function, hd_arena *scratch) {
  hd_table is_repeated = {0};
  hd_table labels = {0};  // For each so far, the number of looks before it.
  uint32_t looks = 0;
  for (uint32_t i = 0; i < function->body.count; i++) {
    const hd_ptx_statement *s = &function->body.items[i];
    if (s->kind == HD_PTX_LABEL)
      *hd_table_name_slot(&labels, s->tokens.items[0].text, scratch) = looks;
    if (hd_ptx_is(s, "bra") && hd_table_get_name(&labels, first_operand(s)) < looks) return true;
    if (!sees_other_blocks(s)) continue;
    if (!is_repeated.count) is_repeated = find_repeated(function, scratch);
    looks += *first_operand(s) == '{' || hd_table_get_name(&is_repeated, first_operand(s)) == 1;
  }
  return looks && function->kind != HD_PTX_ENTRY;
}

// ---- What an entry needs

static void note_names(const hd_ptx *ptx, hd_ptx_tokens tokens, uint32_t first, bool *is_needed,
                       hd_ids *needs, hd_arena *arena) {
  for (uint32_t i = first; i < tokens.count; i++) {
    uint32_t id = hd_table_get_name(&ptx->ids, tokens.items[i].text);
    if (id == HD_NONE || is_needed[id]) continue;
    is_needed[id] = true;
    HD_PUSH(arena, *needs, id);
  }
}

hd_ids hd_ptx_needs(const hd_ptx *ptx, const hd_ptx_item *entry, hd_arena *arena) {
  bool *is_needed = HD_NEW_ARRAY(arena, bool, ptx->items.count);
  hd_ids needs = {0};
  const hd_ptx_item *item = entry;
  for (uint32_t next = 0;; item = &ptx->items.items[needs.items[next++]]) {
    if (item->kind == HD_PTX_VARIABLE) note_names(ptx, item->head, 0, is_needed, &needs, arena);
    for (const hd_ptx_statement *s = item->body.items; s < item->body.items + item->body.count; s++)
      note_names(ptx, s->tokens, s->operands, is_needed, &needs, arena);
    if (next == needs.count) return needs;
  }
}
