#include <heddle/heddle.h>

static int add(const heddle_host_call *call) {
  const int32_t *x = *(const int32_t **)call->args[0];
  int32_t *y = *(int32_t **)call->args[1], amount = *(const int32_t *)call->args[2];
  for (uint64_t i = 0; i < call->views[0].count; i++) y[i] = x[i] + amount;
  return call->arg_count != 3 || call->node[0] != 'a' || call->gpu != -1;
}

HEDDLE_PLUGIN(plugin) {
  heddle_external_kernel kernel = {.size = sizeof kernel, .name = "add", .host = add};
  plugin->offer(plugin, &kernel);
  return 0;
}
