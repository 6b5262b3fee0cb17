// A plugin with a CUDA runtime of its own, for test_external.py.
#include <heddle/heddle.h>

template <typename T, int kFactor>
__global__ void Scale(const T *from, T *to, int count, T plus) {
  extern __shared__ unsigned char room[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T *own = reinterpret_cast<T *>(room) + threadIdx.x;
  if (i >= count) return;
  *own = from[i] * kFactor + plus;
  to[i] = *own;
}

static int ScaleOnStream(const heddle_host_call *call, const int *from) {
  int count = static_cast<int>(call->views[0].count);
  Scale<int, 5><<<(count + 63) / 64, 64, 256, static_cast<cudaStream_t>(call->stream)>>>(
      from, *static_cast<int **>(call->args[1]), count, *static_cast<int *>(call->args[2]));
  return cudaGetLastError();
}

static int Launch(const heddle_host_call *call) {
  return ScaleOnStream(call, *static_cast<int **>(call->args[0]));
}

static int LaunchThroughPool(const heddle_host_call *call) {
  auto stream = static_cast<cudaStream_t>(call->stream);
  size_t bytes = call->views[0].count * sizeof(int);
  int *copy;
  return cudaMallocAsync(&copy, bytes, stream) ||
         cudaMemcpyAsync(copy, *static_cast<int **>(call->args[0]), bytes, cudaMemcpyDefault,
                         stream) ||
         ScaleOnStream(call, copy) || cudaFreeAsync(copy, stream);
}

static int OnHost(const heddle_host_call *call) {
  int *from = *static_cast<int **>(call->args[0]), *to = *static_cast<int **>(call->args[1]);
  for (size_t i = 0; i < call->views[0].count; i++)
    to[i] = from[i] * 7 + *static_cast<int *>(call->args[2]);
  return 0;
}

HEDDLE_PLUGIN(plugin) {
  heddle_external_kernel kernels[] = {{sizeof kernels[0], "times3"},
                                      {sizeof kernels[0], "times5"},
                                      {sizeof kernels[0], "pooled5"},
                                      {sizeof kernels[0], "times7", OnHost}};
  kernels[0].global = HEDDLE_GLOBAL(Scale<int, 3>);
  kernels[1].enqueue = Launch;
  kernels[2].enqueue = LaunchThroughPool;
  for (const heddle_external_kernel &kernel : kernels) plugin->offer(plugin, &kernel);
  return 0;
}
