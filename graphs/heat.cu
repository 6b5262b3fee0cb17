// One step of heat diffusion on a plate of n by n. Its edges keep their temperature.
__global__ void diffuse(const float *src, float *dst, int n, float rate) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < 1 || row >= n - 1 || col < 1 || col >= n - 1) return;
  long long at = (long long)row * n + col;
  dst[at] = src[at] + rate * (src[at - n] + src[at + n] + src[at - 1] + src[at + 1] - 4 * src[at]);
}
