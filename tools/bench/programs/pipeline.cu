// Six element-wise stages, each of which reads what the one before it wrote.
__global__ void pipeline_scale(float *in, float *out, int n, float gain) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = gain * in[i];
}

__global__ void pipeline_shift(float *in, float *out, int n, float offset) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + offset;
}

__global__ void pipeline_rectify(float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] > 0.0f ? in[i] : -0.5f * in[i];
}

__global__ void pipeline_clamp(float *in, float *out, int n, float lo, float hi) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = fminf(fmaxf(in[i], lo), hi);
}

__global__ void pipeline_smooth(float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * in[i] * (3.0f - 2.0f * in[i]);
}

__global__ void pipeline_blend(float *in, float *out, int n, float weight) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] += weight * (in[i] - out[i]);
}
