// A *reshaped* map has the grid and the blocks of a user's kernel, and each thread takes the
// element that the same thread of that kernel does. So the two can be merged.
#ifndef HD_CODEGEN_RESHAPE_H
#define HD_CODEGEN_RESHAPE_H

#include "engine/ir/executable.h"
#include "engine/ir/loop_nest.h"

typedef struct {
  const hd_launch *like;
  uint32_t axis_count;  // Those of the launch that have more than one thread; innermost first.
  struct {
    uint32_t axis;
    int64_t first;      // The global index of the thread that takes element 0...
    hd_loop_nest nest;  // ...of this part of the map's loop nest.
  } axes[3];
} hd_map_shape;

// False unless the map, whose loop nest is given, goes over a buffer as step `kernel` does.
bool hd_find_map_shape(const hd_executable *exe, const hd_command *map, const hd_loop_nest *nest,
                       const hd_command *kernel, hd_arena *arena, hd_map_shape *out);

#endif
