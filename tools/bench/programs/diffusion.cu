// Speckle reducing anisotropic diffusion (Yu and Acton, 2002), with a fixed scale of speckle.
__global__ void diffusion_start(float *image, float *given, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) image[i * n + j] = expf(given[i * n + j]);
}

__global__ void diffusion_coefficient(float *image, float *north, float *south, float *west,
                                      float *east, float *c, int n, float speckle) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) {
    float here = image[i * n + j];
    float dn = image[max(i - 1, 0) * n + j] - here;
    float ds = image[min(i + 1, n - 1) * n + j] - here;
    float dw = image[i * n + max(j - 1, 0)] - here;
    float de = image[i * n + min(j + 1, n - 1)] - here;
    float gradient = (dn * dn + ds * ds + dw * dw + de * de) / (here * here);
    float laplacian = (dn + ds + dw + de) / here;
    float mean = 1.0f + 0.25f * laplacian;
    float variation = (0.5f * gradient - 0.0625f * laplacian * laplacian) / (mean * mean);
    float coefficient = 1.0f / (1.0f + (variation - speckle) / (speckle * (1.0f + speckle)));
    north[i * n + j] = dn;
    south[i * n + j] = ds;
    west[i * n + j] = dw;
    east[i * n + j] = de;
    c[i * n + j] = fminf(fmaxf(coefficient, 0.0f), 1.0f);
  }
}

__global__ void diffusion_update(float *image, float *north, float *south, float *west, float *east,
                                 float *c, int n, float rate) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < n && j < n) {
    float divergence = c[i * n + j] * (north[i * n + j] + west[i * n + j]) +
                       c[min(i + 1, n - 1) * n + j] * south[i * n + j] +
                       c[i * n + min(j + 1, n - 1)] * east[i * n + j];
    image[i * n + j] += 0.25f * rate * divergence;
  }
}
