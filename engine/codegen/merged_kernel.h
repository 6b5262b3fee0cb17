// The code and the launches of merged kernels. See ir/merged.h.
#ifndef HD_CODEGEN_MERGED_KERNEL_H
#define HD_CODEGEN_MERGED_KERNEL_H

#include "engine/codegen/value_numbers.h"
#include "engine/ir/merged.h"

// ---- merged_kernel.c

// Adds it as the entry `symbol`. `bodies` are by member.
void hd_add_merged_kernel(hd_wrapper_module *module, const hd_merged_kernel *kernel,
                          const hd_body *bodies, hd_overlap overlap, const char *symbol,
                          hd_arena *scratch);

// Gives the command its launch of that function.
void hd_set_merged_launch(hd_executable *exe, uint32_t function, hd_arena *arena,
                          hd_command *command);

// ---- predicated_body.c

// Copy c of a body has the block `$hd<c>_ctaid_x` and so on, and runs where `$hd<c>_valid` holds.
typedef struct {
  const hd_merged_kernel *kernel;
  struct {
    hd_copier copier;  // Of its latest store, as are the next two.
    const hd_ptx_statement *store;
    uint32_t member;
    uint32_t lane_count, bits;
    uint32_t guard;  // The value number of its being set.
  } cells[HD_MOST_CELLS];
  uint64_t open_cells;
  hd_value_numbers values;
  const char *prologue;  // What has still to come before the first access to memory.
  hd_wrapper_module *module;
  hd_arena *scratch;
} hd_merged_writer;

// The member's code, once for each block that a thread runs, instruction by instruction.
void hd_write_predicated(hd_merged_writer *w, uint32_t member, const hd_copier *copier);
void hd_flush_cells(hd_merged_writer *w, uint64_t cells);

#endif
