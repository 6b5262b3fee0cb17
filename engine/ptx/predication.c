// O(statements + blocks^3), and both are few.
#include "engine/ptx/predication.h"

#include <stdlib.h>
#include <string.h>

#include "engine/ptx/analyses.h"

enum { MOST_STATEMENTS = 512, MOST_BLOCKS = 48 };

typedef struct {
  const hd_ptx_statement *body;
  HD_VEC(hd_ptx_block) blocks;  // As they are written.
  uint8_t visits[MOST_BLOCKS];  // 1 while its successors are visited, and then 2.
  hd_ids post_order;
  hd_arena *arena;
} converter;

static bool is_jump(const hd_ptx_statement *s) {
  return hd_ptx_is(s, "bra") || hd_ptx_is(s, "ret") || hd_ptx_is(s, "exit");
}

static bool is_memory(const hd_ptx_statement *s) {
  return (hd_ptx_is(s, "ld") || hd_ptx_is(s, "st")) && !hd_ptx_has_modifier(s, ".param");
}

bool hd_ptx_is_site(const hd_ptx_statement *s) {
  return is_memory(s) && !hd_ptx_has_modifier(s, ".const") && !hd_ptx_has_modifier(s, ".shared");
}

bool hd_ptx_is_plain_barrier(const hd_ptx_statement *s) {
  return (hd_ptx_is(s, "bar") || hd_ptx_is(s, "barrier")) && !s->opcode &&
         hd_ptx_has_modifier(s, ".sync") && !hd_ptx_has_modifier(s, ".warp") &&
         s->tokens.count == s->operands + 1 && hd_equal(hd_ptx_text(s->tokens, s->operands), "0");
}

// Interleaved copies would share the carry flag.
static bool is_plain(const hd_ptx_statement *s) {
  static const char *const CARRIERS[] = {"addc", "subc", "madc", NULL};
  static const char *const UNUSUAL[] = {".cc",      ".volatile", ".relaxed",       ".acquire",
                                        ".release", ".mmio",     ".L2::cache_hint"};
  for (size_t i = 0; i < HD_COUNT(UNUSUAL); i++)
    if (hd_ptx_has_modifier(s, UNUSUAL[i])) return false;
  return hd_find_word(CARRIERS, hd_ptx_opcode(s)) == HD_NONE &&
         (hd_ptx_is_private(s) || is_memory(s) || is_jump(s) || hd_ptx_is_plain_barrier(s));
}

// Outside inner braces, a copy can tell a register by its `%`.
static bool may_declare(const hd_ptx_statement *s, uint32_t depth) {
  if (hd_equal(s->tokens.items[0].text, ".shared")) return !depth && !hd_ptx_has(s->tokens, ",");
  for (uint32_t i = 0; !depth && i < s->tokens.count; i++)
    if (hd_ptx_is_name(s->tokens.items[i].text) && *s->tokens.items[i].text != '%') return false;
  return hd_equal(s->tokens.items[0].text, ".reg");
}

// `%r<4>` declares `%r0` to `%r3`.
static bool declares(const hd_ptx_statement *s, uint32_t i, const char *name) {
  const char *own = s->tokens.items[i].text;
  if (!hd_equal(hd_ptx_text(s->tokens, i + 1), "<")) return hd_equal(own, name);
  if (!hd_starts_with(name, own)) return false;
  char *end;
  return strtoul(name + strlen(own), &end, 10) < strtoul(hd_ptx_text(s->tokens, i + 2), NULL, 0) &&
         !*end && end > name + strlen(own);
}

uint32_t hd_ptx_register_bits(const hd_ptx_item *entry, const char *name) {
  uint32_t depth = 0;
  for (const hd_ptx_statement *s = entry->body.items; s < entry->body.items + entry->body.count;
       s++) {
    depth += (s->kind == HD_PTX_OPEN) - (s->kind == HD_PTX_CLOSE);
    for (uint32_t i = 2; !depth && s->kind == HD_PTX_DECLARATION && i < s->tokens.count; i++) {
      if (!declares(s, i, name)) continue;
      const char *type = s->tokens.items[1].text;
      return hd_ends_with(type, "16")   ? 16
             : hd_ends_with(type, "32") ? 32
             : hd_ends_with(type, "64") ? 64
                                        : 0;
    }
  }
  return 0;
}

static bool has_plain_results(const hd_ptx_item *entry, const hd_ptx_statement *load) {
  hd_ptx_tokens results = hd_ptx_operand(load, 0);
  for (uint32_t i = 0; i < results.count; i++)
    if (*results.items[i].text == '%' && !hd_ptx_register_bits(entry, results.items[i].text))
      return false;
  return true;
}

static bool split_blocks(converter *c, uint32_t count) {
  uint32_t depth = 0;
  HD_PUSH(c->arena, c->blocks, (hd_ptx_block){0});
  for (uint32_t i = 0; i < count; i++) {
    const hd_ptx_statement *s = &c->body[i];
    bool is_label = s->kind == HD_PTX_LABEL;
    depth += (s->kind == HD_PTX_OPEN) - (s->kind == HD_PTX_CLOSE);
    if ((s->kind == HD_PTX_DECLARATION && !may_declare(s, depth)) ||
        (s->kind == HD_PTX_INSTRUCTION && !is_plain(s)) ||
        (depth && (is_label || (s->kind == HD_PTX_INSTRUCTION && !hd_ptx_is_private(s)))))
      return false;
    if (is_label && HD_LAST(c->blocks).first < i)
      HD_PUSH(c->arena, c->blocks, (hd_ptx_block){.first = i});
    HD_LAST(c->blocks).end = i + !is_jump(s);
    if (!is_jump(s)) continue;
    HD_LAST(c->blocks).jump = s;
    HD_PUSH(c->arena, c->blocks, (hd_ptx_block){.first = i + 1, .end = i + 1});
  }
  return c->blocks.count <= MOST_BLOCKS;
}

static uint32_t find_target(const converter *c, const hd_ptx_statement *jump) {
  for (uint32_t b = 0; hd_ptx_is(jump, "bra") && b < c->blocks.count; b++) {
    const hd_ptx_block *block = &c->blocks.items[b];
    if (block->first < block->end && c->body[block->first].kind == HD_PTX_LABEL &&
        hd_equal(c->body[block->first].tokens.items[0].text,
                 hd_ptx_text(jump->tokens, jump->operands)))
      return b;
  }
  return c->blocks.count;
}

// False if it finds a loop.
static bool visit(converter *c, uint32_t id) {
  if (id >= c->blocks.count || c->visits[id]) return id >= c->blocks.count || c->visits[id] == 2;
  hd_ptx_block *block = &c->blocks.items[id];
  block->target = block->jump ? find_target(c, block->jump) : HD_NONE;
  block->next = block->jump && !block->jump->opcode ? HD_NONE : id + 1;
  c->visits[id] = 1;
  if (!visit(c, block->target) || !visit(c, block->next)) return false;
  c->visits[id] = 2;
  HD_PUSH(c->arena, c->post_order, id);
  return true;
}

static void sort_blocks(const converter *c, hd_ptx_predicated *out) {
  uint32_t count = c->post_order.count, places[MOST_BLOCKS + 1];
  places[c->blocks.count] = count;
  for (uint32_t i = 0; i < count; i++) places[c->post_order.items[i]] = count - 1 - i;
  for (uint32_t i = count; i-- > 0;) {
    hd_ptx_block block = c->blocks.items[c->post_order.items[i]];
    if (block.target != HD_NONE) block.target = places[block.target];
    if (block.next != HD_NONE) block.next = places[block.next];
    HD_PUSH(c->arena, out->blocks, block);
  }
}

// Whether the way into the blocks after `first`, up to `last`, is through `first`, and the way out
// is through `last`.
static bool is_region(const hd_ptx_block *blocks, uint32_t first, uint32_t last) {
  for (uint32_t b = 0; b < last; b++) {
    const uint32_t ends[] = {blocks[b].target, blocks[b].next};
    for (size_t e = 0; e < HD_COUNT(ends); e++)
      if (ends[e] != HD_NONE && (b < first ? ends[e] > first && ends[e] <= last : ends[e] > last))
        return false;
  }
  return true;
}

// A register is undefined before its first definition, so that one may run for any thread.
static bool overwrites(const hd_ptx_statement *s, hd_table *defined, hd_arena *arena) {
  hd_ptx_tokens results = hd_ptx_operand(s, 0);
  bool does = false;
  for (uint32_t i = 0; i < results.count; i++) {
    if (!hd_ptx_is_name(results.items[i].text)) continue;
    uint32_t *seen = hd_table_name_slot(defined, results.items[i].text, arena);
    does |= *seen != HD_NONE;
    *seen = 0;
  }
  return does;
}

bool hd_ptx_predicate(const hd_ptx_item *entry, hd_arena *arena, hd_ptx_predicated *out) {
  converter c = {.body = entry->body.items, .arena = arena};
  hd_table defined = {0};
  if (entry->body.count > MOST_STATEMENTS || !split_blocks(&c, entry->body.count) || !visit(&c, 0))
    return false;
  *out = (hd_ptx_predicated){.overwrites = HD_NEW_ARRAY(arena, bool, entry->body.count)};
  sort_blocks(&c, out);
  for (uint32_t b = 0; b < out->blocks.count; b++) {
    hd_ptx_block *block = &out->blocks.items[b];
    while (block->leader < b && !is_region(out->blocks.items, block->leader, b)) block->leader++;
    for (uint32_t i = block->first; i < block->end; i++) {
      const hd_ptx_statement *s = &c.body[i];
      if (s->kind != HD_PTX_INSTRUCTION) continue;
      if (hd_ptx_is_plain_barrier(s) && block->leader) return false;
      if (is_memory(s) && hd_ptx_is(s, "ld") && !has_plain_results(entry, s)) return false;
      out->overwrites[i] = !hd_ptx_is(s, "st") && overwrites(s, &defined, arena);
      if (hd_ptx_is_site(s)) HD_PUSH(arena, out->sites, s->tokens.items[s->opcode].offset);
    }
  }
  return true;
}
