// For the files whose loops take all of a warp's lanes at once. Whatever follows it may use AVX2.
#ifndef HD_INTERPRETER_LANES_H
#define HD_INTERPRETER_LANES_H

#include <string.h>

#include "engine/interpreter/state.h"

#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2,fma")
#endif

#define HD_ALWAYS_INLINE static inline __attribute__((always_inline))

#define HD_FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
static const uint32_t HD_LANE_BITS[HD_LANES] = {
    HD_FOUR_BITS(0),  HD_FOUR_BITS(4),  HD_FOUR_BITS(8),  HD_FOUR_BITS(12),
    HD_FOUR_BITS(16), HD_FOUR_BITS(20), HD_FOUR_BITS(24), HD_FOUR_BITS(28)};

// Copies the lanes in `mask`, each of 4 or 8 bytes.
HD_ALWAYS_INLINE void hd_write_lanes(void *restrict to, const void *restrict from, size_t bytes,
                                     uint32_t mask) {
  if (mask == HD_ALL_LANES && bytes == 4) {
    for (uint32_t lane = 0; lane < HD_LANES; lane++)
      ((uint32_t *)to)[lane] = ((const uint32_t *)from)[lane];
  } else if (mask == HD_ALL_LANES) {
    for (uint32_t lane = 0; lane < HD_LANES; lane++)
      ((uint64_t *)to)[lane] = ((const uint64_t *)from)[lane];
  } else if (bytes == 4) {
    for (uint32_t lane = 0; lane < HD_LANES; lane++) {
      uint32_t *own = (uint32_t *)to + lane;
      *own ^=
          (*own ^ ((const uint32_t *)from)[lane]) & -(uint32_t)((mask & HD_LANE_BITS[lane]) != 0);
    }
  } else {
    for (uint32_t lane = 0; lane < HD_LANES; lane++) {
      uint64_t *own = (uint64_t *)to + lane;
      *own ^=
          (*own ^ ((const uint64_t *)from)[lane]) & -(uint64_t)((mask & HD_LANE_BITS[lane]) != 0);
    }
  }
}

#endif
