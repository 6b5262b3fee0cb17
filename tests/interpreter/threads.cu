// Kernels whose threads diverge, call, and wait for each other. Each sets y[i] for its thread i,
// from x.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

namespace cg = cooperative_groups;

#define KERNEL(name) extern "C" __global__ void name(const unsigned *x, unsigned *y, unsigned *work)
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define T threadIdx.x

KERNEL(collatz) {
  unsigned steps = 0;
  for (unsigned long long v = x[I] + 1; v != 1; steps++) {
    if (v % 2)
      v = 3 * v + 1;
    else
      v /= 2;
    if (steps == 90) break;
  }
  y[I] = steps;
}

// Each lane must have finished its own loop before the warp goes on together.
KERNEL(reconverges) {
  unsigned sum = 0;
  for (unsigned k = 0; k < x[I] % 7; k++) sum += x[k];
  y[I] = sum + __activemask();
}

KERNEL(switches) {
  unsigned v = x[I];
  switch (v % 11) {
    case 0: v += x[1]; break;
    case 1: v *= x[2]; break;
    case 2: v ^= x[3]; [[fallthrough]];
    case 3: v -= x[4]; break;
    case 4: y[I] = 4; return;
    case 5: v <<= 3; break;
    case 6: v |= x[5]; break;
    case 7: v &= x[6]; break;
    default: v = ~v;
  }
  y[I] = v;
}

__device__ __noinline__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
KERNEL(recurses) { y[I] = fibonacci(x[I] % 12); }

struct Shape {
  __device__ virtual unsigned area(unsigned side) const = 0;
};
struct Square : Shape {
  __device__ unsigned area(unsigned side) const override { return side * side; }
};
struct Cube : Shape {
  __device__ unsigned area(unsigned side) const override { return 6 * side * side; }
};
__device__ __noinline__ unsigned measure(const Shape *shape, unsigned side) {
  return shape->area(side);
}
__device__ unsigned plus_one(unsigned v) { return v + 1; }
__device__ unsigned doubled(unsigned v) { return v * 2; }
__constant__ unsigned (*STEPS[])(unsigned) = {plus_one, doubled};
KERNEL(dispatches) {
  Square square;
  Cube cube;
  y[I] = STEPS[x[I] / 2 % 2](measure(x[I] % 2 ? static_cast<Shape *>(&cube) : &square, x[I]));
}

struct Triple {
  char tag;
  double half;
  unsigned items[3];
};
__device__ __noinline__ Triple rotate(Triple t, unsigned by) {
  return {t.tag, t.half / 2, {t.items[by % 3], t.items[(by + 1) % 3], t.items[(by + 2) % 3]}};
}
KERNEL(passes_structs) {
  Triple t = rotate({3, 8.0, {x[I], 10, 20}}, x[I]);
  y[I] = t.tag + static_cast<unsigned>(t.half) + t.items[0] + 100 * t.items[2];
}

KERNEL(local_array) {
  unsigned counts[16] = {};
  for (unsigned k = 0; k < 20; k++) counts[(x[I] + x[k]) % 16]++;
  y[I] = counts[x[I] % 16];
}

KERNEL(exits_early) {
  __shared__ unsigned values[100];
  if (T >= 100) {
    y[I] = 0;
    return;
  }
  values[T] = x[I];
  __syncthreads();
  y[I] = values[99 - T];
}

KERNEL(syncs_apart) {
  __shared__ unsigned values[128];
  unsigned other;
  if (T % 2) {
    values[T] = x[I] + 1;
    __syncwarp();
    other = __shfl_xor_sync(~0U, values[T ^ 1], 3);
  } else {
    values[T] = x[I] * 3;
    __syncwarp();
    other = __shfl_xor_sync(~0U, values[T ^ 1] + 7, 3);
  }
  y[I] = other;
}

// The last two warps produce for the first two.
KERNEL(named_barriers) {
  __shared__ unsigned values[64];
  unsigned sum = 0;
  for (unsigned round = 0; round < 3; round++) {
    if (T >= 64) {
      values[T - 64] = x[I] + round;
      asm volatile("bar.arrive 1, 128;" ::: "memory");
      asm volatile("bar.sync 2, 128;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 128;" ::: "memory");
      sum += values[T];
      asm volatile("bar.arrive 2, 128;" ::: "memory");
    }
  }
  y[I] = sum;
}

__device__ void sync_by_atomics(unsigned *arrivals) {
  __threadfence();
  __syncthreads();
  if (T == 0) {
    atomicAdd(arrivals, 1);
    while (*static_cast<volatile unsigned *>(arrivals) < gridDim.x) continue;
    __threadfence();
  }
  __syncthreads();
}

KERNEL(locks) {
  while (atomicCAS(&work[0], 0, 1)) continue;
  __threadfence();
  *static_cast<volatile unsigned *>(&work[1]) = *static_cast<volatile unsigned *>(&work[1]) + x[I];
  __threadfence();
  atomicExch(&work[0], 0);
  sync_by_atomics(&work[2]);
  y[I] = work[1];
}

KERNEL(syncs_the_grid) {
  cg::grid_group grid = cg::this_grid();
  unsigned v = x[I];
  for (int round = 0; round < 2; round++) {
    work[I] = v;
    grid.sync();
    v += work[(I + 300) % grid.size()];
    grid.sync();
  }
  y[I] = v;
}

KERNEL(shares_in_a_cluster) {
  extern __shared__ unsigned values[];
  cg::cluster_group cluster = cg::this_cluster();
  values[T] = x[I];
  if (T == 0) values[128] = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(&values[128], 0), 1);
  unsigned next =
      cluster.map_shared_rank(values, (cluster.block_rank() + 1) % cluster.num_blocks())[T];
  cluster.sync();
  y[I] = next + *cluster.map_shared_rank(&values[128], 0);
  cluster.sync();
}

KERNEL(groups) {
  cg::thread_block block = cg::this_thread_block();
  unsigned sum = cg::reduce(cg::tiled_partition<8>(block), x[I], cg::plus<unsigned>());
  sum += cg::reduce(cg::tiled_partition<64>(block), x[I], cg::greater<unsigned>());
  y[I] = sum + cg::labeled_partition(cg::tiled_partition<32>(block), x[I] % 3).size();
}

KERNEL(sorts_and_scans) {
  using Sort = cub::BlockRadixSort<unsigned, 128, 1>;
  using Scan = cub::BlockScan<unsigned, 128>;
  __shared__ typename Sort::TempStorage sorting;
  __shared__ typename Scan::TempStorage scanning;
  unsigned keys[] = {x[I]};
  Sort(sorting).Sort(keys);
  Scan(scanning).InclusiveSum(keys[0], y[I]);
}

KERNEL(halves) {
  __half2 h =
      __hfma2(__floats2half2_rn(x[I] % 32, 1), __float2half2_rn(2), __floats2half2_rn(0.5F, 3));
  __nv_bfloat16 b = __hmax(__uint2bfloat16_rn(x[I] % 100), __float2bfloat16(40));
  y[I] = static_cast<unsigned>(2 * __low2float(h) + __high2float(h) + __bfloat162float(b));
}

// A large argument takes the library's slow way, through a call and a table.
KERNEL(libm) {
  double v = x[I];
  y[I] = static_cast<unsigned>(1000 * (3 + sin(v * 1e12) + cosf(v * 4096) + erf(v / 999) +
                                       log(v + 1) + pow(v, 0.3) + expf(v / 500)));
}

__device__ const unsigned TABLE[2][3] = {{1, 2}, {4, 5, 6}};
struct __attribute__((packed)) Entry {
  char scale;
  const unsigned *row;
};
__constant__ Entry ENTRIES[] = {{2, TABLE[0]}, {3, TABLE[1]}};
KERNEL(tables) {
  y[I] = ENTRIES[x[I] % 2].scale * ENTRIES[x[I] % 2].row[x[I] % 3] + "heddle"[x[I] % 6];
}

KERNEL(vectors) {
  uint4 v = reinterpret_cast<const uint4 *>(x)[I / 4];
  uchar2 bytes = reinterpret_cast<const uchar2 *>(x)[2 * I];
  y[I] = v.x + v.w + bytes.y +
         static_cast<unsigned>(static_cast<unsigned __int128>(x[I]) * ~0ULL / 3 >> 64);
}
