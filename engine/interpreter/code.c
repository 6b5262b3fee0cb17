// Gives each register a row and each instruction a handler. A register that lives within one basic
// block, as most do, takes the row of one that is dead, so that a block's registers stay in the
// cache.
#include <string.h>

#include "engine/interpreter/state.h"

enum { MOST_STACK_BYTES = 1 << 20, RECURSION_BYTES = 64 << 10, ROW_ALIGNMENT = 64 };

typedef struct {
  uint32_t basic_block, last_use;
  bool is_temporary, is_written, has_row;
  hd_row row;
} usage;

typedef struct {
  const hd_ptx_kernel *kernel;
  hd_threaded_code *code;
  usage *registers;
  hd_ids free_rows[3];  // By the bytes of a lane, in fours.
  uint32_t next_predicate, predicate_room;
  hd_text constants;
  hd_table constant_offsets;
  hd_arena *arena, *scratch;
} builder;

static uint8_t lane_bytes(uint32_t bits) { return bits == 1 ? 0 : bits <= 32 ? 4 : 8; }

// ---- Rows

static void note_use(builder *b, hd_ptx_value value, uint32_t at, uint32_t basic_block,
                     bool defines) {
  if (value.id == HD_NONE) return;
  usage *u = &b->registers[value.id];
  u->is_temporary = u->basic_block ? u->is_temporary && u->basic_block == basic_block
                                   : defines && value.id >= HD_FIRST_REGISTER;
  u->basic_block = basic_block;
  u->last_use = at;
}

static void find_temporaries(builder *b) {
  for (uint32_t at = 0, basic_block = 0; at < b->kernel->code.count; at++) {
    const hd_ptx_instruction *i = &b->kernel->code.items[at];
    basic_block += i->starts_basic_block;
    note_use(b, i->guard, at, basic_block, false);
    for (uint32_t k = 0; k < i->source_count; k++)
      note_use(b, i->sources[k], at, basic_block, false);
    for (uint32_t k = 0; k < i->result_count; k++) {
      note_use(b, i->results[k], at, basic_block, i->guard.id == HD_ALWAYS);
      b->registers[i->results[k].id].is_written = true;
    }
  }
}

static uint32_t new_row(builder *b, uint8_t bytes) {
  if (bytes || !b->predicate_room) {
    uint32_t offset = b->code->register_bytes;
    b->code->register_bytes += bytes ? HD_LANES * bytes : ROW_ALIGNMENT;
    if (bytes) return offset;
    b->next_predicate = offset;
    b->predicate_room = ROW_ALIGNMENT / sizeof(uint32_t);
  }
  b->predicate_room--;
  return (b->next_predicate += sizeof(uint32_t)) - (uint32_t)sizeof(uint32_t);
}

static hd_row register_row(builder *b, uint32_t id) {
  usage *u = &b->registers[id];
  if (u->has_row) return u->row;
  u->has_row = true;
  u->row.bytes = lane_bytes(b->kernel->registers.items[id].bits);
  hd_ids *free_rows = &b->free_rows[u->row.bytes / 4];
  u->row.offset = u->is_temporary && free_rows->count ? free_rows->items[--free_rows->count]
                                                      : new_row(b, u->row.bytes);
  return u->row;
}

static hd_row constant_row(builder *b, hd_ptx_value value) {
  uint8_t bytes = lane_bytes(value.bits);
  uint64_t key[] = {bytes ? value.value : -(value.value & 1), HD_MAX(bytes, 4)};
  uint32_t *offset = hd_table_slot(&b->constant_offsets, key, sizeof key, b->scratch);
  if (*offset == HD_NONE) {
    *offset = (uint32_t)b->constants.length;
    for (uint32_t lane = 0; lane < HD_LANES; lane++)
      hd_text_append(&b->constants, (const char *)key, key[1]);
  }
  return (hd_row){*offset, true, bytes, false};
}

static hd_row row_of(builder *b, hd_ptx_value value) {
  hd_row row = value.id == HD_NONE ? constant_row(b, value) : register_row(b, value.id);
  row.is_negated = value.is_negated;
  return row;
}

static void free_if_dead(builder *b, const hd_ptx_value *values, uint32_t count, uint32_t at) {
  for (uint32_t k = 0; k < count; k++) {
    usage *u = values[k].id == HD_NONE ? NULL : &b->registers[values[k].id];
    if (!u || !u->is_temporary || u->last_use != at) continue;
    u->last_use = HD_NONE;
    HD_PUSH(b->scratch, b->free_rows[u->row.bytes / 4], u->row.offset);
  }
}

// ---- Uops

static bool has_vector_unit(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

static hd_handler choose_handler(const hd_uop *u, bool is_checked) {
  static const hd_handler HANDLERS[] = {
      [HD_PTX_LD] = hd_do_load,         [HD_PTX_ST] = hd_do_store,
      [HD_PTX_ATOM] = hd_do_atomic,     [HD_PTX_COPY_ASYNC] = hd_do_copy,
      [HD_PTX_FENCE] = hd_do_fence,     [HD_PTX_SPECIAL] = hd_do_special,
      [HD_PTX_SHFL] = hd_do_warp_sync,  [HD_PTX_VOTE] = hd_do_warp_sync,
      [HD_PTX_MATCH] = hd_do_warp_sync, [HD_PTX_REDUX] = hd_do_warp_sync,
      [HD_PTX_ELECT] = hd_do_warp_sync, [HD_PTX_SYNCWARP] = hd_do_warp_sync,
      [HD_PTX_BARRIER] = hd_do_barrier, [HD_PTX_CLUSTER_BARRIER] = hd_do_cluster_barrier,
      [HD_PTX_BRA] = hd_do_branch,      [HD_PTX_BRX] = hd_do_indexed_branch,
      [HD_PTX_CALL] = hd_do_call,       [HD_PTX_RET] = hd_do_return,
      [HD_PTX_EXIT] = hd_do_exit,       [HD_PTX_TRAP] = hd_do_trap};
  hd_handler fast = has_vector_unit() ? hd_find_vector_handler(u) : NULL;
  if (has_vector_unit() && !fast && !is_checked) fast = hd_find_vector_memory_handler(u);
  if (fast) return fast;
  return hd_ptx_only_computes(u->i->op) ? hd_do_compute
         : HANDLERS[u->i->op]           ? HANDLERS[u->i->op]
                                        : hd_do_other;
}

// A result never takes the row of one of its own sources.
static void add_uop(builder *b, uint32_t at) {
  const hd_ptx_instruction *i = &b->kernel->code.items[at];
  hd_uop *u = &b->code->uops[at];
  *u = (hd_uop){.guard = register_row(b, i->guard.id).offset,
                .guard_flip = i->guard.is_negated ? HD_ALL_LANES : 0,
                .rank = i->rank,
                .i = i};
  if (i->op == HD_PTX_BRA) u->target = &b->code->uops[i->target];
  for (uint32_t k = 0; k < i->source_count; k++) u->sources[k] = row_of(b, i->sources[k]);
  for (uint32_t k = 0; k < i->result_count; k++) u->results[k] = row_of(b, i->results[k]);
  free_if_dead(b, &i->guard, 1, at);
  free_if_dead(b, i->sources, i->source_count, at);
  free_if_dead(b, i->results, i->result_count, at);
  u->run = choose_handler(u, b->code->is_checked);
}

// ---- Frames

// A function is on the stack at most once, unless it recurses.
static void lay_out_frames(const builder *b) {
  const hd_ptx_kernel *kernel = b->kernel;
  uint64_t stack_bytes = 0, spare_bytes = 0;
  for (uint32_t f = 0; f < kernel->functions.count; f++) {
    const hd_ptx_function *function = &kernel->functions.items[f];
    hd_frame *frame = &b->code->frames[f];
    uint64_t bytes = frame->saved_offset = function->frame_bytes;
    for (uint32_t id = function->first_register;
         function->may_recurse && id < function->end_register; id++) {
      if (b->registers[id].is_temporary || !b->registers[id].has_row) continue;
      HD_PUSH(b->arena, frame->saved, b->registers[id].row);
      bytes += sizeof(uint64_t);
    }
    frame->bytes = (uint32_t)hd_round_up(HD_MIN(bytes, UINT32_MAX / 2), kernel->frame_alignment);
    stack_bytes += frame->bytes;
    if (function->may_recurse) spare_bytes = RECURSION_BYTES;
  }
  b->code->stack_bytes = (uint32_t)HD_MIN(stack_bytes + spare_bytes, MOST_STACK_BYTES);
}

static void watch(builder *b, uint32_t index, const char *name) {
  for (uint32_t id = 0; name && id < b->kernel->functions.items[0].end_register; id++) {
    if (!b->registers[id].is_written || !hd_equal(b->kernel->registers.items[id].name, name))
      continue;
    b->registers[id].is_temporary = false;
    b->code->watched[index] = register_row(b, id);
    b->code->is_watched[index] = true;
    return;
  }
}

const hd_threaded_code *hd_thread_code(const hd_ptx_kernel *kernel,
                                       const hd_interpreter_options *options, hd_arena *arena) {
  hd_threaded_code *code = HD_NEW(arena, hd_threaded_code);
  *code = (hd_threaded_code){.kernel = kernel,
                             .uops = HD_NEW_ARRAY(arena, hd_uop, kernel->code.count),
                             .frames = HD_NEW_ARRAY(arena, hd_frame, kernel->functions.count),
                             .is_checked = options->is_checked};
  hd_arena *scratch = hd_arena_child(arena);
  builder b = {.kernel = kernel,
               .code = code,
               .registers = HD_NEW_ARRAY(scratch, usage, kernel->registers.count),
               .constants = hd_text_new(scratch),
               .arena = arena,
               .scratch = scratch};
  find_temporaries(&b);
  code->always = register_row(&b, HD_ALWAYS);
  code->frame = register_row(&b, HD_FRAME);
  for (uint32_t k = 0; k < HD_WATCHED_COUNT; k++) watch(&b, k, options->watched[k]);
  for (uint32_t at = 0; at < kernel->code.count; at++) add_uop(&b, at);
  lay_out_frames(&b);
  char *constants = HD_NEW_ARRAY(arena, char, b.constants.length + ROW_ALIGNMENT);
  code->constants = memcpy(constants + -(uintptr_t)constants % ROW_ALIGNMENT, b.constants.chars,
                           b.constants.length);
  hd_arena_clear(scratch);
  return code;
}
