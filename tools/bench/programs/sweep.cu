// A recursive filter down the columns: each row moves towards the one above it.
__global__ void sweep_row(float *x, float *weight, int n, int i) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) x[i * n + j] += weight[i * n + j] * (x[(i - 1) * n + j] - x[i * n + j]);
}
