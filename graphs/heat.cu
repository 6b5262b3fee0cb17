// One step of heat diffusion for `rows` rows. `src` has one more row on each side.
// The first and last columns keep their temperature.
__global__ void diffuse(const float *src, float *dst, int rows, int cols, float rate) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= (long long)rows * cols) return;
  const float *here = src + cols + i;
  int col = i % cols;
  bool is_edge = col == 0 || col == cols - 1;
  dst[i] =
      is_edge ? *here : *here + rate * (here[-cols] + here[cols] + here[-1] + here[1] - 4 * *here);
}
