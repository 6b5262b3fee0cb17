// Each inner element of `out` mixes the neighbours of that of `in`.
template <typename T>
__device__ void mix(T *out, const T *in, int n, unsigned k) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < 1 || i >= n - 1 || j < 1 || j >= n - 1) return;
  int at = i * n + j;
  out[at] = 3 * in[at - n] + 5 * in[at + n] + 7 * in[at - 1] + (in[at + 1] >> 1) + k;
}

__global__ void mix_u32(unsigned *out, const unsigned *in, int n, unsigned k) {
  mix(out, in, n, k);
}

__global__ void mix_u8(unsigned char *out, const unsigned char *in, int n, unsigned k) {
  mix(out, in, n, k);
}
