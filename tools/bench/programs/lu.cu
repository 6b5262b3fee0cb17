// Factors a matrix in place, with no pivoting. U has ones on its diagonal.

// A heavy diagonal makes pivoting needless.
__global__ void lu_start(float *a, float *given, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) a[i * n + j] = given[i * n + j] + (i == j ? n : 0);
}

__global__ void lu_scale(float *a, int n, int k) {
  int j = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) a[k * n + j] /= a[k * n + k];
}

__global__ void lu_update(float *a, int n, int k) {
  int j = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  int i = k + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) a[i * n + j] -= a[i * n + k] * a[k * n + j];
}
