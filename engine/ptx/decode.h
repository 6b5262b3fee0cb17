// A kernel and the functions that it calls, as one array of decoded instructions.
#ifndef HD_PTX_DECODE_H
#define HD_PTX_DECODE_H

#include "engine/ptx/instruction.h"

// ---- Modules

// A variable at the top level of a module.
typedef struct {
  const char *name;
  hd_ptx_space space;  // HD_GENERIC for a texture, a surface or a sampler.
  uint64_t bytes;
  uint32_t alignment;
  bool is_extern;
  hd_ptx_tokens specifiers, declarator;
} hd_ptx_global;

typedef struct {
  const hd_ptx *ptx;
  HD_VEC(hd_ptx_global) globals;
  hd_table ids;
  uint32_t first_region;  // That of its first variable. The others' follow.
} hd_ptx_module;

hd_ptx_module hd_ptx_list_globals(const hd_ptx *ptx, uint32_t first_region, hd_arena *arena);

// Stores a variable's initial value over zeros. False where that cannot be read.
bool hd_ptx_initialize(const hd_ptx_module *module, const hd_ptx_global *global, char *bytes);

// ---- Kernels

// A function's frame in local memory starts with the place to return to. Its results follow, then
// its arguments, each in a slot of its own. A kernel's arguments have such slots too, in parameter
// memory.
enum { HD_SLOT_BYTES = 16 };

// A result or an argument of a call, which is copied between the two frames.
typedef struct {
  uint32_t callers_offset, callees_offset, bytes;
} hd_ptx_slot;

enum { HD_CALLS_INDIRECTLY = INT32_MAX - 2, HD_CALLS_PRINTF, HD_CALLS_ASSERT_FAIL };

typedef struct {
  uint32_t caller, callee;  // Functions. The callee may be one of the above.
  HD_VEC(hd_ptx_slot) slots;
  uint32_t result_count;  // Those come first.
} hd_ptx_call;

typedef struct {
  const hd_ptx_item *item;
  uint32_t first, end;  // Its instructions.
  uint32_t first_register, end_register;
  uint32_t frame_bytes;
  bool may_recurse;
} hd_ptx_function;

typedef struct {
  const char *name;
  uint8_t bits;
} hd_ptx_register;

typedef struct {
  const hd_ptx_module *module;
  HD_VEC(hd_ptx_instruction) code;
  HD_VEC(hd_ptx_function) functions;  // The entry is the first.
  HD_VEC(hd_ptx_register) registers;
  HD_VEC(hd_ptx_call) calls;
  HD_VEC(hd_ids) target_lists;
  uint32_t param_bytes;
  uint32_t frame_alignment;
  uint32_t dynamic_shared;  // The address in shared memory that follows its variables there.
  bool uses_reserved_shared, prints;
} hd_ptx_kernel;

// HEDDLE_UNAVAILABLE for what it does not know, with a clause such as "it uses the instruction
// 'tex'" and with the token that it stopped at in *where. O(length).
hd_status hd_ptx_decode(const hd_ptx_module *module, const hd_ptx_item *entry, hd_arena *arena,
                        hd_ptx_kernel *out, const hd_ptx_token **where, hd_error *err);

// ---- layout.c

// Sets `starts_basic_block`, `rank` and `may_recurse`. Nearly O(instructions).
void hd_ptx_lay_out(hd_ptx_kernel *kernel, hd_arena *scratch);

#endif
