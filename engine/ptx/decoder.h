// What the files of the decoder share.
#ifndef HD_PTX_DECODER_H
#define HD_PTX_DECODER_H

#include "engine/ptx/decode.h"

typedef enum {
  HD_NAMES_REGISTER,    // `number` is its id.
  HD_NAMES_REGISTERS,   // As in `%r<9>`: `number` of them, of `bytes` bits.
  HD_NAMES_FRAME_SLOT,  // `number` is its offset.
  HD_NAMES_ADDRESS,     // `number` is its address in `space`.
  HD_NAMES_DYNAMIC_SHARED,
  HD_NAMES_LABEL,    // `number` is its instruction.
  HD_NAMES_TARGETS,  // `number` is its list.
} hd_ptx_name_kind;

typedef struct {
  hd_ptx_name_kind kind;
  hd_ptx_space space;
  uint64_t number;
  uint32_t bytes;
} hd_ptx_name;

typedef struct hd_ptx_scope {
  struct hd_ptx_scope *outer;
  hd_table ids;
  uint32_t depth, frame_bytes;  // The second as it was when the scope opened.
} hd_ptx_scope;

// A use of a label, by an instruction or by an entry of a list of targets.
typedef struct {
  const hd_ptx_scope *scope;
  const hd_ptx_token *name;
  uint32_t list, index;  // `list` is HD_NONE for an instruction.
} hd_ptx_jump;

typedef struct {
  hd_ptx_kernel *kernel;
  uint32_t function;  // That is being decoded.
  hd_ptx_scope *scope;
  HD_VEC(hd_ptx_name) names;
  HD_VEC(hd_ptx_jump) jumps;
  uint32_t frame_bytes;        // In use in the open scopes.
  uint32_t *function_ids;      // By item.
  uint32_t *shared_addresses;  // By variable.
  uint32_t shared_bytes;
  bool calls_indirectly;
  hd_ids dynamic_uses;  // Instructions whose source 0 lacks the address of dynamic shared memory.
  const hd_ptx_token *token;  // The start of the current statement.
  hd_arena *arena, *scratch;
  hd_error *err;
} hd_ptx_decoder;

#define HD_REFUSE(d, ...) HD_FAIL((d)->err, HEDDLE_UNAVAILABLE, HD_NOWHERE, __VA_ARGS__)

static inline hd_ptx_value hd_ptx_constant(uint64_t value, uint32_t bits) {
  hd_ptx_value made = {HD_NONE, (uint8_t)bits, false, value};
  return made;
}

static inline hd_ptx_value hd_ptx_register_value(const hd_ptx_decoder *d, uint32_t id) {
  hd_ptx_value made = {id, d->kernel->registers.items[id].bits, false, 0};
  return made;
}

static inline hd_ptx_tokens hd_ptx_slice(hd_ptx_tokens tokens, uint32_t first, uint32_t end) {
  hd_ptx_tokens part = {tokens.items + HD_MIN(first, tokens.count), end > first ? end - first : 0};
  return part;
}

// ---- literals.c

// No type has 0 bits.
hd_ptx_type hd_ptx_find_type(const char *modifier);

// A sum of numbers and at most one name, such as `%rd1+-4`. A lone number may be a float, and is
// then given in `type`. False for anything else.
bool hd_ptx_read_sum(const hd_ptx *ptx, hd_ptx_tokens tokens, hd_ptx_type type, const char **name,
                     uint64_t *number);

// ---- names.c

hd_ptx_value hd_ptx_new_register(hd_ptx_decoder *d, const char *name, uint32_t bits);
void hd_ptx_define(hd_ptx_decoder *d, const char *text, hd_ptx_name name);
// NULL where it is not in scope.
const hd_ptx_name *hd_ptx_look_up(const hd_ptx_decoder *d, const hd_ptx_scope *scope,
                                  const char *text);
// For any name but a special register's or a label's.
hd_status hd_ptx_resolve(hd_ptx_decoder *d, const char *text, hd_ptx_name *out);
// Adds a function to those that are to be decoded, unless it is one already.
uint32_t hd_ptx_need_function(hd_ptx_decoder *d, const hd_ptx_item *item);
// Gives its offset in the current frame.
hd_status hd_ptx_reserve(hd_ptx_decoder *d, uint64_t bytes, uint32_t alignment, uint32_t *offset);
// Declares registers, or variables in shared, local or parameter memory.
hd_status hd_ptx_declare(hd_ptx_decoder *d, hd_ptx_tokens declaration);

// ---- operands.c

// One with no guard and no operands.
hd_ptx_instruction hd_ptx_blank(const hd_ptx_decoder *d, hd_ptx_op op, hd_ptx_type type);
// Each may add instructions that put a special register or an address in a register.
hd_status hd_ptx_read_value(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_type type,
                            hd_ptx_value *out);
hd_status hd_ptx_read_result(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_value *out);
// Adds it as the next source.
hd_status hd_ptx_read_address(hd_ptx_decoder *d, hd_ptx_tokens tokens, hd_ptx_instruction *to);

// ---- opcodes.c and calls.c. These add the instructions for a statement.

hd_status hd_ptx_decode_instruction(hd_ptx_decoder *d, const hd_ptx_statement *s,
                                    hd_ptx_value guard);
hd_status hd_ptx_decode_call(hd_ptx_decoder *d, const hd_ptx_statement *s, hd_ptx_value guard);
// Adds a load or a store of a register in the current frame.
void hd_ptx_move_slot(hd_ptx_decoder *d, hd_ptx_op op, hd_ptx_value guard, hd_ptx_value value,
                      uint32_t offset);

#endif
