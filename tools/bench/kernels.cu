// The benchmark's kernels. nvcc compiles this text for the baselines, and Heddle is given the same.
// Both take the same arguments, and a block covers 1,024 floats.

extern "C" __global__ void blend(float *out, const float *a, const float *b, const float *c,
                                 float bias) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 u = ((const float4 *)a)[i], v = ((const float4 *)b)[i], w = ((const float4 *)c)[i];
  ((float4 *)out)[i] =
      make_float4(fmaf(u.x + v.x + w.x, 0.33f, bias), fmaf(u.y + v.y + w.y, 0.33f, bias),
                  fmaf(u.z + v.z + w.z, 0.33f, bias), fmaf(u.w + v.w + w.w, 0.33f, bias));
}

// Long, but far too small to fill a GPU: the loop of graphs/five_kernels.yaml.
extern "C" __global__ void churn(float *out, const float *a, const float *, const float *,
                                 float bias) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned x = __float_as_uint(a[4 * i] + bias);
  for (int round = 0; round < 100000; round++) x = (x ^ x >> 15) * 2654435761u + 1;
  ((float4 *)out)[i] = make_float4(x & 255, x >> 8 & 255, x >> 16 & 255, x >> 24);
}
