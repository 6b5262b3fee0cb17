// What every format shows of a plan, worked out once. Times are estimates.
#ifndef HD_RENDER_SUMMARY_H
#define HD_RENDER_SUMMARY_H

#include "engine/ir/executable.h"
#include "engine/ir/fusion.h"

// In the first round of the loops around it.
typedef struct {
  double start_ns, end_ns;
} hd_interval;

static inline double hd_interval_ns(hd_interval time) { return time.end_ns - time.start_ns; }

// One instance of a node, which may take several tasks.
typedef struct {
  uint32_t task;  // Its first, in the program as written.
  uint32_t device;
  const char *reason;
  hd_interval time;
} hd_node_summary;

typedef struct {
  uint32_t block, segment;
  double rounds;  // In one replay, at most.
  hd_interval time;
  uint32_t link;             // In `links`, or HD_NONE.
  const hd_command *launch;  // The first that runs it; NULL where nothing is rewritten.
  uint32_t launch_number;    // Among the kernel launches, from 1.
  uint32_t lane_count;       // Of that launch.
} hd_step_summary;

typedef struct {
  hd_strings nodes;
  uint32_t graph_count;
  double busy_ns;  // In one replay.
} hd_device_summary;

// One way, between two places. Bytes and times are those of one replay.
typedef struct {
  uint32_t from, to;
  const char *kind;  // "NV2", "switch", "host link" ...
  double bytes_per_second, latency_ns;
  uint32_t copy_count;
  double bytes, busy_ns;
} hd_link_summary;

// The chain of steps that ends last. Each waits for the one before it, or for its device.
typedef struct {
  hd_ids steps;
  const double *shares_ns;  // Of each, in all its rounds.
  double work_ns, copies_ns;
  double rest_ns;  // Of the replay: launches, events and idle time.
} hd_critical_path;

// When an allocation holds something that is still needed: in each round of `block`.
typedef struct {
  uint32_t block;  // HD_NONE for an allocation that nothing uses.
  hd_interval time;
} hd_lifetime;

// Nodes or loops that got the same rewrite, or missed one for the same reason.
typedef struct {
  const char *what;  // "batched", "left alone" ...
  const char *why;
  hd_strings names;
} hd_rewrite_summary;

typedef struct {
  const char *text;
  hd_pos pos;
  uint32_t step;  // That it is about, or HD_NONE.
} hd_advice;

typedef struct {
  const hd_plan *plan;
  const hd_executable *exe;
  HD_VEC(hd_node_summary) nodes;
  hd_step_summary *steps;
  hd_device_summary *devices;
  HD_VEC(hd_link_summary) links;  // Those in use, the busiest first.
  hd_ids crossings;               // The steps that use them.
  double crossing_bytes;
  uint32_t kernel_launch_count, wait_count;
  hd_critical_path critical_path;
  hd_lifetime *lifetimes;  // By allocation.
  HD_VEC(hd_rewrite_summary) rewrites;
  HD_VEC(hd_advice) advice;
} hd_summary;

const hd_summary *hd_summarize(const hd_plan *plan, const hd_executable *exe, hd_arena *arena);

// All the rounds of a block.
hd_interval hd_block_time(const hd_plan *plan, uint32_t block);

#endif
