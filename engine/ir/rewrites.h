// The ways in which a replay may differ from the file's nodes, launched one by one.
#ifndef HD_IR_REWRITES_H
#define HD_IR_REWRITES_H

#include <stdint.h>

enum {
  HD_REWRITE_FUSE = 1 << 0,      // Several maps and reductions as one kernel.
  HD_REWRITE_UNROLL = 1 << 1,    // Several rounds of a short loop in one graph.
  HD_REWRITE_COPIES = 1 << 2,    // Small copies as kernels, and adjacent copies as one.
  HD_REWRITE_BATCH = 1 << 3,     // Independent launches of one kernel as one.
  HD_REWRITE_MIX = 1 << 4,       // Different kernels in one launch.
  HD_REWRITE_CHAIN = 1 << 5,     // One-block launches in a row, inside one block.
  HD_REWRITE_EARLY = 1 << 6,     // A launch starts before the one that it follows has ended.
  HD_REWRITE_CACHE = 1 << 7,     // An order that finds more data in the cache.
  HD_REWRITE_MERGE = 1 << 8,     // Launches whose blocks depend only on their own, as one kernel.
  HD_REWRITE_DROP = 1 << 9,      // Blocks that write nothing are not launched.
  HD_REWRITE_PACK = 1 << 10,     // Tiny blocks side by side in one.
  HD_REWRITE_COARSEN = 1 << 11,  // A thread does the work of several blocks, interleaved.
  HD_REWRITE_BANDS = 1 << 12,    // Large launches in a row go through the cache a band at a time.
  HD_REWRITE_FLAGS = 1 << 13,    // A loop that spans devices is one graph on each.
  HD_REWRITE_LARGE = 1 << 14,    // Rewrite even where the estimates say that it will not pay.
  // Other values than the estimates choose, for `heddle tune` to try.
  HD_REWRITE_COARSER = 1 << 15,
  HD_REWRITE_FINER = 1 << 16,
  HD_REWRITE_THICKER = 1 << 17,  // Bands.
  HD_REWRITE_THINNER = 1 << 18,
};

// A set of those.
typedef uint32_t hd_rewrites;

enum { HD_REWRITE_COUNT = 19, HD_USUAL_REWRITES = HD_REWRITE_LARGE - 1 };

// The word for rewrite `1 << bit` in profiles.
static inline const char *hd_rewrite_name(uint32_t bit) {
  static const char *const NAMES[HD_REWRITE_COUNT] = {
      "fuse",  "unroll",  "copies", "batch",   "mix",     "chain", "early",
      "cache", "merge",   "drop",   "pack",    "coarsen", "bands", "flags",
      "large", "coarser", "finer",  "thicker", "thinner"};
  return NAMES[bit];
}

#endif
