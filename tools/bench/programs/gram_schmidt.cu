// Factors a matrix as q r by the modified Gram-Schmidt process, which overwrites a.

// A heavy diagonal keeps the columns far from dependent.
__global__ void gram_schmidt_start(float *a, float *given, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) a[i * n + j] = given[i * n + j] + (i == j ? n : 0);
}

__global__ void gram_schmidt_norm(float *a, float *r, int n, int k) {
  if (blockIdx.x * blockDim.x + threadIdx.x == 0) {
    float sum = 0.0f;
    for (int i = 0; i < n; i++) sum += a[i * n + k] * a[i * n + k];
    r[k * n + k] = sqrtf(sum);
  }
}

__global__ void gram_schmidt_normalize(float *a, float *r, float *q, int n, int k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) q[i * n + k] = a[i * n + k] / r[k * n + k];
}

__global__ void gram_schmidt_project(float *a, float *r, float *q, int n, int k) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j > k && j < n) {
    float dot = 0.0f;
    for (int i = 0; i < n; i++) dot += q[i * n + k] * a[i * n + j];
    r[k * n + j] = dot;
    for (int i = 0; i < n; i++) a[i * n + j] -= dot * q[i * n + k];
  }
}
