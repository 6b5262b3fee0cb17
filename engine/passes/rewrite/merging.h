// What the files that make merged kernels share. See ir/merged.h.
//
// A *unit* is vertices that follow each other in a step graph, and that would be one merged kernel.
// Contracting such vertices cannot make a cycle.
#ifndef HD_PASSES_REWRITE_MERGING_H
#define HD_PASSES_REWRITE_MERGING_H

#include "engine/base/table.h"
#include "engine/passes/rewrite/batching.h"

typedef struct {
  const hd_vertex *vertex;
  const hd_command *step;  // The vertex's, or the reshaped form of that. The rest is of this.
  const hd_legality *legality;
  hd_located_accesses accesses;
  const hd_task_footprint *footprint;  // NULL where its code is to stay as it is.
  bool follows_barrier;
} hd_unit_member;

typedef struct {
  uint32_t first, end;  // Its vertices. Those that are no members are joins.
  HD_VEC(hd_unit_member) members;
  hd_merged_kernel kernel;
  hd_block_box blocks;
  uint32_t live_words;  // That a thread loads or keeps in cells, for each block that it runs.
  double moved_bytes;   // Between the SMs and memory.
  double duration_ns, work_ns, thread_cycles;  // As in hd_vertex.
  bool gains;                                  // Over its members as they are.
} hd_unit;

struct hd_merger {
  const hd_executable *lowered;
  hd_rewrites rewrites;
  const hd_ids *temp_users;
  hd_distance_cache *distances;
  hd_table kernel_ids;
  HD_VEC(const hd_merged_kernel *) kernels;
  uint32_t statement_count;  // In those, beyond one copy of each.
  uint32_t band_count;       // Of the launches that run bands.
  hd_arena *arena;
};

static inline const hd_launch *hd_unit_launch(const hd_unit *unit) {
  return unit->members.items[0].step->launch;
}

static inline bool hd_is_reshaped(const hd_unit_member *member) {
  return member->step != member->vertex->step;
}

static inline bool hd_is_planned_before(const hd_vertex *a, const hd_vertex *b) {
  return a->member.segment == b->member.segment ? a->member.step < b->member.step
                                                : a->member.segment < b->member.segment;
}

// ---- cells.c

// By buffer: the steps that use it, if it is a temp whose values all come and go within one round
// of one segment. Otherwise none.
hd_ids *hd_find_temp_users(const hd_plan *plan, hd_arena *arena);

// Whether nothing after the unit reads what that member leaves in the buffer.
bool hd_dies_in_unit(const hd_merger *merger, const hd_unit *unit, uint32_t member,
                     uint32_t buffer);

// Gives the bodies their accesses, and sets the unit's dead cells and live words.
void hd_assign_cells(const hd_merger *merger, hd_merged_body *bodies, hd_arena *arena,
                     hd_unit *unit);

// ---- kernels.c

// Sets the unit's kernel, as one that neither coarsens nor packs.
void hd_draft_kernel(const hd_merger *merger, hd_arena *arena, hd_unit *unit);
// The merger's own copy. NULL if the plan has too much generated code to afford a new one.
const hd_merged_kernel *hd_keep_kernel(hd_merger *merger, const hd_merged_kernel *kernel,
                                       hd_arena *scratch);

// ---- shape.c

// Those that are to be launched.
hd_block_box hd_choose_blocks(const hd_unit *unit, hd_rewrites rewrites);
// Chooses the blocks, the coarsening and the packing, and estimates the gain.
void hd_shape_unit(const hd_merger *merger, const hd_step_graph *graph, hd_arena *arena,
                   hd_unit *unit);

// How long its kernel takes over those blocks, when that part of its data is not in the cache.
double hd_estimate_unit(const hd_unit *unit, const hd_block_box *blocks, double miss_rate,
                        const hd_device *device);

// ---- bands.c

typedef struct {
  uint32_t unit;  // Counted from the first.
  hd_block_box blocks;
} hd_band;

typedef struct {
  uint32_t unit_count;  // That were looked at; at least 1.
  uint32_t axis;
  HD_VEC(hd_band) bands;  // In their order. None where they would not pay.
  double duration_ns;
} hd_banding;

// For as many as it can of the units, from the first on.
hd_banding hd_find_bands(const hd_merger *merger, const hd_unit *units, uint32_t count,
                         const hd_step_graph *graph, hd_arena *arena);

#endif
