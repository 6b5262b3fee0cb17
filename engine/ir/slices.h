// A measured run: what ran on each device, and when.
#ifndef HD_IR_SLICES_H
#define HD_IR_SLICES_H

#include "engine/ir/program.h"

// One step, or a launch of several, in one round of one replay.
typedef struct {
  uint32_t device;
  const char *name;  // "sweep[0] + sweep[1]", or "copy u[3:4] 0 -> 1".
  hd_strings nodes;  // The names of the tasks whose work it did; none for a transfer or a fill.
  hd_ids steps;      // The same, as steps of the plan.
  // If it only moved data between two places: those places, and the size. Else HD_NONE and 0.
  uint32_t from, to;
  uint64_t bytes;
  uint64_t replay;            // From 1.
  uint64_t start_ns, end_ns;  // On one clock for all devices, of any origin.
  uint32_t sharer_count;      // How many other slices its launch has.
  bool is_estimated;  // Its times are its share of a launch in which it took turns with others.
  uint64_t left_out;  // How many later runs of the step in this replay have no slice.
} hd_slice;

// In any order.
typedef HD_VEC(hd_slice) hd_slices;

// What a trace file holds.
typedef struct {
  const char *backend;
  hd_slices slices;
} hd_measured;

// One replay, from the start of its first slice to the end of its last.
typedef struct {
  uint64_t replay, start_ns, end_ns;
  uint32_t replay_count;  // How many replays the slices cover.
} hd_replay_extent;

// The sum of their `left_out`.
uint64_t hd_slices_left_out(const hd_slices *slices);

// The replay of median length, or the shorter of the middle two. There must be a slice.
hd_replay_extent hd_median_replay(const hd_slices *slices, hd_arena *arena);

// "f32[8, 4]". A trace notes this for each of the user's buffers, to tell which graph it is of.
const char *hd_buffer_signature(const hd_buffer *buffer, hd_arena *arena);

#endif
