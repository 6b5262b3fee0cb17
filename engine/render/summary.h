// The figures that every format shows.
#ifndef HD_RENDER_SUMMARY_H
#define HD_RENDER_SUMMARY_H

#include "engine/ir/plan.h"

// Data that leaves one device for another.
typedef struct {
  const hd_use *source;
  uint32_t to;
  uint64_t bytes;
  double rounds;  // In one replay.
} hd_crossing;

typedef struct {
  uint32_t graph_counts[HD_MAX_DEVICES];
  uint32_t kernel_launch_count;
  uint32_t wait_count;
  HD_VEC(hd_crossing) crossings;
} hd_summary;

hd_summary hd_summarize(const hd_plan *plan, hd_arena *arena);

#endif
