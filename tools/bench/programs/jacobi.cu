// Each inner point becomes the mean of itself and its four neighbours.
__global__ void jacobi_average(float *a, float *b, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i > 0 && i < n - 1 && j > 0 && j < n - 1)
    b[i * n + j] = 0.2f * (a[i * n + j] + a[(i - 1) * n + j] + a[(i + 1) * n + j] +
                           a[i * n + j - 1] + a[i * n + j + 1]);
}

__global__ void jacobi_copy(float *a, float *b, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i > 0 && i < n - 1 && j > 0 && j < n - 1) a[i * n + j] = b[i * n + j];
}
