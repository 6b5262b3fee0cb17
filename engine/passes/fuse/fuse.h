// Fusion of maps, reductions, tests and copies.
#ifndef HD_PASSES_FUSE_FUSE_H
#define HD_PASSES_FUSE_FUSE_H

#include "engine/ir/program.h"

// A program with the same buffers and blocks, and the same results bit for bit, in fewer tasks. It
// is `program` itself where there is nothing to fuse or to explain. That must have passed the
// checks of what it reads.
const hd_program *hd_fuse(const hd_program *program, hd_arena *arena);

// ---- For the passes that make fused programs.

// By written task, `tasks` has what takes its place, with its `members`, and `heirs` a
// later task that does its work instead, or HD_NONE. The orders of a task pass to its heir.
const hd_program *hd_close_ranks(const hd_program *written, const hd_task *tasks,
                                 const uint32_t *heirs, hd_arena *arena);

// `ranks` has the new number of each old task, and for blocks also that of their end.
void hd_renumber_blocks(const uint32_t *ranks, hd_arena *arena, hd_program *program);
void hd_renumber_orders(const hd_program *old, const uint32_t *ranks, hd_arena *arena,
                        hd_program *program);

// Adds to `out` all of two lists in file order, each once.
void hd_unite_members(const hd_ids *a, const hd_ids *b, hd_arena *arena, hd_ids *out);

#endif
