// Fills and compares arrays of f32 or i32 on the GPU, since they are too large to fetch. Each call
// waits for its work, and a failure throws.
#ifndef TOOLS_BENCH_PROGRAMS_ARRAYS_H
#define TOOLS_BENCH_PROGRAMS_ARRAYS_H

#include <cstddef>
#include <cstdint>

// Floats from 0 up to 1, or integers from -4 to 5.
void FillWithNoise(uint32_t *words, size_t count, bool is_float, uint32_t seed);

// Counts of elements.
struct Differences {
  unsigned long long unequal;  // In their bits.
  unsigned long long far;      // By more than rounding explains, or not finite.
};

Differences Compare(const uint32_t *got, const uint32_t *wanted, size_t count, bool is_float);

#endif
