#include "engine/load/tree.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"

static bool is_blank(const hd_yaml *node) { return node->kind == HD_YAML_TEXT && !node->text; }

// The part of a word from `start` to `end`. `from` is the word, or a part of it before this one.
static hd_yaml slice(const hd_tree *tree, const hd_yaml *word, const hd_yaml *from,
                     const char *start, const char *end) {
  hd_yaml part = *from;
  part.text = hd_strndup(tree->arena, start, (size_t)(end - start));
  if (!word->spelling) return part;
  part.spelling = word->spelling + (start - word->text);
  part.pos = hd_pos_after(from->pos, from->spelling, part.spelling);
  part.spelling_end = part.spelling + (end - start);
  return part;
}

static hd_status descend(hd_tree *tree, hd_tree_cursor *at, uint32_t index, hd_pos pos) {
  hd_yamls *items = &at->node->items;
  if (index == items->count) {
    hd_yaml *blank = HD_NEW(tree->arena, hd_yaml);
    blank->pos = pos;
    HD_PUSH(tree->arena, *items, blank);
  }
  *at = (hd_tree_cursor){(hd_yaml *)items->items[index], at->depth + 1};
  if (at->depth <= HD_YAML_MAX_HEIGHT) return HEDDLE_OK;
  return HD_INVALID(tree->err, pos, "nested more than %d levels deep", HD_YAML_MAX_HEIGHT);
}

hd_status hd_tree_enter(hd_tree *tree, hd_tree_cursor *at, const hd_yaml *name) {
  hd_yaml *mapping = at->node;
  if (is_blank(mapping)) mapping->kind = HD_YAML_MAPPING;
  if (mapping->kind != HD_YAML_MAPPING)
    return HD_INVALID(tree->err, name->pos, "'%s' cannot be a key of the %s from line %u",
                      name->text, mapping->kind == HD_YAML_LIST ? "list" : "single value",
                      mapping->pos.line);
  const char *place = hd_format(tree->arena, "%p %s", (void *)mapping, name->text);
  uint32_t *index = hd_table_name_slot(&tree->places, place, tree->arena);
  if (*index == HD_NONE) {
    *index = mapping->keys.count;
    HD_PUSH(tree->arena, mapping->keys, HD_COPY_ARRAY(tree->arena, hd_yaml, name, 1));
  }
  return descend(tree, at, *index, name->pos);
}

static hd_status make_list(hd_tree *tree, hd_yaml *node, hd_pos pos) {
  if (node->kind == HD_YAML_LIST) return HEDDLE_OK;
  if (node->kind == HD_YAML_MAPPING)
    return HD_INVALID(tree->err, pos, "line %u made this a mapping, so it is no list",
                      node->pos.line);
  const hd_yaml *single = is_blank(node) ? NULL : HD_COPY_ARRAY(tree->arena, hd_yaml, node, 1);
  *node = (hd_yaml){.kind = HD_YAML_LIST, .pos = node->pos};
  if (single) HD_PUSH(tree->arena, node->items, single);
  return HEDDLE_OK;
}

static hd_status enter_element(hd_tree *tree, hd_tree_cursor *at, const hd_yaml *digits) {
  HD_TRY(make_list(tree, at->node, digits->pos));
  uint32_t count = at->node->items.count;
  unsigned long long index = *digits->text ? strtoull(digits->text, NULL, 10) : count;
  if (index <= count) return descend(tree, at, (uint32_t)index, digits->pos);
  return HD_INVALID(tree->err, digits->pos, "element %u must be given before element %s", count,
                    digits->text);
}

static hd_status bad_key(const hd_tree *tree, const hd_yaml *key) {
  return HD_INVALID(tree->err, key->pos,
                    "'%s' is no key; write one such as init, args.src, grid[1] or after[]",
                    key->text);
}

hd_status hd_tree_follow(hd_tree *tree, hd_tree_cursor *at, const hd_yaml *key) {
  for (const char *c = key->text;; c++) {
    hd_yaml part = slice(tree, key, key, c, c + strcspn(c, ".[]"));
    if (!*part.text) return bad_key(tree, key);
    HD_TRY(hd_tree_enter(tree, at, &part));
    for (c += strlen(part.text); *c == '['; c += strlen(part.text) + 2) {
      part = slice(tree, key, &part, c + 1, c + 1 + strspn(c + 1, "0123456789"));
      if (c[strlen(part.text) + 1] != ']') return bad_key(tree, key);
      HD_TRY(enter_element(tree, at, &part));
    }
    if (*c != '.') return *c ? bad_key(tree, key) : HEDDLE_OK;
  }
}

hd_status hd_tree_put(hd_tree *tree, hd_tree_cursor at, const hd_yaml *key, const hd_yaml *value) {
  if (!is_blank(at.node))
    return HD_INVALID(tree->err, key->pos, "'%s' is repeated; it is on line %u too", key->text,
                      at.node->pos.line);
  *at.node = *value;
  return HEDDLE_OK;
}

static const char *skip_spaces(const char *c) {
  while (hd_is_space(*c)) c++;
  return c;
}

static const char *next_comma(const char *c) {
  for (int depth = 0; *c && (*c != ',' || depth > 0); c++)
    depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
  return c;
}

hd_status hd_tree_extend(hd_tree *tree, hd_tree_cursor at, const hd_yaml *values) {
  HD_TRY(make_list(tree, at.node, values->pos));
  if (!*skip_spaces(values->text)) return HEDDLE_OK;
  hd_yaml value = *values;
  for (const char *c = values->text;; c++) {
    const char *start = skip_spaces(c), *end = c = next_comma(start);
    while (end > start && hd_is_space(end[-1])) end--;
    value = slice(tree, values, &value, start, end);
    if (start == end) return HD_INVALID(tree->err, value.pos, "a value is missing from the list");
    HD_PUSH(tree->arena, at.node->items, HD_COPY_ARRAY(tree->arena, hd_yaml, &value, 1));
    if (!*c) return HEDDLE_OK;
  }
}
