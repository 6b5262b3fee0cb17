// Any choice is a right one by the PTX manual, and the kernel and its wrappers share it. This one
// follows ptxas, so that most kernels keep the bits that nvcc gives them: a product is contracted
// where only sums use it, and they are in its basic block or one factor is a constant.
#include "engine/ptx/contraction.h"

typedef struct {
  uint32_t root;      // The `mul` that this product is, or is a copy of.
  uint32_t block;     // Its basic block.
  uint32_t sums;      // Of a root: how many sums use it.
  bool is_ruled_out;  // Of a root.
  bool has_constant;  // Of a root: one factor is a literal or an argument of the launch.
} value;

typedef struct {
  const hd_ptx_item *function;
  value *values;            // By statement.
  hd_table products;        // By register: the statement that defines it.
  hd_table constants;       // The registers that hold a literal or an argument.
  hd_contraction *choices;  // By statement.
  hd_arena *arena;
} chooser;

static const hd_ptx_statement *statement(const chooser *c, uint32_t i) {
  return &c->function->body.items[i];
}

// The operand's text if it is one token, and otherwise "".
static const char *plain_operand(const hd_ptx_statement *s, uint32_t operand) {
  hd_ptx_tokens tokens = hd_ptx_operand(s, operand);
  return tokens.count == 1 ? tokens.items[0].text : "";
}

static uint32_t product_at(const chooser *c, const hd_ptx_statement *s, uint32_t operand) {
  return hd_table_get_name(&c->products, plain_operand(s, operand));
}

static value *root_of(const chooser *c, uint32_t product) {
  return &c->values[c->values[product].root];
}

// Its last modifier.
static const char *type_of(const hd_ptx_statement *s) {
  return hd_ptx_text(s->tokens, s->operands - 1);
}

static bool flushes(const hd_ptx_statement *s) { return hd_ptx_has_modifier(s, ".ftz"); }

// ---- Products

// Pairs of f32 have no `neg`, which a contracted `sub` would need.
static bool is_factor_pair(const hd_ptx_statement *s) {
  if (hd_ptx_is(s, "div")) return hd_ptx_has_modifier(s, ".approx") && flushes(s);
  return hd_ptx_is(s, "mul") && hd_ptx_rounds_freely(s) && !hd_ptx_has_modifier(s, ".sat") &&
         !hd_equal(type_of(s), ".f32x2");
}

static bool passes_on(const hd_ptx_statement *s, const hd_ptx_statement *root) {
  return hd_ptx_is(s, "mov") || (hd_ptx_is(s, "neg") && hd_equal(type_of(s), type_of(root)) &&
                                 (!flushes(s) || flushes(root)));
}

static bool is_constant(const chooser *c, const hd_ptx_statement *s, uint32_t operand) {
  const char *text = plain_operand(s, operand);
  return hd_is_digit(*text) || hd_table_get_name(&c->constants, text) != HD_NONE;
}

static void note_constant(chooser *c, const hd_ptx_statement *s) {
  bool is_argument = c->function->kind == HD_PTX_ENTRY && hd_ptx_has_modifier(s, ".param");
  if (!(hd_ptx_is(s, "ld") && is_argument) && !(hd_ptx_is(s, "mov") && is_constant(c, s, 1)))
    return;
  hd_ptx_tokens targets = hd_ptx_operand(s, 0);
  for (uint32_t i = 0; i < targets.count; i++)
    *hd_table_name_slot(&c->constants, targets.items[i].text, c->arena) = 0;
}

// A register's first definition counts. A second one will rule the product out, as any other use.
static void note_product(chooser *c, uint32_t i) {
  const hd_ptx_statement *s = statement(c, i);
  uint32_t source = product_at(c, s, 1);
  if (s->opcode || !*plain_operand(s, 0) || product_at(c, s, 0) != HD_NONE) return;
  if (is_factor_pair(s)) {
    c->values[i].root = i;
    c->values[i].has_constant = is_constant(c, s, 1) || is_constant(c, s, 2);
  } else if (source != HD_NONE && passes_on(s, statement(c, c->values[source].root))) {
    c->values[i].root = c->values[source].root;
    c->choices[i] = (hd_contraction){.product = source, .operand = 1};
  } else {
    return;
  }
  c->choices[i].is_product = true;
  *hd_table_name_slot(&c->products, plain_operand(s, 0), c->arena) = i;
}

// Exact quotients and roots have a branch to their slow path.
static bool ends_block(const hd_ptx_statement *s) {
  if (hd_ptx_is(s, "div") || hd_ptx_is(s, "rem") || hd_ptx_is(s, "rcp") || hd_ptx_is(s, "sqrt"))
    return hd_ptx_has_modifier(s, ".r") || hd_ends_with(type_of(s), "64");
  return s->kind == HD_PTX_LABEL || hd_ptx_is(s, "bra") || hd_ptx_is(s, "call");
}

static void find_products(chooser *c) {
  for (uint32_t i = 0, block = 0; i < c->function->body.count; i++) {
    const hd_ptx_statement *s = statement(c, i);
    c->values[i].block = block += ends_block(s);
    c->choices[i].product = HD_NONE;
    if (s->kind != HD_PTX_INSTRUCTION) continue;
    note_constant(c, s);
    note_product(c, i);
  }
}

// ---- Their uses

static bool is_sum(const hd_ptx_statement *s) {
  return hd_ptx_rounds_freely(s) && !hd_ptx_is(s, "mul");
}

static bool can_take(const chooser *c, uint32_t sum, uint32_t operand, uint32_t product) {
  const hd_ptx_statement *s = statement(c, sum), *mul = statement(c, c->values[product].root);
  const value *root = root_of(c, product);
  uint32_t other = product_at(c, s, 3 - operand);
  // A sum of mixed precision has a second type.
  bool is_mixed = hd_ptx_has_modifier(s, ".f32") && !hd_equal(type_of(s), ".f32");
  return is_sum(s) && !is_mixed && hd_equal(type_of(s), type_of(mul)) &&
         flushes(s) == flushes(mul) && (other == HD_NONE || root_of(c, other) != root) &&
         (root->has_constant || root->block == c->values[sum].block);
}

static void rule_out(chooser *c, hd_ptx_tokens tokens) {
  for (uint32_t i = 0; i < tokens.count; i++) {
    uint32_t product = hd_table_get_name(&c->products, tokens.items[i].text);
    if (product != HD_NONE) root_of(c, product)->is_ruled_out = true;
  }
}

static void note_uses(chooser *c, uint32_t i) {
  const hd_ptx_statement *s = statement(c, i);
  if (c->choices[i].product != HD_NONE) return;
  for (uint32_t operand = c->choices[i].is_product; operand < 3; operand++) {
    uint32_t product = product_at(c, s, operand);
    if (operand && product != HD_NONE && can_take(c, i, operand, product))
      root_of(c, product)->sums++;
    else
      rule_out(c, hd_ptx_operand(s, operand));
  }
  hd_ptx_tokens fourth = hd_ptx_operand(s, 3);
  rule_out(c, (hd_ptx_tokens){fourth.items,
                              (uint32_t)(s->tokens.items + s->tokens.count - fourth.items)});
}

// ---- The choice

static bool is_contracted(const chooser *c, uint32_t product) {
  return product != HD_NONE && !root_of(c, product)->is_ruled_out;
}

// A sum of two products takes the one with fewer uses, or else the first.
static void break_tie(chooser *c, const hd_ptx_statement *sum) {
  uint32_t first = product_at(c, sum, 1), second = product_at(c, sum, 2);
  if (!is_contracted(c, first) || !is_contracted(c, second)) return;
  bool takes_second = root_of(c, second)->sums < root_of(c, first)->sums;
  root_of(c, takes_second ? first : second)->is_ruled_out = true;
}

static hd_contraction choice_for(const chooser *c, uint32_t i) {
  if (c->choices[i].is_product && is_contracted(c, i)) return c->choices[i];
  for (uint32_t operand = 1; operand < 3 && is_sum(statement(c, i)); operand++) {
    uint32_t product = product_at(c, statement(c, i), operand);
    if (is_contracted(c, product)) return (hd_contraction){.product = product, .operand = operand};
  }
  return (hd_contraction){.product = HD_NONE};
}

const hd_contraction *hd_choose_contractions(const hd_ptx_item *function, hd_arena *arena) {
  uint32_t count = function->body.count;
  chooser c = {.function = function,
               .values = HD_NEW_ARRAY(arena, value, count),
               .choices = HD_NEW_ARRAY(arena, hd_contraction, count),
               .arena = arena};
  find_products(&c);
  rule_out(&c, function->head);  // A call writes or reads the registers that are named there.
  for (uint32_t i = 0; i < count; i++)
    if (statement(&c, i)->kind == HD_PTX_INSTRUCTION) note_uses(&c, i);
  for (uint32_t i = 0; i < count; i++)
    if (is_sum(statement(&c, i))) break_tie(&c, statement(&c, i));
  for (uint32_t i = 0; i < count; i++) c.choices[i] = choice_for(&c, i);
  return c.choices;
}
