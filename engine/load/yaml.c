// Builds the tree from libyaml's events, since its own loader keeps neither the style of a scalar
// nor where a tag was.
#include "engine/load/yaml.h"

#include <string.h>

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/load/syntax_hints.h"
#include "engine/load/yaml_errors.h"

enum { MAX_ALIASED_VALUES = 2000000 };

typedef struct {
  yaml_parser_t parser;
  yaml_event_t event;
} libyaml_state;

typedef struct {
  libyaml_state *libyaml;
  const yaml_event_t *event;
  hd_bytes source;
  const char *cursor;  // Where `cursor_index` characters into the source is.
  size_t cursor_index;
  hd_table anchor_ids;
  hd_yamls anchored;
  hd_yaml_weight aliased;
  uint32_t depth, flow_depth;
  uint32_t flow_line;  // Where the outermost open { or [ is.
  hd_arena *arena;
  hd_error *err;
} loader;

static void release_libyaml(void *object) {
  libyaml_state *libyaml = object;
  yaml_event_delete(&libyaml->event);
  yaml_parser_delete(&libyaml->parser);
}

// Marks count characters. They mostly come in order, so the cursor moves little.
static const char *mark_spelling(loader *l, yaml_mark_t mark) {
  const char *end = l->source.data + l->source.size;
  for (; l->cursor_index > mark.index; l->cursor_index--)
    while (!hd_is_char_start(*--l->cursor)) continue;
  for (; l->cursor_index < mark.index && l->cursor < end; l->cursor_index++)
    while (!hd_is_char_start(*++l->cursor)) continue;
  return l->cursor;
}

static hd_status advance(loader *l) {
  yaml_event_delete(&l->libyaml->event);
  if (yaml_parser_parse(&l->libyaml->parser, &l->libyaml->event)) return HEDDLE_OK;
  return hd_yaml_explain(&l->libyaml->parser, l->source, l->flow_depth ? l->flow_line : 0, l->arena,
                         l->err);
}

static hd_status read_node(loader *l, const hd_yaml **out);

static hd_status read_text(loader *l, hd_yaml *node) {
  const char *value = (const char *)l->event->data.scalar.value;
  node->kind = HD_YAML_TEXT;
  node->text = hd_strdup(l->arena, value);
  node->weight.text_bytes = (uint32_t)l->event->data.scalar.length;
  node->spelling_end = mark_spelling(l, l->event->end_mark);
  if (strlen(value) != l->event->data.scalar.length)
    return HD_INVALID(l->err, node->pos, "text cannot hold a NUL character");
  switch (l->event->data.scalar.style) {
    case YAML_PLAIN_SCALAR_STYLE: node->style = HD_YAML_PLAIN; break;
    case YAML_LITERAL_SCALAR_STYLE: node->style = HD_YAML_LITERAL; break;
    case YAML_FOLDED_SCALAR_STYLE: node->style = HD_YAML_FOLDED; break;
    default: node->style = HD_YAML_QUOTED;
  }
  const char *tag = (const char *)l->event->data.scalar.tag;
  if (tag && hd_ends_with(tag, ":null")) node->style = HD_YAML_PLAIN;
  return l->flow_depth ? hd_hint_check_flow_text(node, l->arena, l->err) : HEDDLE_OK;
}

// Adds the pair unless the mapping has its key already. Returns the earlier key, or NULL. `keys` is
// an index of the mapping, which is filled only once that is long.
static const hd_yaml *add_pair(loader *l, hd_yaml *mapping, hd_table *keys, const hd_yaml *key,
                               const hd_yaml *value) {
  enum { LONGEST_SCAN = 16 };
  hd_yamls *known = &mapping->keys;
  if (known->count <= LONGEST_SCAN) {
    for (uint32_t i = 0; i < known->count; i++)
      if (hd_equal(known->items[i]->text, key->text)) return known->items[i];
  } else {
    for (uint32_t i = keys->count; i < known->count; i++)
      *hd_table_name_slot(keys, known->items[i]->text, l->arena) = i;
    uint32_t found = hd_table_get_name(keys, key->text);
    if (found != HD_NONE) return known->items[found];
  }
  HD_PUSH(l->arena, mapping->keys, key);
  HD_PUSH(l->arena, mapping->items, value);
  return NULL;
}

// The mapping's own keys win, and then those of the earlier in a list.
static hd_status merge(loader *l, hd_yaml *mapping, hd_table *keys, const hd_yaml *merged) {
  bool is_list = merged->kind == HD_YAML_LIST;
  for (uint32_t m = 0; m < (is_list ? merged->items.count : 1); m++) {
    const hd_yaml *other = is_list ? merged->items.items[m] : merged;
    if (other->kind != HD_YAML_MAPPING)
      return HD_INVALID(l->err, other->pos, "'<<' takes a mapping or a list of mappings");
    for (uint32_t i = 0; i < other->items.count; i++)
      add_pair(l, mapping, keys, other->keys.items[i], other->items.items[i]);
  }
  return HEDDLE_OK;
}

static void add_weight(hd_yaml_weight *total, hd_yaml_weight more) {
  *total = (hd_yaml_weight){total->values + more.values, total->text_bytes + more.text_bytes};
}

static hd_status read_child(loader *l, hd_yaml *parent, const hd_yaml **out) {
  HD_TRY(read_node(l, out));
  add_weight(&parent->weight, (*out)->weight);
  parent->height = HD_MAX(parent->height, (*out)->height + 1);
  return advance(l);
}

static hd_status read_list(loader *l, hd_yaml *list) {
  while (l->event->type != YAML_SEQUENCE_END_EVENT) {
    const hd_yaml *item;
    HD_TRY(read_child(l, list, &item));
    HD_PUSH(l->arena, list->items, item);
  }
  return HEDDLE_OK;
}

static hd_status read_mapping(loader *l, hd_yaml *mapping) {
  hd_table keys = {0};
  const hd_yaml *merged = NULL, *merge_key = NULL;
  while (l->event->type != YAML_MAPPING_END_EVENT) {
    const hd_yaml *key, *value;
    HD_TRY(read_child(l, mapping, &key));
    if (key->kind != HD_YAML_TEXT) return HD_INVALID(l->err, key->pos, "a key must be text");
    HD_TRY(hd_hint_check_key(key, l->flow_depth > 0, l->arena, l->err));
    HD_TRY(read_child(l, mapping, &value));
    const hd_yaml *earlier = NULL;
    if (hd_equal(key->text, "<<")) {
      earlier = merge_key;
      merge_key = key;
      merged = value;
    } else if (!hd_starts_with(key->text, "x-")) {
      earlier = add_pair(l, mapping, &keys, key, value);
    }
    if (earlier)
      return HD_INVALID(l->err, key->pos, "key '%s' is repeated; it is on line %u too", key->text,
                        earlier->pos.line);
  }
  return merged ? merge(l, mapping, &keys, merged) : HEDDLE_OK;
}

static hd_status too_deep(const loader *l, const hd_yaml *node) {
  return HD_INVALID(l->err, node->pos, "nested more than %d levels deep", HD_YAML_MAX_HEIGHT);
}

// The depth bounds the recursion here. The height also counts what aliases stand for.
static hd_status read_collection(loader *l, hd_yaml *node, hd_yaml_kind kind, bool is_flow) {
  node->kind = kind;
  if (++l->depth > HD_YAML_MAX_HEIGHT) return too_deep(l, node);
  if (is_flow && l->flow_depth++ == 0) l->flow_line = node->pos.line;
  HD_TRY(advance(l));
  HD_TRY(kind == HD_YAML_LIST ? read_list(l, node) : read_mapping(l, node));
  l->depth--;
  l->flow_depth -= is_flow;
  return node->height > HD_YAML_MAX_HEIGHT ? too_deep(l, node) : HEDDLE_OK;
}

static hd_status read_alias(loader *l, const hd_yaml **out) {
  const char *name = (const char *)l->event->data.alias.anchor;
  hd_pos pos = hd_mark_pos(l->event->start_mark);
  uint32_t id = hd_table_get_name(&l->anchor_ids, name);
  if (id >= l->anchored.count)
    return HD_INVALID(l->err, pos, "no anchor '&%s' ends before this", name);
  *out = l->anchored.items[id];
  add_weight(&l->aliased, (*out)->weight);
  if (l->aliased.values > MAX_ALIASED_VALUES)
    return HD_INVALID(l->err, pos, "aliases stand for more than %d values", MAX_ALIASED_VALUES);
  if (l->aliased.text_bytes <= HD_MAX_TEXT_BYTES) return HEDDLE_OK;
  return HD_INVALID(l->err, pos, "aliases stand for more than %d MiB of text", HD_MAX_TEXT_MIB);
}

static const char TAG_PREFIX[] = "tag:yaml.org,2002:";

// Libraries write these tags where they quote every value, and for a tuple. Any other tag may be
// the start of an expression.
static bool is_written_by_library(const yaml_event_t *event) {
  static const char *const TYPES[] = {"str", "int", "float",        "bool", "null",
                                      "seq", "map", "python/tuple", NULL};
  const char *tag = (const char *)event->data.scalar.tag;
  if (event->type == YAML_SCALAR_EVENT && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
    return false;
  return hd_starts_with(tag, TAG_PREFIX) &&
         hd_find_word(TYPES, tag + strlen(TAG_PREFIX)) != HD_NONE;
}

static hd_status refuse_tag(loader *l, const hd_yaml *node, const char *tag) {
  if (!hd_starts_with(tag, TAG_PREFIX) || !hd_starts_with(tag + strlen(TAG_PREFIX), "python/"))
    return hd_hint_tag(node, l->flow_depth > 0, l->arena, l->err);
  return HD_INVALID(
      l->err, node->pos,
      "this is a Python object; dump only plain dicts, lists, strings, ints and floats");
}

// Reads the node that starts with the current event, and leaves its last event current.
static hd_status read_node(loader *l, const hd_yaml **out) {
  const yaml_event_t *event = l->event;
  if (event->type == YAML_ALIAS_EVENT) return read_alias(l, out);
  hd_yaml *node = HD_NEW(l->arena, hd_yaml);
  *node = (hd_yaml){.pos = hd_mark_pos(event->start_mark),
                    .spelling = mark_spelling(l, event->start_mark),
                    .weight.values = 1};
  *out = node;
  // The three kinds of event start with the same two fields.
  if (event->data.scalar.tag && !is_written_by_library(event))
    return refuse_tag(l, node, (const char *)event->data.scalar.tag);
  const char *anchor = hd_strdup(l->arena, (const char *)event->data.scalar.anchor);
  if (event->type == YAML_SCALAR_EVENT)
    HD_TRY(read_text(l, node));
  else if (event->type == YAML_SEQUENCE_START_EVENT)
    HD_TRY(read_collection(l, node, HD_YAML_LIST,
                           event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE));
  else
    HD_TRY(read_collection(l, node, HD_YAML_MAPPING,
                           event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE));
  if ((node->anchor = anchor)) {
    *hd_table_name_slot(&l->anchor_ids, anchor, l->arena) = l->anchored.count;
    HD_PUSH(l->arena, l->anchored, node);
  }
  return HEDDLE_OK;
}

// A document with nothing in it, as after a closing `---`, loses nothing by being ignored.
static hd_status read_end(loader *l) {
  while (l->event->type != YAML_STREAM_END_EVENT) {
    hd_pos pos = hd_mark_pos(l->event->start_mark);
    HD_TRY(advance(l));
    if (l->event->type != YAML_SCALAR_EVENT || l->event->data.scalar.length)
      return HD_INVALID(l->err, pos, "a second YAML document starts here; a file holds one");
    HD_TRY(advance(l));
    HD_TRY(advance(l));
  }
  return HEDDLE_OK;
}

// The events are: the stream's start, the document's start, its root, and the document's end.
static hd_status read_document(loader *l, const hd_yaml **out) {
  HD_TRY(advance(l));
  HD_TRY(advance(l));
  if (l->event->type == YAML_STREAM_END_EVENT)
    return HD_INVALID(l->err, HD_FILE_START, "the file is empty");
  HD_TRY(advance(l));
  HD_TRY(read_node(l, out));
  HD_TRY(advance(l));
  HD_TRY(advance(l));
  return read_end(l);
}

hd_status hd_yaml_parse(hd_bytes source, hd_arena *arena, const hd_yaml **out, hd_error *err) {
  hd_arena *parsing = hd_arena_child(arena);
  libyaml_state *libyaml = HD_NEW(parsing, libyaml_state);
  if (!yaml_parser_initialize(&libyaml->parser)) hd_arena_exhausted(arena);
  hd_arena_defer(parsing, release_libyaml, libyaml);
  yaml_parser_set_input_string(&libyaml->parser, (const unsigned char *)source.data, source.size);
  yaml_parser_set_encoding(&libyaml->parser, YAML_UTF8_ENCODING);
  loader l = {.libyaml = libyaml,
              .event = &libyaml->event,
              .source = source,
              .cursor = source.data,
              .arena = arena,
              .err = err};
  hd_status status = read_document(&l, out);
  hd_arena_clear(parsing);
  return status;
}

hd_yaml hd_yaml_of_text(const char *text) { return (hd_yaml){.text = text}; }
