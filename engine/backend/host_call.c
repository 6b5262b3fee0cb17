#include "engine/backend/host_call.h"

#include <fenv.h>
#include <string.h>

static heddle_view describe_view(const hd_program *program, const hd_view *view) {
  const hd_buffer *buffer = &program->buffers.items[view->buffer];
  heddle_view seen = {
      .type = buffer->type, .count = hd_box_volume(&view->box), .shape = hd_view_shape(view)};
  int64_t stride = 1;
  for (uint32_t axis = buffer->shape.rank, kept = seen.shape.rank; axis-- > 0;) {
    if (!(view->dropped_axes >> axis & 1)) seen.strides[--kept] = stride;
    stride *= buffer->shape.extents[axis];
  }
  return seen;
}

heddle_host_call hd_host_call_make(const hd_program *program, const hd_command *command,
                                   hd_arena *arena) {
  const hd_launch *launch = command->launch;
  heddle_view *views = HD_NEW_ARRAY(arena, heddle_view, launch->arg_count);
  for (uint32_t i = 0; i < launch->arg_count; i++)
    if (launch->args[i].kind == HD_ARG_ADDRESS)
      views[i] = describe_view(program, &command->uses[launch->args[i].access].view);
  heddle_host_call call = {.size = sizeof call,
                           .arg_count = launch->arg_count,
                           .device = command->device,
                           .user = program->kernels.items[launch->kernel].host_user,
                           .symbol_count = launch->symbol_count,
                           .shared_bytes = launch->shared_bytes,
                           .node = command->name,
                           .views = views,
                           .gpu = -1};
  memcpy(call.cluster, launch->cluster, sizeof call.cluster);
  memcpy(call.grid, launch->grid, sizeof call.grid);
  memcpy(call.block, launch->block, sizeof call.block);
  return call;
}

int hd_host_call_run(heddle_host_function function, const heddle_host_call *call) {
  femode_t before;
  fegetmode(&before);
  fesetmode(FE_DFL_MODE);
  int result = function(call);
  fesetmode(&before);
  return result;
}
