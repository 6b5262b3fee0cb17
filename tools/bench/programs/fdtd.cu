// Maxwell's equations on a staggered grid, driven along the first row.
__global__ void fdtd_ey(float *ey, float *hz, float *source, int n, int step) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) {
    if (i == 0)
      ey[j] = source[step];
    else
      ey[i * n + j] -= 0.5f * (hz[i * n + j] - hz[(i - 1) * n + j]);
  }
}

__global__ void fdtd_ex(float *ex, float *hz, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j > 0 && j < n) ex[i * n + j] -= 0.5f * (hz[i * n + j] - hz[i * n + j - 1]);
}

__global__ void fdtd_hz(float *hz, float *ex, float *ey, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n - 1 && j < n - 1) {
    float curl = ex[i * n + j + 1] - ex[i * n + j] + ey[(i + 1) * n + j] - ey[i * n + j];
    hz[i * n + j] -= 0.6f * curl;
  }
}
