// Compiled code does not say which variables are const, but PTX shows which are never written. An
// address flows through arithmetic from register to register. If it reaches nothing but loads and
// comparisons, no kernel can write through it. The order of instructions is ignored, and anything
// unknown counts as a write. O(length of the PTX).
#include "engine/ptx/analyses.h"

// A variable, a register of one function, or what one instruction computes.
typedef struct {
  hd_ids sources;  // The holders that its value may come from.
  bool escapes;    // Its value may reach an instruction that writes through it.
} holder;

typedef struct {
  hd_table variables, registers;
  HD_VEC(holder) holders;  // The variables come first.
  hd_ids pending;          // Holders that escape, and whose sources are still to be marked.
  hd_arena *arena;
} tracer;

typedef enum { ESCAPES, FLOWS, STOPS } effect;

static effect effect_of(const hd_ptx_statement *s) {
  static const char *const FLOWING[] = {"mov", "cvta", "cvt", "add", "sub",
                                        "mad", "selp", "and", "or"};
  static const char *const STOPPING[] = {"ld", "ldu", "prefetch", "setp"};
  if (s->kind != HD_PTX_INSTRUCTION) return hd_ptx_has(s->tokens, "=") ? ESCAPES : STOPS;
  const char *opcode = hd_ptx_opcode(s);
  for (size_t i = 0; i < HD_COUNT(FLOWING); i++)
    if (hd_equal(opcode, FLOWING[i])) return FLOWS;
  for (size_t i = 0; i < HD_COUNT(STOPPING); i++)
    if (hd_equal(opcode, STOPPING[i])) return STOPS;
  return ESCAPES;
}

static uint32_t add_holder(tracer *t) {
  HD_PUSH(t->arena, t->holders, (holder){0});
  return t->holders.count - 1;
}

static uint32_t holder_of(tracer *t, const char *name) {
  uint32_t variable = hd_table_get_name(&t->variables, name);
  if (variable != HD_NONE) return variable;
  uint32_t *id = hd_table_name_slot(&t->registers, name, t->arena);
  if (*id == HD_NONE) *id = add_holder(t);
  return *id;
}

static void escape(tracer *t, uint32_t id) {
  if (t->holders.items[id].escapes) return;
  t->holders.items[id].escapes = true;
  HD_PUSH(t->arena, t->pending, id);
}

static void escape_names(tracer *t, hd_ptx_tokens tokens, uint32_t first) {
  for (uint32_t i = first; i < tokens.count; i++)
    if (hd_ptx_is_name(tokens.items[i].text)) escape(t, holder_of(t, tokens.items[i].text));
}

// The first operand, which may be several registers in braces, comes from all the others.
static void trace_flow(tracer *t, const hd_ptx_statement *s) {
  uint32_t result = add_holder(t);
  bool is_first = true, is_in_braces = false;
  for (uint32_t i = s->operands; i < s->tokens.count; i++) {
    const char *text = s->tokens.items[i].text;
    if (*text == '{' || *text == '}') is_in_braces = *text == '{';
    is_first &= is_in_braces || *text != ',';
    if (!hd_ptx_is_name(text)) continue;
    uint32_t id = holder_of(t, text);
    HD_PUSH(t->arena, t->holders.items[is_first ? id : result].sources, is_first ? result : id);
  }
}

// An initial value may hold an address.
static void trace_initial_values(tracer *t, hd_ptx_tokens head) {
  uint32_t equals = 0;
  while (equals < head.count && *head.items[equals].text != '=') equals++;
  escape_names(t, head, equals);
}

static void trace_function(tracer *t, const hd_ptx_item *function) {
  escape_names(t, function->head, 0);  // It may return one of these registers.
  for (uint32_t i = 0; i < function->body.count; i++) {
    const hd_ptx_statement *s = &function->body.items[i];
    effect what = effect_of(s);
    if (what == ESCAPES) escape_names(t, s->tokens, s->operands);
    if (what == FLOWS) trace_flow(t, s);
  }
}

void hd_ptx_find_unwritten(const hd_ptx *ptx, hd_arena *scratch, hd_module_info *info) {
  tracer t = {.arena = scratch};
  bool has_mutable = false;
  for (uint32_t v = 0; v < info->variables.count; v++) {
    has_mutable |= info->variables.items[v].is_mutable;
    *hd_table_name_slot(&t.variables, info->variables.items[v].symbol, scratch) = add_holder(&t);
  }
  for (uint32_t i = 0; has_mutable && i < ptx->items.count; i++) {
    t.registers = (hd_table){0};
    if (ptx->items.items[i].kind == HD_PTX_VARIABLE)
      trace_initial_values(&t, ptx->items.items[i].head);
    else
      trace_function(&t, &ptx->items.items[i]);
  }
  while (t.pending.count) {
    hd_ids sources = t.holders.items[t.pending.items[--t.pending.count]].sources;
    for (uint32_t i = 0; i < sources.count; i++) escape(&t, sources.items[i]);
  }
  for (uint32_t v = 0; v < info->variables.count; v++)
    info->variables.items[v].is_mutable &= t.holders.items[v].escapes;
}
