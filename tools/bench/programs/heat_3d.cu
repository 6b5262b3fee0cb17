// A seven-point stencil in a cube whose faces keep their temperatures.
__global__ void heat_3d_step(float *from, float *to, int n) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  int i = blockIdx.z;
  if (i > 0 && i < n - 1 && j > 0 && j < n - 1 && k > 0 && k < n - 1) {
    int at = (i * n + j) * n + k;
    to[at] = 0.4f * from[at] + 0.1f * (from[at - n * n] + from[at + n * n] + from[at - n] +
                                       from[at + n] + from[at - 1] + from[at + 1]);
  }
}
