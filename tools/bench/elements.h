// Host arrays for the benchmarks, and the checks of their results.
#ifndef TOOLS_BENCH_ELEMENTS_H
#define TOOLS_BENCH_ELEMENTS_H

#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "tools/bench/noise.h"
#include "tools/bench/session.h"

// Finite values only.
struct Bf16 {
  Bf16() = default;
  explicit Bf16(float value) {
    uint32_t wide;
    memcpy(&wide, &value, sizeof wide);
    bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const {
    uint32_t wide = static_cast<uint32_t>(bits) << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
  }

  uint16_t bits;
};

template <typename T>
std::vector<T> Noise(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; i++)
    values[i] = std::is_integral_v<T> ? T(NoiseBits(i)) : T(NoiseFloat(i));
  return values;
}

template <typename T>
std::vector<T> ReadBuffer(Session &session, const char *buffer, size_t count) {
  std::vector<T> values(count);
  session.Read(buffer, values.data(), count * sizeof(T));
  return values;
}

// `wanted` gives the element at an index.
template <typename T, typename Wanted>
void RequireEqual(const std::vector<T> &got, Wanted wanted) {
  for (size_t i = 0; i < got.size(); i++)
    if (got[i] != wanted(i))
      throw std::runtime_error("element " + std::to_string(i) + " is " + std::to_string(got[i]) +
                               ", not " + std::to_string(wanted(i)));
}

// By the norm of the difference over that of `wanted`. NaN fails, and so does wanting all zeros.
template <typename T, typename U>
void RequireClose(const std::vector<T> &got, const std::vector<U> &wanted, double tolerance) {
  double difference = 0, norm = 0;
  for (size_t i = 0; i < got.size(); i++) {
    double a = got[i], b = wanted[i];
    difference += (a - b) * (a - b);
    norm += b * b;
  }
  double error = std::sqrt(difference / norm);
  if (!(error <= tolerance))
    throw std::runtime_error("the result's relative error is " + std::to_string(error));
}

#endif
