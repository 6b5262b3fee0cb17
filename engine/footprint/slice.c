// The slice is a backward closure over registers, from the addresses, the branches and all uses of
// what may be a pointer.
#include "engine/footprint/slice.h"

#include <string.h>

enum { MOST_INSTRUCTIONS = 100000, MOST_LIVENESS_BITS = 1 << 27 };

typedef struct {
  hd_program_slice *slice;
  const hd_ptx_instruction *code;
  uint32_t count;               // Of the entry's instructions.
  hd_ids *writers, *readers;    // By register.
  bool *may_point, *is_kept;    // By register, and by instruction.
  hd_ids *successors, pending;  // The first is by block.
  hd_arena *arena, *scratch;
} slicer;

// ---- Blocks

static int compare_ranks(const void *left, const void *right) {
  return HD_ORDER(((const hd_slice_block *)left)->first->rank,
                  ((const hd_slice_block *)right)->first->rank);
}

static void find_blocks(const slicer *s) {
  hd_program_slice *slice = s->slice;
  for (const hd_ptx_instruction *i = s->code; i < s->code + s->count; i++) {
    if (!i->rank) continue;
    if (i->starts_basic_block) HD_PUSH(s->arena, slice->blocks, (hd_slice_block){.first = i});
    HD_LAST(slice->blocks).last = i;
  }
  hd_sort(slice->blocks.items, slice->blocks.count, sizeof(hd_slice_block), compare_ranks);
  slice->block_ids = hd_new_ids(s->arena, s->count + 1);
  for (uint32_t b = 0; b < slice->blocks.count; b++)
    slice->block_ids[slice->blocks.items[b].first - s->code] = b;
}

static void link_blocks(slicer *s) {
  const hd_program_slice *slice = s->slice;
  s->successors = HD_NEW_ARRAY(s->scratch, hd_ids, slice->blocks.count);
  for (uint32_t b = 0; b < slice->blocks.count; b++) {
    hd_slice_block *block = &slice->blocks.items[b];
    const hd_ptx_instruction *last = block->last;
    bool falls = !hd_ptx_jumps(last->op) || last->op == HD_PTX_CALL || last->guard.id != HD_ALWAYS;
    block->next = falls ? slice->block_ids[last + 1 - s->code] : HD_NONE;
    hd_ids targets = last->op == HD_PTX_BRX
                         ? slice->kernel->target_lists.items[last->target]
                         : (hd_ids){(uint32_t *)&last->target, last->op == HD_PTX_BRA, 0};
    if (block->next != HD_NONE) HD_PUSH(s->scratch, s->successors[b], block->next);
    for (uint32_t t = 0; t < targets.count; t++)
      HD_PUSH(s->scratch, s->successors[b], slice->block_ids[targets.items[t]]);
    for (uint32_t t = 0; t < s->successors[b].count; t++)
      if (s->successors[b].items[t] <= b)
        slice->blocks.items[s->successors[b].items[t]].loop_end = b + 1;
  }
}

// False if a loop can be entered elsewhere than at its header.
static bool nest_loops(const slicer *s) {
  hd_slice_block *blocks = s->slice->blocks.items;
  uint32_t count = s->slice->blocks.count, *headers = hd_new_ids(s->scratch, count);
  for (uint32_t h = count; h-- > 0;)
    for (uint32_t b = h + 1; b < blocks[h].loop_end; b = HD_MAX(b + 1, blocks[b].loop_end)) {
      headers[b] = h;
      blocks[h].loop_end = HD_MAX(blocks[h].loop_end, blocks[b].loop_end);
    }
  for (uint32_t b = 0; b < count; b++)
    for (uint32_t t = 0; t < s->successors[b].count; t++) {
      uint32_t h = headers[s->successors[b].items[t]];
      if (h != HD_NONE && (b < h || b >= blocks[h].loop_end)) return false;
    }
  return true;
}

// ---- The slice

static bool loads_param(const hd_ptx_instruction *i) {
  return i->op == HD_PTX_LD && i->space == HD_PARAM;
}

static void index_registers(slicer *s) {
  uint32_t count = s->slice->kernel->registers.count;
  s->writers = HD_NEW_ARRAY(s->scratch, hd_ids, count);
  s->readers = HD_NEW_ARRAY(s->scratch, hd_ids, count);
  for (uint32_t at = 0; at < s->count; at++) {
    const hd_ptx_instruction *i = &s->code[at];
    for (uint32_t k = 0; i->rank && k < i->result_count; k++)
      HD_PUSH(s->scratch, s->writers[i->results[k].id], at);
    for (uint32_t k = 0; i->rank && k < i->source_count; k++)
      if (i->sources[k].id != HD_NONE) HD_PUSH(s->scratch, s->readers[i->sources[k].id], at);
  }
}

static void note_pointers(slicer *s, const hd_ptx_instruction *i) {
  for (uint32_t k = 0; k < i->result_count; k++) {
    if (i->results[k].bits != 64 || s->may_point[i->results[k].id]) continue;
    s->may_point[i->results[k].id] = true;
    HD_PUSH(s->scratch, s->pending, i->results[k].id);
  }
}

static void find_pointers(slicer *s) {
  s->may_point = HD_NEW_ARRAY(s->scratch, bool, s->slice->kernel->registers.count);
  for (const hd_ptx_instruction *i = s->code; i < s->code + s->count; i++)
    if (loads_param(i) && !hd_ptx_is_real(i->type)) note_pointers(s, i);
  while (s->pending.count) {
    const hd_ids *readers = &s->readers[s->pending.items[--s->pending.count]];
    for (uint32_t r = 0; r < readers->count; r++)
      if (hd_is_followed(&s->code[readers->items[r]]))
        note_pointers(s, &s->code[readers->items[r]]);
  }
}

static void need(slicer *s, uint32_t id) {
  if (id == HD_NONE || id == HD_ALWAYS || s->slice->slots[id] != HD_NONE) return;
  s->slice->slots[id] = s->slice->slot_count++;
  HD_PUSH(s->scratch, s->pending, id);
}

static bool needs_source(const slicer *s, const hd_ptx_instruction *i, uint32_t k) {
  if (i->sources[k].id != HD_NONE && s->may_point[i->sources[k].id]) return true;
  if (i->op == HD_PTX_COPY_ASYNC) return k > 0;
  return hd_is_followed(i) ||
         (!k && (hd_is_global_access(i) || loads_param(i) || i->op == HD_PTX_BRX));
}

static void keep(slicer *s, uint32_t at) {
  const hd_ptx_instruction *i = &s->code[at];
  if (s->is_kept[at]) return;
  s->is_kept[at] = true;
  need(s, i->guard.id);
  for (uint32_t k = 0; k < i->source_count; k++)
    if (needs_source(s, i, k)) need(s, i->sources[k].id);
}

static bool is_root(const slicer *s, const hd_ptx_instruction *i) {
  for (uint32_t k = 0; k < i->source_count; k++)
    if (i->sources[k].id != HD_NONE && s->may_point[i->sources[k].id]) return true;
  return hd_is_global_access(i) || hd_ptx_jumps(i->op) ||
         (i->space == HD_PARAM && (!loads_param(i) || i->sources[0].id != HD_NONE));
}

static void close_slice(slicer *s) {
  s->slice->slots = hd_new_ids(s->arena, s->slice->kernel->registers.count);
  s->is_kept = HD_NEW_ARRAY(s->scratch, bool, s->count);
  for (uint32_t at = 0; at < s->count; at++)
    if (s->code[at].rank && is_root(s, &s->code[at])) keep(s, at);
  while (s->pending.count) {
    const hd_ids *writers = &s->writers[s->pending.items[--s->pending.count]];
    for (uint32_t k = 0; k < writers->count; k++) keep(s, writers->items[k]);
  }
}

static void note_params(const slicer *s, const hd_ptx_instruction *i, bool *marks) {
  uint64_t size = s->slice->kernel->param_bytes, first = i->sources[0].value + i->offsets[0];
  if (i->sources[0].id != HD_NONE)
    memset(marks, true, size);
  else if (first < size)
    memset(marks + first, true, HD_MIN(hd_ptx_access_bytes(i), size - first));
}

static void fill_blocks(const slicer *s) {
  hd_program_slice *slice = s->slice;
  slice->is_read = HD_NEW_ARRAY(s->arena, bool, slice->kernel->param_bytes);
  slice->is_copied = HD_NEW_ARRAY(s->arena, bool, slice->kernel->param_bytes);
  for (hd_slice_block *b = slice->blocks.items; b < slice->blocks.items + slice->blocks.count; b++)
    for (const hd_ptx_instruction *i = b->first; i <= b->last; i++) {
      if (s->is_kept[i - s->code]) HD_PUSH(s->arena, b->code, i);
      if (loads_param(i))
        note_params(s, i, s->is_kept[i - s->code] ? slice->is_read : slice->is_copied);
    }
}

// ---- Liveness

static void set_live(const slicer *s, uint64_t *live, uint32_t id, bool is_live) {
  uint32_t slot = id == HD_NONE ? HD_NONE : s->slice->slots[id];
  if (slot == HD_NONE) return;
  live[slot / 64] = (live[slot / 64] & ~(UINT64_C(1) << slot % 64)) | (uint64_t)is_live
                                                                          << slot % 64;
}

static void pass_backwards(const slicer *s, const hd_slice_block *block, uint64_t *live) {
  for (uint32_t at = block->code.count; at-- > 0;) {
    const hd_ptx_instruction *i = block->code.items[at];
    for (uint32_t k = 0; k < i->result_count && i->guard.id == HD_ALWAYS; k++)
      set_live(s, live, i->results[k].id, false);
    for (uint32_t k = 0; k < i->source_count; k++)
      if (needs_source(s, i, k)) set_live(s, live, i->sources[k].id, true);
    set_live(s, live, i->guard.id, true);
  }
}

static void find_live(const slicer *s) {
  const hd_program_slice *slice = s->slice;
  size_t words = slice->slot_count / 64 + 1;
  uint64_t *sets = HD_NEW_ARRAY(s->scratch, uint64_t, words * slice->blocks.count),
           *live = HD_NEW_ARRAY(s->scratch, uint64_t, words);
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (uint32_t b = slice->blocks.count; b-- > 0;) {
      memset(live, 0, words * sizeof *live);
      for (uint32_t t = 0; t < s->successors[b].count; t++)
        for (size_t k = 0; k < words; k++) live[k] |= sets[s->successors[b].items[t] * words + k];
      pass_backwards(s, &slice->blocks.items[b], live);
      has_changed |= memcmp(live, sets + b * words, words * sizeof *live) != 0;
      memcpy(sets + b * words, live, words * sizeof *live);
    }
  }
  for (uint32_t b = 0; b < slice->blocks.count; b++)
    for (uint32_t slot = 0; slot < slice->slot_count; slot++)
      if (sets[b * words + slot / 64] >> slot % 64 & 1)
        HD_PUSH(s->arena, slice->blocks.items[b].live, slot);
}

static const char *make_slice(slicer *s) {
  const hd_ptx_kernel *kernel = s->slice->kernel;
  if (s->count > MOST_INSTRUCTIONS) return "its code is too long";
  find_blocks(s);
  link_blocks(s);
  if (!nest_loops(s)) return "it jumps into a loop";
  index_registers(s);
  find_pointers(s);
  close_slice(s);
  if ((uint64_t)s->slice->blocks.count * s->slice->slot_count > MOST_LIVENESS_BITS)
    return "its code is too long";
  fill_blocks(s);
  find_live(s);
  hd_weigh_blocks(s->slice, s->scratch);
  for (uint32_t at = s->count; at < kernel->code.count; at++)
    s->slice->may_exit_in_call |= kernel->code.items[at].op == HD_PTX_EXIT;
  return NULL;
}

const hd_program_slice *hd_slice_kernel(const hd_ptx_kernel *kernel, hd_arena *arena,
                                        const char **why) {
  slicer s = {.slice = HD_NEW(arena, hd_program_slice),
              .code = kernel->code.items,
              .count = kernel->functions.items[0].end,
              .arena = arena,
              .scratch = hd_arena_child(arena)};
  s.slice->kernel = kernel;
  *why = make_slice(&s);
  hd_arena_clear(s.scratch);
  return *why ? NULL : s.slice;
}

bool hd_slice_reads(const hd_program_slice *slice, uint32_t byte) { return slice->is_read[byte]; }

const hd_ptx_kernel *hd_sliced_kernel(const hd_program_slice *slice) { return slice->kernel; }
