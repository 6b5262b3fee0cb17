// Kernels for random programs over arrays of `rows` by `cols` words. Each takes the same arguments,
// and none has a race, though `other` may be `out`, and so may `in` for those named own_*.
#define KERNEL(name)                                                                        \
  extern "C" __global__ void name(unsigned *out, const unsigned *in, const unsigned *other, \
                                  int rows, int cols, int k)
#define PLACE                                    \
  int j = blockIdx.x * blockDim.x + threadIdx.x; \
  int i = blockIdx.y * blockDim.y + threadIdx.y; \
  int at = i * cols + j;                         \
  bool is_inside = i < rows && j < cols

__device__ inline unsigned mix(unsigned a, unsigned b) { return (a << 5 | a >> 27) + 3 * b + 1; }

KERNEL(fill) {
  PLACE;
  if (is_inside) out[at] = mix(in[at], k + gridDim.x + 7 * gridDim.y + blockDim.z + threadIdx.z);
}

KERNEL(own_pair) {
  PLACE;
  if (is_inside) out[at] = mix(in[at], other[at]);
}

KERNEL(own_corner) {
  PLACE;
  if (is_inside && i >= 9 * k && j > 11 * k) out[at] += mix(in[at], k);
}

KERNEL(own_sides) {
  PLACE;
  if (!is_inside) return;
  if (i == k)
    out[k * cols + j] = 5;
  else if (in[at] & 4)
    out[at] = mix(in[at], other[at]) / (k + 1);
}

// It reads back its store where the pointers are equal.
KERNEL(own_twice) {
  PLACE;
  if (!is_inside) return;
  out[at] = in[at] + k;
  if (other[at] & 1) out[at] = mix(other[at], 2);
}

KERNEL(own_choice) {
  PLACE;
  if (is_inside) out[at] = mix((in[at] & 2 ? in : other)[at], k);
}

KERNEL(own_byte) {
  PLACE;
  if (is_inside) ((unsigned char *)out)[4 * at + k % 4] = ((const unsigned char *)in)[4 * at] + 1;
}

KERNEL(own_vector) {
  PLACE;
  if (i >= rows || j >= cols / 2) return;
  uint2 v = ((const uint2 *)in)[i * (cols / 2) + j];
  ((uint2 *)out)[i * (cols / 2) + j] = make_uint2(mix(v.y, k), v.x);
}

KERNEL(own_long) {
  PLACE;
  if (i < rows && j < cols / 2)
    ((unsigned long long *)out)[i * (cols / 2) + j] =
        3 * ((const unsigned long long *)in)[i * (cols / 2) + j] + k;
}

KERNEL(own_loop) {
  PLACE;
  if (!is_inside) return;
  unsigned x = in[at];
#pragma unroll 1
  for (int round = 0; round <= k; round++) x = mix(x, round);
  out[at] = x;
}

// A grid-stride loop over the rows of each column.
KERNEL(strided) {
  PLACE;
  if (i >= 3 || j >= cols) return;
  for (int row = i; row < rows; row += 3) out[row * cols + j] = mix(in[row * cols + j], k);
}

KERNEL(own_atomic) {
  PLACE;
  if (is_inside) atomicXor(out + at, in[at] >> 1);
}

KERNEL(own_divided) {
  PLACE;
  if (is_inside) out[at / cols * cols + at % cols] = mix(in[at], at / cols);
}

// An assembler that saw through the first would work out the second by itself.
KERNEL(own_constant) {
  PLACE;
  if (is_inside) ((float *)out)[at] = 0.7f;
}

KERNEL(own_sine) {
  PLACE;
  if (is_inside) ((float *)out)[at] = __sinf(__uint_as_float(in[at] & 0x3fffffff));
}

KERNEL(own_double) {
  PLACE;
  if (is_inside) out[at] = __double2hiint(in[at] * 1.25 + k) ^ other[at];
}

// It has 4 KiB of local memory.
KERNEL(own_table) {
  PLACE;
  if (!is_inside) return;
  unsigned table[1024], x = in[at];
  table[x % 1024] = k;
  table[(x + k) % 1024] = x;
  out[at] = table[(x + (x & 1) * k) % 1024];
}

// Neighbours in a block meet in shared memory.
KERNEL(own_tile) {
  __shared__ unsigned tile[256];
  PLACE;
  int rank = threadIdx.y * blockDim.x + threadIdx.x;
  tile[rank] = is_inside ? in[at] : k;
  __syncthreads();
  if (is_inside) out[at] = mix(tile[rank], tile[rank ? rank - 1 : 0]);
}

// And here in global memory.
KERNEL(within_block) {
  PLACE;
  if (is_inside && threadIdx.x > 0) out[at] = mix(in[at - 1], other[at]);
}

KERNEL(shifted) {
  PLACE;
  if (is_inside && at + k - 2 >= 0 && at + k - 2 < rows * cols) out[at] = mix(in[at + k - 2], k);
}

KERNEL(stencil) {
  PLACE;
  if (i > 0 && i < rows - 1 && j > 0 && j < cols - 1)
    out[at] = mix(in[at - 1] + in[at + cols], in[at + 1] ^ in[at - cols]);
}

KERNEL(clamped) {
  PLACE;
  if (is_inside)
    out[at] = mix(in[min(i + 3 * k, rows - 1) * cols + j], in[max(i - k, 0) * cols + j]);
}

KERNEL(from_row) {
  PLACE;
  if (is_inside) out[at] = mix(in[k * cols + j], other[at]);
}

KERNEL(gathered) {
  PLACE;
  if (is_inside) out[at] = mix(in[i * cols + other[at] % 4], k);
}
