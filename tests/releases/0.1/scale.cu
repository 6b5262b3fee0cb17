struct Span {
  int count;
  float gain;
};

__constant__ float offset;

namespace lib {
template <typename T>
__global__ void scale(const T *x, T *y, Span span) {
  int i = STEP * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i < span.count) y[i] = span.gain * x[i] + offset;
}
}  // namespace lib
