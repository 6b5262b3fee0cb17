// Kernels that a careless rewrite would get wrong. Each reads what its neighbours in the graph have
// just written, and its result depends on its own place in its own grid.
#include <cuda_pipeline_primitives.h>

#define ARGS                                                                                  \
  unsigned *__restrict__ out, const unsigned *__restrict__ a, const unsigned *__restrict__ b, \
      int n, unsigned seed
#define EACH(i) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)

__device__ __forceinline__ unsigned mix(unsigned x, unsigned y) {
  unsigned sum = x * 2654435761u + y;
  return sum << 11 | sum >> 21;
}

__global__ void cube(ARGS) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int threads = blockDim.x * blockDim.y * blockDim.z;
  for (int i = block * threads + thread; i < n; i += gridDim.x * gridDim.y * gridDim.z * threads)
    out[i] = mix(mix(a[i], b[n - 1 - i]), seed + blockIdx.y + 16 * blockIdx.z + 256 * gridDim.z);
}

__global__ void strides(ARGS) {
  EACH(i) out[i] = mix(mix(a[n - 1 - i], b[i]), seed + gridDim.x + 64 * blockDim.x + gridDim.z);
}

__global__ void __launch_bounds__(256, 2) bounded(ARGS) {
  EACH(i) {
    float x = a[i] * 1e-3f, y = b[n - 1 - i] * 1e-9f;
    out[i] = mix(__float_as_uint(sinf(x) * y + x / (y + 1) - y * y), seed);
  }
}

__global__ void cached(ARGS) {
  EACH(i) {
    unsigned hinted;
    asm("ld.global.nc.L1::no_allocate.L2::128B.u32 %0, [%1];" : "=r"(hinted) : "l"(b + i));
    out[i] = mix(mix(__ldg(a + n - 1 - i), a[(i + 1) % n]), hinted + seed);
  }
}

// Only a part of a block's first warp gets to the barrier.
__global__ void leaves(ARGS) {
  __shared__ unsigned tile[20];
  if (threadIdx.x >= 20) return;
  tile[threadIdx.x] = b[threadIdx.x % n];
  __syncthreads();
  for (int i = blockIdx.x * 20 + threadIdx.x; i < n; i += gridDim.x * 20)
    out[i] = mix(a[n - 1 - i], tile[19 - threadIdx.x] + seed);
}

// Its barriers count its threads, and some of those return after the last.
__global__ void tiles(ARGS) {
  __shared__ unsigned tile[256];
  extern __shared__ unsigned extra[];
  tile[threadIdx.x] = a[(threadIdx.x + blockIdx.x) % n];
  extra[threadIdx.x] = b[threadIdx.x % n];
  seed += __syncthreads_count(threadIdx.x % 3);
  seed += __syncthreads_and(threadIdx.x < n) << 16;
  unsigned far = blockDim.x - 1 - threadIdx.x;
  unsigned x = __shfl_xor_sync(~0u, mix(tile[far], extra[far]), 5);
  if (threadIdx.x % 2) return;
  EACH(i) {
    out[i] = mix(x, seed + a[i]);
    if (i + 1 < n) out[i + 1] = mix(x, b[i]);
  }
}

__global__ void counts(ARGS) { EACH(i) atomicAdd(&out[(a[i] + seed) % n], b[i] | 1); }

__device__ __noinline__ unsigned fetch(const unsigned *__restrict__ from, int i) {
  return __ldg(from + i);
}
__device__ __noinline__ unsigned fetch_twice(const unsigned *from, int i, int j) {
  return mix(fetch(from, i), fetch(from, j));
}

__global__ void helped(ARGS) {
  EACH(i) out[i] = mix(fetch_twice(a, i, n - 1 - i), fetch(b, i) + seed);
}

__device__ __noinline__ unsigned place() { return blockIdx.x + 16 * gridDim.x + 256 * blockIdx.z; }

__global__ void placed(ARGS) { EACH(i) out[i] = mix(a[n - 1 - i] + place(), b[i] + seed); }

__constant__ unsigned primes[4] = {3, 5, 7, 11};

__global__ void tabled(ARGS) { EACH(i) out[i] = mix(a[n - 1 - i] * primes[i % 4], b[i] + seed); }

struct Box {
  signed char small;
  double large;
  unsigned short medium;
};

__global__ void boxed(ARGS, bool flag, Box box, float4 quad, short last) {
  EACH(i)
  out[i] = mix(a[n - 1 - i] + box.small + box.medium * flag + last,
               b[i] + seed + int(box.large * quad.w + quad.x));
}

__global__ void staged(ARGS) {
  __shared__ unsigned tile[256];
  EACH(i) {
    __pipeline_memcpy_async(&tile[threadIdx.x], a + n - 1 - i, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[i] = mix(tile[threadIdx.x], b[i] + seed);
  }
}

#ifdef WITH_GLOBAL
__device__ unsigned kept[64];

// What one launch leaves in the variable, the next finds there.
__global__ void remembers(ARGS) {
  EACH(i) out[i] = mix(a[n - 1 - i], b[i] + seed) + (i < 64 ? kept[i] += a[i] : 0);
}
#endif
