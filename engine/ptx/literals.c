// Types, numbers, and the initial values of a module's variables.
#include <stdlib.h>
#include <string.h>

#include "engine/ptx/decoder.h"
#include "engine/ptx/floats.h"

hd_ptx_type hd_ptx_find_type(const char *modifier) {
  static const char *const KINDS[] = {[HD_PTX_BITS] = ".b",
                                      [HD_PTX_UNSIGNED] = ".u",
                                      [HD_PTX_SIGNED] = ".s",
                                      [HD_PTX_FLOAT] = ".f",
                                      [HD_PTX_BFLOAT] = ".bf"};
  static const char *const SIZES[] = {"8", "16", "32", "64", "16x2", NULL};
  if (hd_equal(modifier, ".pred")) return (hd_ptx_type){HD_PTX_PREDICATE, 1, false};
  for (uint32_t kind = 0; kind < HD_COUNT(KINDS); kind++) {
    uint32_t size = hd_starts_with(modifier, KINDS[kind])
                        ? hd_find_word(SIZES, modifier + strlen(KINDS[kind]))
                        : HD_NONE;
    hd_ptx_type type = {(uint8_t)kind, (uint8_t)(size < 4 ? 8 << size : 16), size == 4};
    if (size != HD_NONE && (kind != HD_PTX_FLOAT || type.bits > 8) &&
        (kind != HD_PTX_BFLOAT || type.bits == 16))
      return type;
  }
  return (hd_ptx_type){0};
}

// ---- Numbers

static bool read_integer(const char *text, uint64_t *out) {
  char *end;
  bool is_binary = text[0] == '0' && (text[1] | ' ') == 'b';
  *out = hd_equal(text, "WARP_SZ") ? 32
                                   : strtoull(text + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
  return hd_equal(text, "WARP_SZ") || (hd_is_digit(*text) && !end[*end == 'U']);
}

// 0f3F800000, 0d3FF0000000000000 or 1e-3, which is three tokens.
static bool read_float(const hd_ptx *ptx, hd_ptx_tokens tokens, hd_ptx_type type, uint64_t *out) {
  bool is_negated = hd_equal(hd_ptx_text(tokens, 0), "-");
  const char *text = hd_ptx_text(tokens, is_negated), *end;
  uint64_t integer;
  if (!hd_is_digit(*text) || (read_integer(text, &integer) && !hd_ptx_is_real(type))) return false;
  char letter = (char)(text[0] == '0' ? text[1] | ' ' : 0);
  hd_ptx_type given = letter == 'f' ? HD_F32 : HD_F64;
  if (letter == 'f' || letter == 'd') {
    *out = strtoull(text + 2, NULL, 16);
    end = ptx->text + tokens.items[is_negated].offset + strlen(text);
  } else {
    *out =
        hd_float_bits(HD_F64, hd_parse_double(ptx->text + tokens.items[is_negated].offset, &end));
  }
  *out ^= (uint64_t)is_negated << (given.bits - 1);
  if (type.bits != given.bits)
    *out = hd_round_double(type.bits == 64   ? HD_F64
                           : type.bits == 32 ? HD_F32
                                             : HD_F16,
                           hd_float_value(given, *out), HD_NEAREST);
  const hd_ptx_token *last = &tokens.items[tokens.count - 1];
  return end == ptx->text + last->offset + strlen(last->text);
}

bool hd_ptx_read_sum(const hd_ptx *ptx, hd_ptx_tokens tokens, hd_ptx_type type, const char **name,
                     uint64_t *number) {
  *name = NULL;
  if (read_float(ptx, tokens, type, number)) return true;
  *number = 0;
  bool is_negated = false, wants_term = true;
  for (uint32_t i = 0; i < tokens.count; i++) {
    const char *text = tokens.items[i].text;
    uint64_t term = 0;
    if (*text == '+' || *text == '-') {
      is_negated ^= *text == '-';
      wants_term = true;
      continue;
    }
    bool is_name = !read_integer(text, &term);
    if (!wants_term || (is_name && (*name || is_negated || !hd_ptx_is_name(text)))) return false;
    if (is_name) *name = text;
    if (!is_name) *number += is_negated ? -term : term;
    is_negated = wants_term = false;
  }
  return !wants_term;
}

// ---- Variables

static uint32_t find_sign(hd_ptx_tokens tokens, uint32_t first, const char *signs) {
  while (first < tokens.count && !strchr(signs, *tokens.items[first].text)) first++;
  return first;
}

static hd_ptx_type type_of(hd_ptx_tokens specifiers) {
  hd_ptx_type type = {0};
  for (uint32_t i = 0; i < specifiers.count && !type.bits; i++)
    type = hd_ptx_find_type(specifiers.items[i].text);
  return type;
}

static hd_ptx_global describe(hd_ptx_tokens specifiers, hd_ptx_tokens declarator) {
  hd_ptx_variable element = hd_ptx_declared(specifiers), array = hd_ptx_declared(declarator);
  hd_ptx_global global = {.name = array.name,
                          .bytes = element.bytes * array.bytes,
                          .alignment = element.alignment,
                          .is_extern = hd_ptx_has(specifiers, ".extern"),
                          .specifiers = specifiers,
                          .declarator = declarator};
  global.space = !element.type_letter                ? HD_GENERIC
                 : hd_ptx_has(specifiers, ".const")  ? HD_CONST
                 : hd_ptx_has(specifiers, ".shared") ? HD_SHARED
                                                     : HD_GLOBAL;
  // `name[] = {1, 2}` has as many elements as values.
  for (uint32_t i = find_sign(declarator, 0, "="); !array.bytes && i < declarator.count;
       i = find_sign(declarator, i + 1, ","))
    global.bytes += element.bytes;
  return global;
}

hd_ptx_module hd_ptx_list_globals(const hd_ptx *ptx, uint32_t first_region, hd_arena *arena) {
  hd_ptx_module module = {.ptx = ptx, .first_region = first_region};
  for (const hd_ptx_item *item = ptx->items.items; item < ptx->items.items + ptx->items.count;
       item++) {
    hd_ptx_tokens specifiers = hd_ptx_specifiers(item->head);
    for (uint32_t first = specifiers.count;
         item->kind == HD_PTX_VARIABLE && first < item->head.count;) {
      hd_ptx_global global = describe(specifiers, hd_ptx_declarator(item->head, first));
      *hd_table_name_slot(&module.ids, global.name, arena) = module.globals.count;
      HD_PUSH(arena, module.globals, global);
      first += global.declarator.count + 1;
    }
  }
  return module;
}

// A number, `name+4` or `generic(name)+4`; or one byte of such a value, as in `0xFF00(name)`.
static bool read_element(const hd_ptx_module *module, hd_ptx_tokens tokens, hd_ptx_type type,
                         uint64_t *out) {
  enum { MOST_TOKENS = 16 };
  hd_ptx_token plain[MOST_TOKENS];
  uint64_t mask = 0;
  uint32_t count = 0;
  bool is_masked = *hd_ptx_text(tokens, 1) == '(' && read_integer(tokens.items[0].text, &mask);
  for (uint32_t i = is_masked; i < tokens.count; i++) {
    if (count == MOST_TOKENS) return false;
    if (!strchr("()", *tokens.items[i].text) && !hd_equal(tokens.items[i].text, "generic"))
      plain[count++] = tokens.items[i];
  }
  const char *name;
  if (!hd_ptx_read_sum(module->ptx, (hd_ptx_tokens){plain, count}, type, &name, out)) return false;
  uint32_t id = name ? hd_table_get_name(&module->ids, name) : HD_NONE;
  const hd_ptx_item *item = name ? hd_ptx_find(module->ptx, name) : NULL;
  if (id != HD_NONE)
    *out += hd_region_address((uint64_t)module->first_region + id);
  else if (item)
    *out += hd_region_address(HD_REGION_CODE) + (uint64_t)(item - module->ptx->items.items);
  else if (name)
    return false;
  if (is_masked && mask) *out = (*out & mask) >> __builtin_ctzll(mask);
  return true;
}

// As for the assembler, braces mean nothing: a short row is not filled up.
bool hd_ptx_initialize(const hd_ptx_module *module, const hd_ptx_global *global, char *bytes) {
  hd_ptx_tokens tokens = global->declarator;
  hd_ptx_type type = type_of(global->specifiers);
  uint64_t at = 0, size = hd_ptx_type_bits(type) / 8, value;
  for (uint32_t i = find_sign(tokens, 0, "=") + 1, end; i < tokens.count; i = HD_MAX(end, i + 1)) {
    if ((end = find_sign(tokens, i, "{},")) == i) continue;
    if (!size || at > global->bytes || size > global->bytes - at ||
        !read_element(module, hd_ptx_slice(tokens, i, end), type, &value))
      return false;
    memcpy(bytes + at, &value, size);
    at += size;
  }
  return true;
}
