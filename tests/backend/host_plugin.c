// A plugin of host functions, for test_external.py. -DFAULT=N makes it a bad one.
#include <heddle/heddle.h>
#include <stdio.h>

// Of a matrix with any strides, into a vector.
static int sum_rows(const heddle_host_call *call) {
  const heddle_view *view = &call->views[0];
  const float *from = *(float **)call->args[0];
  float *to = *(float **)call->args[1], gain = *(float *)call->args[2];
  if (gain < 0) return 7;
  for (int64_t row = 0; row < view->shape.extents[0]; row++) {
    to[row] = 0;
    for (int64_t column = 0; column < view->shape.extents[1]; column++)
      to[row] += gain * from[row * view->strides[0] + column * view->strides[1]];
  }
  return 0;
}

static int describe(const heddle_host_call *call) {
  printf("%s on %u of gpu %d: grid %u, %s\n", call->node, call->device, call->gpu, call->grid[0],
         (const char *)call->user);
  return 0;
}

HEDDLE_PLUGIN(plugin) {
  heddle_external_kernel kernels[] = {
      {.size = sizeof kernels[0], .name = "sum_rows", .host = sum_rows},
      {.size = sizeof kernels[0], .name = "describe", .host = describe, .user = "hello"},
      {.size = sizeof kernels[0], .name = "on_stream", .enqueue = describe}};
#if FAULT == 1
  kernels[0].size = 0;
#elif FAULT == 2
  kernels[0].is_uncaptured = 1;
#endif
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) plugin->offer(plugin, &kernels[i]);
#if FAULT == 3
  return 9;
#else
  return 0;
#endif
}
