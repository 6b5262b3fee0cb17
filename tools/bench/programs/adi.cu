// Solves a symmetric tridiagonal system along each row of x, and then along each column. The
// diagonal is b, and a couples each element to the one before it. Elimination overwrites b.
__global__ void adi_start(float *x, float *b, float *given, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) {
    x[i * n + j] = given[i * n + j];
    b[i * n + j] = 4.0f;
  }
}

__global__ void adi_rows_forward(float *x, float *a, float *b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    for (int j = 1; j < n; j++) {
      float factor = a[i * n + j] / b[i * n + j - 1];
      x[i * n + j] -= factor * x[i * n + j - 1];
      b[i * n + j] -= factor * a[i * n + j];
    }
  }
}

__global__ void adi_last_column(float *x, float *b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i * n + n - 1] /= b[i * n + n - 1];
}

__global__ void adi_rows_back(float *x, float *a, float *b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    for (int j = n - 2; j >= 0; j--)
      x[i * n + j] = (x[i * n + j] - a[i * n + j + 1] * x[i * n + j + 1]) / b[i * n + j];
  }
}

__global__ void adi_columns_forward(float *x, float *a, float *b, int n, int i) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) {
    float factor = a[i * n + j] / b[(i - 1) * n + j];
    x[i * n + j] -= factor * x[(i - 1) * n + j];
    b[i * n + j] -= factor * a[i * n + j];
  }
}

__global__ void adi_last_row(float *x, float *b, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) x[(n - 1) * n + j] /= b[(n - 1) * n + j];
}

__global__ void adi_columns_back(float *x, float *a, float *b, int n, int i) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) x[i * n + j] = (x[i * n + j] - a[(i + 1) * n + j] * x[(i + 1) * n + j]) / b[i * n + j];
}
