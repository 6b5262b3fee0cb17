// How the nodes of a graph are cut into parts. The split pass decides that from one expansion, and
// the graph is then expanded again.
//
// A part of a launch runs a range of its blocks along one axis of the grid. It is an ordinary
// launch of a *part kernel*: the same code, with two more arguments that give it the original
// blockIdx and gridDim along that axis.
#ifndef HD_IR_SPLIT_H
#define HD_IR_SPLIT_H

#include <math.h>

#include "engine/ir/program.h"

enum { HD_PART_ARG_COUNT = 2 };

// An argument that a launch only updates, by atomics of one operation whose results it does not
// use. Each part updates a copy of its own, and those are then combined.
typedef struct {
  uint32_t access;  // Of the launch as it is declared.
  hd_op op;
  hd_box box;  // Holds all that is updated.
} hd_private_copy;

typedef struct hd_split {
  uint32_t parts;  // 0 where the node stays as it is.
  uint32_t axis;
  const double *ends;  // By part: where it ends, from 0 to 1. NULL for equal parts.
  uint32_t kernel;     // For a launch: its part kernel.
  HD_VEC(hd_private_copy) copies;
} hd_split;

typedef struct {
  uint32_t kernel, axis;
} hd_part_kernel;

typedef struct {
  hd_split *splits;                // By the program's `splittables`.
  HD_VEC(hd_part_kernel) kernels;  // They are to follow the program's.
  hd_split_notes notes;
  uint32_t split_count;
} hd_splitting;

// Part `parts` starts at `extent`.
static inline int64_t hd_part_start(const hd_split *split, int64_t part, int64_t extent) {
  if (part == split->parts) return extent;
  if (split->ends) return part ? llround(split->ends[part - 1] * (double)extent) : 0;
  return (int64_t)((__int128_t)part * extent / split->parts);
}

#endif
