// Turns calls into the tree of a graph file. It checks only what a file cannot get wrong, or what
// libyaml would refuse. All else is the reader's to find.
#include "engine/load/recipe.h"

#include <string.h>

#include "engine/load/fields.h"
#include "engine/load/graph_reader.h"
#include "engine/load/tree.h"

typedef struct {
  hd_tree_cursor mapping;
  const char *body;  // The key of its nodes, or NULL where it is no block.
} item;

typedef struct {
  hd_tree tree;
  const hd_listing *listing;
  item *items;  // By call.
} assembler;

// Text that the call implies rather than spells.
static hd_yaml implied(const char *text, hd_pos pos) { return (hd_yaml){.text = text, .pos = pos}; }

static bool is_utf8(const char *text) {
  static const uint32_t LEAST[] = {0, 0x80, 0x800, 0x10000};
  for (const unsigned char *c = (const unsigned char *)text; *c;) {
    uint32_t code = *c++, more = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
    if (code < 0x80) continue;
    if (!more || code >= 0xf8) return false;
    code &= 0x3fU >> more;
    for (uint32_t i = 0; i < more; i++, c++) {
      if (hd_is_char_start((char)*c)) return false;
      code = code << 6 | (*c & 0x3fU);
    }
    if (code < LEAST[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

static hd_status check_words(const hd_listed_call *call, hd_error *err) {
  for (const hd_yaml *word = call->words; word < call->words + call->verb->word_count; word++) {
    if (!word->text)
      return HD_INVALID(err, word->pos, "%s: an argument is NULL", call->verb->function);
    if (!is_utf8(word->text)) return HD_INVALID(err, word->pos, "this is not UTF-8 text");
  }
  return HEDDLE_OK;
}

static hd_status follow(assembler *a, hd_tree_cursor *at, const char *key, hd_pos pos) {
  hd_yaml spelled = implied(key, pos);
  return hd_tree_follow(&a->tree, at, &spelled);
}

static hd_status set(assembler *a, hd_tree_cursor at, const hd_yaml *key, const hd_yaml *value) {
  HD_TRY(hd_tree_follow(&a->tree, &at, key));
  return hd_tree_put(&a->tree, at, key, value);
}

static hd_status extend(assembler *a, hd_tree_cursor at, const hd_yaml *key,
                        const hd_yaml *values) {
  HD_TRY(hd_tree_follow(&a->tree, &at, key));
  return hd_tree_extend(&a->tree, at, values);
}

static hd_status fill(assembler *a, const hd_listed_call *call, hd_tree_cursor mapping) {
  mapping.node->kind = HD_YAML_MAPPING;
  for (uint32_t i = 0; i < call->verb->word_count; i++) {
    hd_yaml key = implied(call->verb->keys[i], call->pos);
    if (!key.text) continue;
    if (!hd_ends_with(key.text, "[]")) {
      HD_TRY(set(a, mapping, &key, &call->words[i]));
    } else if (*call->words[i].text) {
      key.text = hd_strndup(a->tree.arena, key.text, strlen(key.text) - 2);
      HD_TRY(extend(a, mapping, &key, &call->words[i]));
    }
  }
  return HEDDLE_OK;
}

static hd_status open_block(assembler *a, item *block, const char *body, hd_pos pos) {
  hd_yaml key = implied(body, pos), empty = {.kind = HD_YAML_LIST, .pos = pos};
  block->body = body;
  return set(a, block->mapping, &key, &empty);
}

static hd_status declare(assembler *a, const hd_listed_call *call, item *made) {
  const char *section = call->verb->section ? call->verb->section : hd_role_section(call->subject);
  if (!section) return HD_INVALID(a->tree.err, call->pos, "%u is no heddle_role", call->subject);
  hd_tree_cursor at = a->items[0].mapping;
  const hd_yaml *name = &call->words[0], empty = {.kind = HD_YAML_MAPPING, .pos = name->pos};
  HD_TRY(follow(a, &at, section, call->pos));
  HD_TRY(hd_tree_enter(&a->tree, &at, name));
  if (call->verb->effect == HD_ADDS_PARAM) return hd_tree_put(&a->tree, at, name, &call->words[1]);
  HD_TRY(hd_tree_put(&a->tree, at, name, &empty));
  made->mapping = at;
  HD_TRY(fill(a, call, at));
  return hd_equal(section, "graphs") ? open_block(a, made, "nodes", call->pos) : HEDDLE_OK;
}

static hd_status add_node(assembler *a, const hd_listed_call *call, const item *block, item *made) {
  if (!block->body)
    return HD_INVALID(a->tree.err, call->pos,
                      "a node goes in HEDDLE_TOP or a block, not in the %s from line %u",
                      a->listing->calls[call->subject].verb->noun, block->mapping.node->pos.line);
  made->mapping = block->mapping;
  HD_TRY(follow(a, &made->mapping, hd_format(a->tree.arena, "%s[]", block->body), call->pos));
  HD_TRY(fill(a, call, made->mapping));
  return call->verb->effect == HD_ADDS_BLOCK ? open_block(a, made, "nodes", call->pos) : HEDDLE_OK;
}

static hd_status add_else(assembler *a, const hd_listed_call *call, const item *node, item *made) {
  if (!hd_field(node->mapping.node, "if"))
    return HD_INVALID(a->tree.err, call->pos, "only a node from heddle_build_if has an 'else'");
  made->mapping = node->mapping;
  return open_block(a, made, "else", call->pos);
}

static hd_status apply(assembler *a, uint32_t index) {
  const hd_listed_call *call = &a->listing->calls[index];
  hd_effect effect = call->verb->effect;
  item *made = &a->items[index];
  HD_TRY(check_words(call, a->tree.err));
  if (effect == HD_ADDS_PARAM || effect == HD_ADDS_DECLARATION) return declare(a, call, made);
  if (call->subject >= index || !a->items[call->subject].mapping.node)
    return HD_INVALID(a->tree.err, call->pos, "%u is no item of this builder", call->subject);
  const item *subject = &a->items[call->subject];
  switch (effect) {
    case HD_ADDS_VALUE: return set(a, subject->mapping, &call->words[0], &call->words[1]);
    case HD_ADDS_VALUES: return extend(a, subject->mapping, &call->words[0], &call->words[1]);
    case HD_ADDS_ELSE: return add_else(a, call, subject, made);
    default: return add_node(a, call, subject, made);
  }
}

static hd_status assemble(assembler *a, hd_yaml *top) {
  hd_yaml key = implied("heddle", top->pos), version = implied("1", top->pos);
  a->items[0].mapping = (hd_tree_cursor){top, 0};
  HD_TRY(set(a, a->items[0].mapping, &key, &version));
  HD_TRY(open_block(a, &a->items[0], "nodes", top->pos));
  for (uint32_t i = 1; i < a->listing->call_count; i++) HD_TRY(apply(a, i));
  return HEDDLE_OK;
}

hd_status hd_load_listing(hd_listing *listing, hd_arena *arena, hd_graph **out, hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  assembler a = {.tree = {.arena = scratch, .err = err},
                 .listing = listing,
                 .items = HD_NEW_ARRAY(scratch, item, listing->call_count)};
  hd_yaml top = {.kind = HD_YAML_MAPPING, .pos = listing->calls[0].pos};
  HD_TRY(assemble(&a, &top));
  hd_source own = hd_copy_source(&listing->source, arena);
  listing->source.included = own.included;
  hd_status status = hd_read_graph(&top, own, arena, scratch, out, err);
  hd_arena_clear(scratch);
  return status;
}
