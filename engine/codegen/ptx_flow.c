// These scan the statements in order and build no control-flow graph, so they may say yes for a
// function that is in fact harmless. That only keeps it from being rewritten.
#include "engine/codegen/ptx_flow.h"

// False for a statement that is no instruction.
static bool is(const hd_ptx_statement *s, const char *opcode) {
  return s->kind == HD_PTX_INSTRUCTION && hd_equal(hd_ptx_opcode(s), opcode);
}

static bool has_modifier(const hd_ptx_statement *s, const char *start) {
  for (uint32_t i = s->opcode + 1; i < s->operands; i++)
    if (hd_starts_with(s->tokens.items[i].text, start)) return true;
  return false;
}

static const char *first_operand(const hd_ptx_statement *s) {
  return hd_ptx_text(s->tokens, s->operands);
}

// ---- Polling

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
  if (has_modifier(s, ".shared") || has_modifier(s, ".local")) return false;
  return is(s, "atom") ||
         (is(s, "ld") && (has_modifier(s, ".volatile") || has_modifier(s, ".relaxed") ||
                          has_modifier(s, ".acquire") || has_modifier(s, ".cv")));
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
    if (is(s, "bra") && hd_table_get_name(&labels, first_operand(s)) < looks) return true;
    if (!sees_other_blocks(s)) continue;
    if (!is_repeated.count) is_repeated = find_repeated(function, scratch);
    looks += *first_operand(s) == '{' || hd_table_get_name(&is_repeated, first_operand(s)) == 1;
  }
  return looks && function->kind != HD_PTX_ENTRY;
}

// ---- Contraction

// Whether it is float arithmetic with no rounding mode, such as `.rn`.
static bool rounds_freely(const hd_ptx_statement *s) {
  bool is_real = has_modifier(s, ".f16") || has_modifier(s, ".bf16") || has_modifier(s, ".f32") ||
                 has_modifier(s, ".f64");
  return is_real && !has_modifier(s, ".r");
}

// Whether it is sure to become machine code with no branch. Many instructions, such as `div`, do
// not.
static bool is_straight(const hd_ptx_statement *s) {
  static const char *const OPCODES[] = {"abs",  "add",  "and", "cvt", "cvta", "fma", "ld",
                                        "mad",  "max",  "min", "mov", "mul",  "neg", "or",
                                        "selp", "setp", "shl", "shr", "st",   "sub", "xor"};
  if (s->kind != HD_PTX_INSTRUCTION) return s->kind != HD_PTX_LABEL;
  for (size_t i = 0; !s->opcode && i < HD_COUNT(OPCODES); i++)
    if (is(s, OPCODES[i])) return true;
  return false;
}

typedef struct {
  hd_table arguments;  // The registers that hold one.
  hd_table products;   // By register that holds an argument times something: the `mul`.
  uint32_t first;      // Of the current stretch of straight code.
  hd_arena *scratch;
} tracer;

// What `table` has for the last of the instruction's sources that is in it, or HD_NONE.
static uint32_t find_source(const hd_table *table, const hd_ptx_statement *s) {
  uint32_t found = HD_NONE;
  for (uint32_t i = s->tokens.count; found == HD_NONE && i-- > s->operands + 1;)
    found = hd_table_get_name(table, s->tokens.items[i].text);
  return found;
}

// Its targets are one register, or several in braces.
static void note_targets(tracer *t, hd_table *table, const hd_ptx_statement *s, uint32_t value) {
  for (uint32_t i = s->operands; value != HD_NONE && i < s->tokens.count; i++) {
    const char *text = s->tokens.items[i].text;
    if (hd_ptx_is_name(text)) *hd_table_name_slot(table, text, t->scratch) = value;
    if (i == s->operands ? *text != '{' : *text == '}') return;
  }
}

static void trace(tracer *t, const hd_ptx_statement *s, uint32_t at) {
  if (is(s, "ld") && has_modifier(s, ".param")) note_targets(t, &t->arguments, s, at);
  if (is(s, "mov") || is(s, "neg") || is(s, "abs")) {
    note_targets(t, &t->arguments, s, find_source(&t->arguments, s));
    note_targets(t, &t->products, s, find_source(&t->products, s));
  }
  if (is(s, "mul") && rounds_freely(s) && find_source(&t->arguments, s) != HD_NONE)
    note_targets(t, &t->products, s, at);
  if (!is_straight(s)) t->first = at + 1;
}

static bool adds_far_product(const tracer *t, const hd_ptx_statement *s, uint32_t at) {
  if (!(is(s, "add") || is(s, "sub")) || !rounds_freely(s)) return false;
  for (uint32_t i = s->operands + 1; i < s->tokens.count; i++) {
    uint32_t made = hd_table_get_name(&t->products, s->tokens.items[i].text);
    if (made != HD_NONE && (made < t->first || made > at)) return true;
  }
  return false;
}

// The second pass meets the products that go round a loop.
bool hd_ptx_carries_product(const hd_ptx_item *function, hd_arena *scratch) {
  tracer t = {.scratch = scratch};
  for (int pass = 0; pass < 2; pass++) {
    t.first = 0;
    for (uint32_t i = 0; i < function->body.count; i++) {
      if (adds_far_product(&t, &function->body.items[i], i)) return true;
      trace(&t, &function->body.items[i], i);
    }
  }
  return false;
}

bool hd_ptx_may_contract(const hd_ptx_item *function) {
  for (uint32_t i = 0; i < function->body.count; i++)
    if (is(&function->body.items[i], "mul") && rounds_freely(&function->body.items[i])) return true;
  return false;
}
