// Edits the text in place of writing it anew, so that line numbers and debugging data stay. A
// contracted product keeps copies of its factors, since their registers may change before its sum.
// The assembler drops the copies that it does not need, and the `mul`.
#include "engine/ptx/analyses.h"

#include <string.h>

#include "engine/ptx/contraction.h"

typedef struct {
  const char *text;
  uint32_t copied;     // The offset up to which `text` is in `out`.
  const char *prefix;  // Of new registers. It is nowhere in the text.
  const hd_ptx_item *function;
  const hd_contraction *choices;
  hd_text out;
  hd_arena *scratch;
} editor;

static uint32_t end_of(const hd_ptx_token *token) {
  return token->offset + (uint32_t)strlen(token->text);
}

static void copy_until(editor *e, uint32_t offset) {
  hd_text_append(&e->out, e->text + e->copied, offset - e->copied);
  e->copied = offset;
}

static const char *text_of(const editor *e, const hd_ptx_token *first, uint32_t count) {
  if (!count) return "";
  return hd_strndup(e->scratch, e->text + first->offset, end_of(&first[count - 1]) - first->offset);
}

static const char *operand(const editor *e, const hd_ptx_statement *s, uint32_t index) {
  hd_ptx_tokens tokens = hd_ptx_operand(s, index);
  return text_of(e, tokens.items, tokens.count);
}

// A product has three registers: 'a' and 'b' for its factors, and 'n' for what a `sub` negates.
static const char *register_of(const editor *e, uint32_t product, char which) {
  return hd_format(e->scratch, "%s%u%c", e->prefix, product, which);
}

// Its type, as `neg` and `fma` write it.
static const char *type_of(const editor *e, uint32_t product) {
  while (e->choices[product].product != HD_NONE) product = e->choices[product].product;
  const hd_ptx_statement *mul = &e->function->body.items[product];
  return hd_ptx_text(mul->tokens, mul->operands - 1);
}

// The same, as `mov` and `.reg` write it.
static const char *storage_of(const char *type) {
  return hd_ends_with(type, "x2") ? ".b32" : hd_ends_with(type, "16") ? ".b16" : type;
}

static void declare_factors(editor *e) {
  copy_until(e, e->function->body.items[0].tokens.items[0].offset);
  for (uint32_t i = 0; i < e->function->body.count; i++)
    if (e->choices[i].is_product)
      hd_text_printf(&e->out, ".reg %s %s, %s, %s; ", storage_of(type_of(e, i)),
                     register_of(e, i, 'a'), register_of(e, i, 'b'), register_of(e, i, 'n'));
}

static void keep_factors(editor *e, uint32_t i) {
  const hd_ptx_statement *s = &e->function->body.items[i];
  uint32_t source = e->choices[i].product;
  const char *type = type_of(e, i), *mov = hd_format(e->scratch, "mov%s", storage_of(type));
  copy_until(e, s->tokens.items[0].offset);
  hd_text_printf(
      &e->out, "%s %s, %s; ", hd_ptx_is(s, "neg") ? hd_format(e->scratch, "neg%s", type) : mov,
      register_of(e, i, 'a'), source == HD_NONE ? operand(e, s, 1) : register_of(e, source, 'a'));
  hd_text_printf(&e->out, "%s %s, %s; ", hd_ptx_is(s, "div") ? "rcp.approx.ftz.f32" : mov,
                 register_of(e, i, 'b'),
                 source == HD_NONE ? operand(e, s, 2) : register_of(e, source, 'b'));
}

// a * b - c is fma(a, b, -c), and c - a * b is fma(-a, b, c).
static void write_fma(editor *e, const hd_ptx_statement *sum, hd_contraction choice) {
  const hd_ptx_token *tokens = sum->tokens.items;
  const char *factor = register_of(e, choice.product, 'a');
  const char *addend = operand(e, sum, 3 - choice.operand);
  copy_until(e, tokens[0].offset);
  if (hd_ptx_is(sum, "sub")) {
    const char **negated = choice.operand == 1 ? &addend : &factor;
    const char *spare = register_of(e, choice.product, 'n');
    hd_text_printf(&e->out, "neg%s %s, %s; ", type_of(e, choice.product), spare, *negated);
    *negated = spare;
  }
  copy_until(e, tokens[sum->opcode].offset);
  hd_text_printf(&e->out, "fma.rn%s %s, %s, %s, %s",
                 text_of(e, &tokens[sum->opcode + 1], sum->operands - sum->opcode - 1),
                 operand(e, sum, 0), factor, register_of(e, choice.product, 'b'), addend);
  e->copied = end_of(&tokens[sum->tokens.count - 1]);
}

static void edit_statement(editor *e, uint32_t i) {
  const hd_ptx_statement *s = &e->function->body.items[i];
  if (e->choices && e->choices[i].is_product) keep_factors(e, i);
  if (!hd_ptx_rounds_freely(s)) return;
  if (e->choices && e->choices[i].product != HD_NONE) {
    write_fma(e, s, e->choices[i]);
  } else {
    copy_until(e, end_of(&s->tokens.items[s->opcode]));
    hd_text_printf(&e->out, ".rn");
  }
}

static bool leaves_a_choice(const hd_ptx_item *function) {
  for (uint32_t i = 0; i < function->body.count; i++)
    if (hd_ptx_rounds_freely(&function->body.items[i])) return true;
  return false;
}

static int by_place_in_text(const void *a, const void *b) {
  const hd_ptx_item *first = a, *second = b;
  return HD_ORDER(first->head.items[0].offset, second->head.items[0].offset);
}

// Longer than any run of underscores that follows the same word in the text.
static const char *unused_prefix(const char *text, hd_arena *arena) {
  static const char WORD[] = "%factor";
  size_t most = 0;
  for (const char *at = text; (at = strstr(at, WORD));) {
    at += strlen(WORD);
    most = HD_MAX(most, strspn(at, "_"));
  }
  char *underscores = HD_NEW_ARRAY(arena, char, most + 2);
  return hd_format(arena, "%s%s", WORD, (char *)memset(underscores, '_', most + 1));
}

const char *hd_ptx_fix_rounding(const hd_ptx *ptx, bool may_contract, hd_arena *arena) {
  const char *text = ptx->text;
  editor e = {.text = text, .out = hd_text_new(arena), .scratch = hd_arena_child(arena)};
  e.prefix = unused_prefix(text, e.scratch);
  hd_ptx_item *items = HD_COPY_ARRAY(e.scratch, hd_ptx_item, ptx->items.items, ptx->items.count);
  hd_sort(items, ptx->items.count, sizeof *items, by_place_in_text);
  for (e.function = items; e.function < items + ptx->items.count; e.function++) {
    if (!leaves_a_choice(e.function)) continue;
    e.choices = may_contract ? hd_choose_contractions(e.function, e.scratch) : NULL;
    if (e.choices) declare_factors(&e);
    for (uint32_t i = 0; i < e.function->body.count; i++) edit_statement(&e, i);
  }
  hd_arena_clear(e.scratch);
  if (!e.copied) return text;
  copy_until(&e, (uint32_t)strlen(text));
  return e.out.chars;
}
