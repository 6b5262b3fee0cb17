#include "tools/bench/programs_arrays.h"

#include "tools/bench/gpu.h"

namespace {

constexpr size_t kBlocks = 2048, kThreads = 256;

__device__ Differences found;

__global__ void Fill(uint32_t *words, size_t count, bool is_float, uint32_t seed) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    uint64_t hash = (i + 1 + (uint64_t{seed} << 40)) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    uint32_t bits = hash >> 40;
    words[i] = is_float ? __float_as_uint(bits * 0x1p-24f) : bits % 10 - 4;
  }
}

__global__ void Count(const uint32_t *got, const uint32_t *wanted, size_t count, bool is_float) {
  unsigned long long unequal = 0, far = 0;
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    float a = __uint_as_float(got[i]), b = __uint_as_float(wanted[i]);
    bool is_close = isfinite(b) && fabsf(a - b) <= 1e-5f + 1e-3f * fabsf(b);
    unequal += got[i] != wanted[i];
    far += is_float ? !is_close : got[i] != wanted[i];
  }
  if (unequal) atomicAdd(&found.unequal, unequal);
  if (far) atomicAdd(&found.far, far);
}

}  // namespace

void FillWithNoise(uint32_t *words, size_t count, bool is_float, uint32_t seed) {
  Fill<<<kBlocks, kThreads>>>(words, count, is_float, seed);
  CHECK_CUDA(cudaGetLastError());
  CHECK_CUDA(cudaDeviceSynchronize());
}

Differences Compare(const uint32_t *got, const uint32_t *wanted, size_t count, bool is_float) {
  Differences differences = {};
  CHECK_CUDA(cudaMemcpyToSymbol(found, &differences, sizeof differences));
  Count<<<kBlocks, kThreads>>>(got, wanted, count, is_float);
  CHECK_CUDA(cudaGetLastError());
  CHECK_CUDA(cudaMemcpyFromSymbol(&differences, found, sizeof differences));
  return differences;
}
