// It knows only enough of the grammar to find where items and statements start and end. What an
// instruction means is for its users to judge.
#include "engine/ptx/parser.h"

#include <stdlib.h>
#include <string.h>

// ---- Tokens

enum { MOST_FILES = 1 << 16 };

static bool is_word_char(char c) { return hd_is_name_char(c) || c == '$' || c == '%'; }

static const char *skip_blank(const char *at) {
  for (;;) {
    while (hd_is_space(*at)) at++;
    if (hd_starts_with(at, "//")) {
      at += strcspn(at, "\n");
    } else if (hd_starts_with(at, "/*")) {
      const char *close = strstr(at + 2, "*/");
      at = close ? close + 2 : at + strlen(at);
    } else {
      return at;
    }
  }
}

static const char *token_end(const char *at) {
  if (*at == '"') {
    for (at++; *at && *at != '"' && *at != '\n';) at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == '"');
  }
  bool is_number = hd_is_digit(*at), is_directive = *at == '.';
  if (!is_directive && !is_word_char(*at)) return at + 1;
  for (at++;; at++) {
    if (is_directive && hd_starts_with(at, "::"))
      at++;
    else if (!is_word_char(*at) && !(is_number && *at == '.'))
      return at;
  }
}

typedef struct {
  uint32_t file, line, column;
} location;

typedef struct {
  hd_ptx *ptx;
  bool has_location;
  location now;
  hd_table resolved_ids;  // By the location in an inlined function.
  HD_VEC(location) resolved;
  hd_arena *arena;
} locator;

static location read_location(const char *at) {
  char *end;
  uint32_t file = (uint32_t)strtoul(at, &end, 10) % MOST_FILES,
           line = (uint32_t)strtoul(end, &end, 10);
  return (location){file, line, (uint32_t)strtoul(end, NULL, 10)};
}

// Code that is inlined from another file, as an intrinsic is, takes the line of its call.
static void note_location(locator *l, const char *words) {
  static const char INLINED[] = "inlined_at";
  const char *inlined = strstr(words, INLINED);
  location own = l->now = read_location(words);
  l->has_location = true;
  if (inlined) {
    location call = read_location(inlined + strlen(INLINED));
    uint32_t id = hd_table_get(&l->resolved_ids, &call, sizeof call);
    if (id != HD_NONE) call = l->resolved.items[id];
    if (call.file != own.file) l->now = call;
  }
  *hd_table_slot(&l->resolved_ids, &own, sizeof own, l->arena) = l->resolved.count;
  HD_PUSH(l->arena, l->resolved, l->now);
}

static void note_file(locator *l, const char *words) {
  uint32_t number = read_location(words).file;
  const char *quote = strchr(words, '"');
  while (l->ptx->files.count <= number) HD_PUSH(l->arena, l->ptx->files, NULL);
  if (quote && token_end(quote) > quote + 1)
    l->ptx->files.items[number] =
        hd_strndup(l->arena, quote + 1, (size_t)(token_end(quote) - quote - 2));
}

// `.loc` and `.file` end with their lines, and only say where the source was.
static hd_ptx_tokens tokenize(hd_ptx *ptx, hd_arena *arena) {
  HD_VEC(hd_ptx_token) tokens = {0};
  locator l = {.ptx = ptx, .arena = arena};
  char *pool = HD_NEW_ARRAY(arena, char, 2 * strlen(ptx->text) + 1);
  uint32_t line = 1;
  for (const char *end = ptx->text, *at; *(at = skip_blank(end));) {
    bool follows_blank = at != end;
    for (; end < at; end++) line += *end == '\n';
    end = token_end(at);
    const char *text = memcpy(pool, at, (size_t)(end - at));
    pool += end - at + 1;
    if (hd_equal(text, ".loc") || hd_equal(text, ".file")) {
      size_t length = strcspn(end, "\n");
      (hd_equal(text, ".loc") ? note_location : note_file)(&l, memcpy(pool, end, length));
      memset(pool, 0, length);
      end += length;
      continue;
    }
    l.has_location &= !hd_equal(text, ".entry") && !hd_equal(text, ".func");
    location where = l.has_location ? l.now : (location){.line = line};
    HD_PUSH(arena, tokens,
            (hd_ptx_token){text, (uint32_t)(at - ptx->text), where.line, (uint16_t)where.file,
                           follows_blank});
  }
  return (hd_ptx_tokens){tokens.items, tokens.count};
}

bool hd_ptx_has(hd_ptx_tokens tokens, const char *text) {
  for (uint32_t i = 0; i < tokens.count; i++)
    if (hd_equal(tokens.items[i].text, text)) return true;
  return false;
}

bool hd_ptx_is_name(const char *text) { return is_word_char(*text) && !hd_is_digit(*text); }

// ---- Statements and items

typedef struct {
  hd_ptx_tokens tokens;
  uint32_t at;
  hd_ptx *ptx;
  hd_arena *arena;
} parser;

static const char *peek(const parser *p, uint32_t ahead) {
  return hd_ptx_text(p->tokens, p->at + ahead);
}

static bool is_at(const parser *p, const char *text) { return hd_equal(peek(p, 0), text); }

static hd_ptx_tokens since(const parser *p, uint32_t first) {
  return (hd_ptx_tokens){p->tokens.items + first, p->at - first};
}

static void find_opcode(hd_ptx_statement *s) {
  if (hd_equal(hd_ptx_text(s->tokens, 0), "@"))
    s->opcode = hd_equal(hd_ptx_text(s->tokens, 1), "!") ? 3 : 2;
  s->operands = s->opcode + 1;
  while (*hd_ptx_text(s->tokens, s->operands) == '.') s->operands++;
}

static hd_ptx_statement read_statement(parser *p) {
  uint32_t first = p->at;
  if (is_at(p, "{") || is_at(p, "}")) {
    hd_ptx_statement_kind kind = is_at(p, "{") ? HD_PTX_OPEN : HD_PTX_CLOSE;
    p->at++;
    return (hd_ptx_statement){.kind = kind, .tokens = since(p, first)};
  }
  if (hd_equal(peek(p, 1), ":")) {
    p->at += 2;
    return (hd_ptx_statement){.kind = HD_PTX_LABEL, .tokens = {p->tokens.items + first, 1}};
  }
  hd_ptx_statement s = {.kind = *peek(p, 0) == '.' ? HD_PTX_DECLARATION : HD_PTX_INSTRUCTION};
  while (*peek(p, 0) && !is_at(p, ";")) p->at++;
  s.tokens = since(p, first);
  p->at++;
  if (s.kind == HD_PTX_INSTRUCTION) find_opcode(&s);
  return s;
}

// From just after the opening brace.
static bool read_body(parser *p, hd_ptx_item *item) {
  for (uint32_t depth = 0; *peek(p, 0);) {
    hd_ptx_statement s = read_statement(p);
    if (s.kind == HD_PTX_CLOSE && !depth--) return true;
    depth += s.kind == HD_PTX_OPEN;
    if (s.tokens.count) HD_PUSH(p->arena, item->body, s);
  }
  return false;
}

static bool skip_section(parser *p) {
  while (*peek(p, 0) && !is_at(p, "}")) p->at++;
  return p->at++ < p->tokens.count;
}

static void add_item(parser *p, hd_ptx_item item) {
  if (!item.name) return;
  uint32_t *id = hd_table_name_slot(&p->ptx->ids, item.name, p->arena);
  if (*id == HD_NONE) {
    *id = p->ptx->items.count;
    HD_PUSH(p->arena, p->ptx->items, item);
  } else if (!p->ptx->items.items[*id].has_body) {
    p->ptx->items.items[*id] = item;
  }
}

static bool read_item(parser *p) {
  hd_ptx_item item = {.kind = HD_PTX_VARIABLE};
  uint32_t first = p->at;
  for (int depth = 0; !is_at(p, ";") && !(item.kind != HD_PTX_VARIABLE && is_at(p, "{")); p->at++) {
    if (!*peek(p, 0)) return false;
    if (is_at(p, ".entry")) item.kind = HD_PTX_ENTRY;
    if (is_at(p, ".func")) item.kind = HD_PTX_FUNCTION;
    // A pragma before a function's body has a semicolon of its own.
    if (item.kind != HD_PTX_VARIABLE && is_at(p, ".pragma") && *peek(p, 2) == ';') p->at += 2;
    depth += is_at(p, "(") - is_at(p, ")");
    if (!item.name && !depth && hd_ptx_is_name(peek(p, 0))) item.name = peek(p, 0);
  }
  item.head = since(p, first);
  item.has_body = is_at(p, "{");
  p->at++;
  if (item.has_body && !read_body(p, &item)) return false;
  add_item(p, item);
  return true;
}

static uint32_t version_of(const char *text) {
  char *dot;
  unsigned long major = strtoul(text, &dot, 10), minor = *dot ? strtoul(dot + 1, NULL, 10) : 0;
  return (uint32_t)(major % 100 * 100 + minor % 100);
}

static bool read_top_level(parser *p) {
  if (is_at(p, ".section")) return skip_section(p);
  if (is_at(p, ".target")) {
    uint32_t first = ++p->at;
    while (hd_equal(peek(p, 1), ",")) p->at += 2;
    if (p->at++ >= p->tokens.count) return false;
    p->ptx->target = since(p, first);
    return true;
  }
  if (!is_at(p, ".version") && !is_at(p, ".address_size")) return read_item(p);
  if (is_at(p, ".version")) p->ptx->version = version_of(peek(p, 1));
  if (is_at(p, ".address_size")) p->ptx->address_bits = (uint32_t)strtoul(peek(p, 1), NULL, 10);
  p->at += 2;
  return true;
}

const hd_ptx *hd_ptx_parse(const char *text, hd_arena *arena) {
  hd_ptx *ptx = HD_COPY_ARRAY(arena, hd_ptx, &(hd_ptx){.text = text}, 1);
  parser p = {tokenize(ptx, arena), 0, ptx, arena};
  if (!is_at(&p, ".version")) return NULL;
  while (*peek(&p, 0))
    if (!read_top_level(&p)) return NULL;
  return p.ptx;
}

const hd_ptx_item *hd_ptx_find(const hd_ptx *ptx, const char *name) {
  uint32_t id = hd_table_get_name(&ptx->ids, name);
  return id == HD_NONE ? NULL : &ptx->items.items[id];
}

// ---- Instructions

bool hd_ptx_is(const hd_ptx_statement *s, const char *opcode) {
  return s->kind == HD_PTX_INSTRUCTION && hd_equal(hd_ptx_opcode(s), opcode);
}

bool hd_ptx_has_modifier(const hd_ptx_statement *instruction, const char *start) {
  for (uint32_t i = instruction->opcode + 1; i < instruction->operands; i++)
    if (hd_starts_with(instruction->tokens.items[i].text, start)) return true;
  return false;
}

hd_ptx_tokens hd_ptx_operand(const hd_ptx_statement *instruction, uint32_t index) {
  const hd_ptx_tokens tokens = instruction->tokens;
  uint32_t first = HD_MIN(instruction->operands, tokens.count), at = first;
  for (int depth = 0; at < tokens.count; at++) {
    char sign = *tokens.items[at].text;
    depth += !!strchr("{[(", sign) - !!strchr("}])", sign);
    if (sign != ',' || depth) continue;
    if (!index) break;
    index--;
    first = at + 1;
  }
  if (index) first = at;
  return (hd_ptx_tokens){tokens.items + first, at - first};
}

bool hd_ptx_rounds_freely(const hd_ptx_statement *s) {
  if (!hd_ptx_is(s, "mul") && !hd_ptx_is(s, "add") && !hd_ptx_is(s, "sub")) return false;
  bool is_real = hd_ptx_has_modifier(s, ".f16") || hd_ptx_has_modifier(s, ".bf16") ||
                 hd_ptx_has_modifier(s, ".f32") || hd_ptx_has_modifier(s, ".f64");
  return is_real && !hd_ptx_has_modifier(s, ".r");
}

// ---- Declarations

// Held to 32 bits, so that the product of two cannot overflow.
static uint32_t number_at(hd_ptx_tokens tokens, uint32_t i) {
  unsigned long value = strtoul(hd_ptx_text(tokens, i), NULL, 0);
  return (uint32_t)HD_MIN(value, UINT32_MAX);
}

static uint64_t bounded_product(uint64_t a, uint32_t b) { return HD_MIN(a * b, UINT32_MAX); }

hd_ptx_variable hd_ptx_declared(hd_ptx_tokens declaration) {
  hd_ptx_variable v = {.name = "", .bytes = 1};
  uint32_t given_alignment = 0;
  for (uint32_t i = 0; i < declaration.count; i++) {
    const char *text = declaration.items[i].text;
    if (hd_equal(text, "=")) break;
    if (text[0] == '.' && text[1] && strchr("bsufv", text[1]) && hd_is_digit(text[2])) {
      uint32_t count = (uint32_t)strtoul(text + 2, NULL, 10) % 1024;
      v.bytes = bounded_product(v.bytes, text[1] == 'v' ? count : count / 8);
      v.alignment = (uint32_t)v.bytes;
      if (text[1] != 'v') v.type_letter = text[1];
    } else if (hd_equal(text, ".ptr")) {
      v.is_pointer = true;
    } else if (hd_equal(text, ".align") && !v.is_pointer) {  // Else it is of what is pointed to.
      given_alignment = number_at(declaration, i + 1);
    } else if (hd_equal(text, "[")) {
      v.is_array = true;
      v.bytes = bounded_product(v.bytes, number_at(declaration, i + 1));
    } else if (!*v.name && hd_ptx_is_name(text)) {
      v.name = text;
    }
  }
  v.alignment = HD_MAX(HD_MAX(v.alignment, given_alignment), 1);
  return v;
}

hd_ptx_variables hd_ptx_params(const hd_ptx_item *entry, hd_arena *arena) {
  hd_ptx_variables params = {0};
  for (uint32_t i = 0; i < entry->head.count; i++) {
    if (!hd_equal(entry->head.items[i].text, ".param")) continue;
    uint32_t first = i;
    while (i < entry->head.count && !strchr(",)", *entry->head.items[i].text)) i++;
    HD_PUSH(arena, params, hd_ptx_declared((hd_ptx_tokens){entry->head.items + first, i - first}));
  }
  return params;
}

void hd_ptx_sizes(const hd_ptx_item *entry, const char *directive, uint32_t out[3]) {
  uint32_t at = 0;
  while (at < entry->head.count && !hd_equal(entry->head.items[at].text, directive)) at++;
  out[0] = number_at(entry->head, at + 1);
  out[1] = out[2] = at < entry->head.count;
  for (uint32_t axis = 1; axis < 3 && *hd_ptx_text(entry->head, at + 2 * axis) == ','; axis++)
    out[axis] = number_at(entry->head, at + 2 * axis + 1);
}

uint32_t hd_ptx_tuning(const hd_ptx_item *entry, const char *directive) {
  uint32_t sizes[3];
  hd_ptx_sizes(entry, directive, sizes);
  return (uint32_t)bounded_product(bounded_product(sizes[0], sizes[1]), sizes[2]);
}

hd_ptx_tokens hd_ptx_declarator(hd_ptx_tokens head, uint32_t first) {
  uint32_t end = first;
  for (int64_t depth = 0; end < head.count && (depth || *head.items[end].text != ','); end++) {
    char sign = *head.items[end].text;
    depth += (sign == '{' || sign == '(') - (sign == '}' || sign == ')');
  }
  return (hd_ptx_tokens){head.items + first, end - first};
}

hd_ptx_tokens hd_ptx_specifiers(hd_ptx_tokens head) {
  hd_ptx_tokens type = {head.items, 0};
  while (type.count < head.count && !hd_ptx_is_name(head.items[type.count].text)) type.count++;
  return type;
}
