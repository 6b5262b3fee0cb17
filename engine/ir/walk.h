// The loop nest of a map or a copy: how far each operand moves along each axis. Axes of one element
// are dropped and neighbouring axes are merged where every operand allows, so most walks are flat.
#ifndef HD_IR_WALK_H
#define HD_IR_WALK_H

#include "engine/ir/memory.h"

typedef struct {
  uint32_t rank;  // At least 1.
  int64_t extents[HEDDLE_MAX_RANK];
  uint64_t volume;
  // One for each use, from its first element; then one for each HD_TERM_INDEX, in order.
  hd_track *tracks;
  uint32_t track_count;
} hd_walk;

// Walks over uses[0], or the domain of a reduction, to which the others broadcast. `map` is NULL
// for a copy. A reduction's target stands still along the reduced axes, at its first piece.
hd_walk hd_walk_make(const hd_program *program, const hd_use *uses, uint32_t use_count,
                     const hd_map *map, hd_arena *arena);

// The same, but only along the axes of that shape from `first_axis` to `end_axis`.
hd_walk hd_walk_axes(const hd_program *program, const hd_use *uses, uint32_t use_count,
                     const hd_map *map, uint32_t first_axis, uint32_t end_axis, hd_arena *arena);

// The track of index(along), or of index() for HD_NONE, over `target`, which is a part of
// `unsplit`.
hd_track hd_index_track(const hd_view *unsplit, const hd_view *target, uint32_t along);

// Where a track is at the walk's element number `element`.
int64_t hd_walk_offset(const hd_walk *walk, uint32_t track, uint64_t element);

#endif
