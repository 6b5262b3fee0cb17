// The ways in which data can go from one place to another, and what each costs.
#ifndef HD_PASSES_COMMON_PATHS_H
#define HD_PASSES_COMMON_PATHS_H

#include "engine/ir/program.h"

// A path of two hops moves its data in up to this many chunks, so that the hops overlap.
enum { HD_MOST_CHUNKS = 8, HD_LEAST_CHUNK_BYTES = 1 << 20 };

static inline uint64_t hd_chunk_count(uint64_t bytes) {
  uint64_t count = bytes / HD_LEAST_CHUNK_BYTES;
  return count < 1 ? 1 : count > HD_MOST_CHUNKS ? (uint64_t)HD_MOST_CHUNKS : count;
}

typedef struct {
  uint32_t via;           // A relay device, HD_HOST, or HD_NONE for one hop.
  hd_link_medium medium;  // Of its first hop.
  double total_ns;        // From the end of a task until a task at the other end can start.
  double busy_ns;         // For which it takes up its slowest link.
} hd_path;

typedef struct {
  const hd_machine *machine;
  const uint32_t *relays;  // [from * device_count + to]: the best over NVLink, or HD_NONE.
} hd_paths;

hd_paths hd_find_paths(const hd_machine *machine, hd_arena *arena);

// The fastest for that many bytes: a direct copy, a relay, or through pinned host memory.
hd_path hd_path_between(const hd_paths *paths, uint32_t from, uint32_t to, uint64_t bytes);
hd_path hd_path_through_host(const hd_paths *paths, uint32_t from, uint32_t to, uint64_t bytes);

static inline double hd_crossing_ns(const hd_paths *paths, uint32_t from, uint32_t to,
                                    uint64_t bytes) {
  return from == to || !bytes ? 0 : hd_path_between(paths, from, to, bytes).total_ns;
}

#endif
