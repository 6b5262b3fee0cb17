// The index for regions: a k-d tree for each space (a buffer, or a buffer on one device), cut so
// that every box it was built from is a union of cells. Its users keep their findings in arrays
// indexed by cell, and so deal with a box in about O(log boxes), however many others it overlaps.
#ifndef HD_IR_PARTITION_H
#define HD_IR_PARTITION_H

#include "engine/ir/program.h"

typedef struct {
  uint32_t space;
  const hd_box *box;
} hd_space_box;

typedef HD_VEC(hd_space_box) hd_space_boxes;

typedef struct {
  uint32_t parent;  // HD_NONE at a root.
  uint32_t halves;  // The lower half; the upper is the next cell. HD_NONE at a leaf.
  uint32_t axis;
  int64_t cut;
  uint64_t volume;
} hd_cell;

typedef struct {
  uint32_t cell;  // HD_NONE for a space with no boxes.
  const hd_box *bounds;
} hd_root;

typedef struct {
  HD_VEC(hd_cell) cells;
  hd_root *roots;  // By space.
} hd_partition;

// Each of the program's buffers whole, and each view of its tasks. The spaces are the buffers.
hd_space_boxes hd_program_boxes(const hd_program *program, hd_arena *arena);

// Empty boxes are ignored. O(n log n) for boxes that line up, as strips and tiles do.
hd_partition hd_partition_build(const hd_space_boxes *boxes, uint32_t space_count, hd_arena *arena);

// The cells that a box meets. Reuse one for many queries.
typedef struct {
  hd_ids above;   // Those that it covers in part, parents first.
  hd_ids inside;  // The largest that it covers whole.
} hd_cover;

// `box` must be empty, one of those that the partition was built from, or a union of its cells.
void hd_partition_cover(const hd_partition *partition, uint32_t space, const hd_box *box,
                        hd_arena *arena, hd_cover *cover);

// The elements of a cell. O(depth of the cell).
hd_box hd_partition_box(const hd_partition *partition, uint32_t space, uint32_t cell);

#endif
