// A kernel's entry as basic blocks, each with only the instructions that decide addresses and
// branches.
#ifndef HD_FOOTPRINT_SLICE_H
#define HD_FOOTPRINT_SLICE_H

#include "engine/footprint/footprint.h"

typedef struct {
  HD_VEC(const hd_ptx_instruction *) code;
  const hd_ptx_instruction *first, *last;  // Of all that it has.
  uint32_t next;                           // The block that it falls into; HD_NONE for the exit.
  uint32_t loop_end;            // For a loop's header: the first block after the loop. Otherwise 0.
  hd_ids live;                  // The slots that are live at its start.
  double instructions, cycles;  // As in hd_kernel_work.
} hd_slice_block;

struct hd_program_slice {
  const hd_ptx_kernel *kernel;
  // In the order of their ranks, so each loop is in one piece and all other edges go forward.
  HD_VEC(hd_slice_block) blocks;
  uint32_t *block_ids;  // By the instruction that starts one.
  uint32_t *slots;      // By register; HD_NONE for one that decides nothing.
  uint32_t slot_count;
  bool *is_read, *is_copied;  // By byte of the parameters: in the slice, and outside it.
  bool may_exit_in_call;
};

// Whether it may touch global memory.
static inline bool hd_is_global_access(const hd_ptx_instruction *i) {
  return i->op == HD_PTX_COPY_ASYNC ||
         (i->op >= HD_PTX_LD && i->op <= HD_PTX_ATOM && i->space <= HD_GLOBAL);
}

static inline hd_mode hd_access_mode(const hd_ptx_instruction *i) {
  return i->op == HD_PTX_ST ? HD_WRITE : i->op == HD_PTX_ATOM ? HD_READ_WRITE : HD_READ;
}

// Whether its results are worked out from its sources, and not taken as unknown. How floats are
// rounded may be up to the assembler.
static inline bool hd_is_followed(const hd_ptx_instruction *i) {
  return hd_ptx_only_computes(i->op) &&
         (!hd_ptx_is_real(i->type) || i->op <= HD_PTX_CVT || i->op >= HD_PTX_TESTP);
}

// ---- work.c

// Sets each block's `instructions` and `cycles`.
void hd_weigh_blocks(hd_program_slice *slice, hd_arena *scratch);

#endif
