// Brings the system a x = b to upper triangular form, and keeps the multipliers in m.

// A heavy diagonal makes pivoting needless.
__global__ void elimination_start(float *a, float *b, float *given, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) {
    a[i * n + j] = given[i * n + j] + (i == j ? n : 0);
    if (j == 0) b[i] = 1.0f;
  }
}

__global__ void elimination_multipliers(float *m, float *a, int n, int k) {
  int i = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  m[i * n + k] = a[i * n + k] / a[k * n + k];
}

__global__ void elimination_update(float *m, float *a, float *b, int n, int k) {
  int i = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  int j = k + blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= n || j >= n) return;
  a[i * n + j] -= m[i * n + k] * a[k * n + j];
  if (j == k) b[i] -= m[i * n + k] * b[k];
}
