// Kernels that are written for one GPU.
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)

__global__ void where(int *out, int rows, int cols) {
  int z = blockIdx.z;
  if (X < cols && Y < rows)
    out[(z * rows + Y) * cols + X] = blockIdx.x + 10 * blockIdx.y + 100 * z +
                                     1000 * (gridDim.x + 10 * gridDim.y + 100 * gridDim.z);
}

__global__ void fdtd_e(float *ex, float *ey, const float *hz, int n) {
  if (X >= n || Y >= n) return;
  long long at = (long long)Y * n + X;
  if (Y > 0) ey[at] -= 0.5f * (hz[at] - hz[at - n]);
  if (X > 0) ex[at] -= 0.5f * (hz[at] - hz[at - 1]);
}

__global__ void fdtd_h(const float *ex, const float *ey, float *hz, int n) {
  long long at = (long long)Y * n + X;
  if (X < n - 1 && Y < n - 1) hz[at] -= 0.7f * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
}

// Here x goes down the rows.
__global__ void jacobi(float *next, const float *u, float *norm, int n) {
  if (X < 1 || X >= n - 1 || Y < 1 || Y >= n - 1) return;
  long long at = (long long)X * n + Y;
  float value = 0.25f * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]), change = value - u[at];
  next[at] = value;
  atomicAdd(norm, change * change);
}

// Each field streams along z in its own direction.
__global__ void lattice(float *to, const float *from, int n) {
  long long plane = (long long)n * n, field = plane * (n + 2);
  long long at = (blockIdx.z + 1) * plane + Y * n + X;
  if (X >= n || Y >= n) return;
  float mean = (from[at - plane] + from[field + at] + from[2 * field + at + plane]) / 3;
  for (int q = 0; q < 3; q++)
    to[q * field + at] = 0.5f * (mean + from[q * field + at + (q - 1) * plane]);
}

__global__ void planes(float *to, const float *from, int plane) {
  int at = (blockIdx.x + 1) * plane + threadIdx.x, field = plane * (gridDim.x + 2);
  for (int q = 0; q < 3; q++)
    to[q * field + at] = from[(2 - q) * field + at - plane] + from[q * field + at + plane];
}

__global__ void tally(const int *x, int n, unsigned *counts, int *least, unsigned *most, int *bits,
                      unsigned long long *total) {
  if (X >= n) return;
  atomicAdd(counts + (x[X] & 15), 1);
  atomicMin(least, x[X]);
  atomicMax(most, x[X]);
  atomicAnd(bits, x[X] | 0x500);
  atomicAdd(total, (unsigned long long)X << 24);
}

__global__ void histogram(const int *x, unsigned *counts) { atomicAdd(counts + x[X], 1); }

__global__ void shift(int *u, int n) {
  if (X + 64 < n) u[X] = u[X + 64];
}

__global__ void append(int *list, int *count) { list[atomicAdd(count, 1) & 255] = X; }

__global__ void scatter(int *to, const int *at) { to[at[X]] = X; }

__global__ void mixed_atomics(int *y) {
  atomicAdd(y, 1);
  atomicMax(y, X);
}

__global__ void atomics_by_arch(int *y) {
#if __CUDA_ARCH__ >= 800
  atomicAdd(y, 1);
#else
  y[1 + X] = atomicAdd(y, 1);
#endif
}

__global__ void up_to(int *y, const int *x, const int *count) {
  if (X < *count) y[X] = x[X];
}

__global__ void pick(int *y, const int *x, int bad) { y[X] = x[X == bad ? x[0] + 9999 : X]; }

__device__ __noinline__ int own_block() { return blockIdx.x; }
__global__ void calls(int *y) { y[X] = own_block(); }

__global__ void indirect(const void *table) { (*(int *const *)table)[X] = 1; }

struct Table {
  int values[8189];
};
__global__ void look_up(int *y, Table table) { y[X] = table.values[3]; }

__global__ void nothing() {}
