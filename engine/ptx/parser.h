// A PTX module as tokens, grouped into its variables, its functions and their statements.
#ifndef HD_PTX_PARSER_H
#define HD_PTX_PARSER_H

#include "engine/base/table.h"
#include "engine/base/text.h"

// A name, a number, a string, one sign, or a directive such as ".global" or ".L1::evict_last".
// So `ld.global.nc` is three tokens, and `%ctaid.x` two.
typedef struct {
  const char *text;
  uint32_t offset;  // In the module's text.
  // Where it comes from, as `.loc` says. File 0 is the PTX itself.
  uint32_t line;
  uint16_t file;
  bool follows_blank;
} hd_ptx_token;

typedef struct {
  const hd_ptx_token *items;
  uint32_t count;
} hd_ptx_tokens;

typedef enum {
  HD_PTX_OPEN,
  HD_PTX_CLOSE,
  HD_PTX_LABEL,  // Its name, without the colon.
  HD_PTX_DECLARATION,
  HD_PTX_INSTRUCTION,
} hd_ptx_statement_kind;

typedef struct {
  hd_ptx_statement_kind kind;
  hd_ptx_tokens tokens;  // Without the semicolon.
  uint32_t opcode;       // Of an instruction: its token, which is the first unless it has a guard.
  uint32_t operands;     // Of an instruction: the token after its modifiers.
} hd_ptx_statement;

typedef enum { HD_PTX_VARIABLE, HD_PTX_FUNCTION, HD_PTX_ENTRY } hd_ptx_item_kind;

typedef struct {
  hd_ptx_item_kind kind;
  const char *name;
  hd_ptx_tokens head;  // Up to its body or its semicolon.
  bool has_body;
  HD_VEC(hd_ptx_statement) body;  // Inside its outermost braces, without line numbers.
} hd_ptx_item;

typedef struct hd_ptx {
  const char *text;
  uint32_t version;      // 900 for 9.0.
  hd_ptx_tokens target;  // What follows `.target`.
  uint32_t address_bits;
  HD_VEC(hd_ptx_item) items;  // A function's definition stands in the place of its declaration.
  hd_table ids;               // Of the items, by name.
  hd_strings files;           // By their numbers, as `.file` writes them. Some may be NULL.
} hd_ptx;

// NULL for text that is not PTX, or is cut short. It refers to `text`. O(length).
const hd_ptx *hd_ptx_parse(const char *text, hd_arena *arena);

// NULL where there is none of that name.
const hd_ptx_item *hd_ptx_find(const hd_ptx *ptx, const char *name);

// The name of the token's source file, with its escapes; NULL where its line is one of the PTX.
static inline const char *hd_ptx_file(const hd_ptx *ptx, const hd_ptx_token *token) {
  return token->file && token->file < ptx->files.count ? ptx->files.items[token->file] : NULL;
}

// The text of token `i`, or "" past the last.
static inline const char *hd_ptx_text(hd_ptx_tokens tokens, uint32_t i) {
  return i < tokens.count ? tokens.items[i].text : "";
}

// What follows its tokens when it is written out.
static inline const char *hd_ptx_ending(const hd_ptx_statement *s) {
  return s->kind == HD_PTX_LABEL ? ":\n" : s->kind <= HD_PTX_CLOSE ? "\n" : ";\n";
}

static inline const char *hd_ptx_opcode(const hd_ptx_statement *instruction) {
  return hd_ptx_text(instruction->tokens, instruction->opcode);
}

bool hd_ptx_has(hd_ptx_tokens tokens, const char *text);
bool hd_ptx_is_name(const char *text);

// Whether the statement is an instruction with that opcode.
bool hd_ptx_is(const hd_ptx_statement *s, const char *opcode);
// Whether one of an instruction's modifiers starts with `start`.
bool hd_ptx_has_modifier(const hd_ptx_statement *instruction, const char *start);
// The tokens of an instruction's operand, counted from 0. Past the last one, none, at its end.
hd_ptx_tokens hd_ptx_operand(const hd_ptx_statement *instruction, uint32_t index);
// Whether it is a float `mul`, `add` or `sub` with no rounding mode, such as `.rn`. The assembler
// may contract those with each other, and so round otherwise.
bool hd_ptx_rounds_freely(const hd_ptx_statement *s);

// What a declaration such as `.param .align 4 .b8 name[12]` declares.
typedef struct {
  const char *name;
  char type_letter;  // Of b8, u32, f64 and so on.
  bool is_array, is_pointer;
  uint64_t bytes;
  uint32_t alignment;
} hd_ptx_variable;

typedef HD_VEC(hd_ptx_variable) hd_ptx_variables;

hd_ptx_variable hd_ptx_declared(hd_ptx_tokens declaration);
// Of a declaration of several variables: what comes before the first name, and the tokens from the
// name at `first` to the comma after it, which is not one of its initial value's.
hd_ptx_tokens hd_ptx_specifiers(hd_ptx_tokens head);
hd_ptx_tokens hd_ptx_declarator(hd_ptx_tokens head, uint32_t first);
hd_ptx_variables hd_ptx_params(const hd_ptx_item *entry, hd_arena *arena);

// The numbers after a directive of the head, such as `.maxntid 16, 16`, filled up with ones. Zeros
// where the head does not have it.
void hd_ptx_sizes(const hd_ptx_item *entry, const char *directive, uint32_t out[3]);
// The product of those three.
uint32_t hd_ptx_tuning(const hd_ptx_item *entry, const char *directive);

#endif
