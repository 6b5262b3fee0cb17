// A library goes along one axis by itself, the batch, and is called in turns for any others.
#include "engine/passes/expand/calls.h"

#include <string.h>

#include "engine/passes/expand/lines.h"

enum { MOST_SMALL_TURNS = 4, SMALL_TURN_BYTES = 2 << 20 };

hd_instance hd_instance_start(hd_expander *x, const hd_node *node) {
  return (hd_instance){.x = x, .name = hd_task_name(x, node->name), .pos = node->pos};
}

static hd_task_stage next_stage(hd_instance *in) {
  return in->task_count++ ? HD_STAGE_LATER : HD_STAGE_FIRST;
}

hd_view hd_instance_temp(hd_instance *in, const char *purpose, hd_type type,
                         const heddle_shape *shape) {
  const char *name = hd_format(in->x->brief, "%s of %s", purpose, in->name);
  return hd_add_temp(in->x, name, in->pos, type, shape);
}

void hd_instance_map(hd_instance *in, const hd_view *to, const hd_view *from, hd_formula formula,
                     const uint32_t *source_axes) {
  hd_map map = {.formula = hd_keep_formula(in->x, formula), .unsplit = *to};
  if (source_axes)
    map.source_axes = HD_COPY_ARRAY(in->x->arena, uint32_t, source_axes, HEDDLE_MAX_RANK);
  hd_access accesses[2] = {{*to, HD_WRITE}};
  if (from) accesses[1] = (hd_access){*from, HD_READ};
  hd_add_map(in->x, (hd_label){in->name, in->pos}, next_stage(in), map, accesses, from ? 2 : 1);
}

void hd_instance_copy(hd_instance *in, const hd_view *to, const hd_view *from,
                      const uint32_t *source_axes) {
  hd_term load = {.kind = HD_TERM_LOAD, .type = hd_view_type(in->x->program, from), .id = 1};
  hd_instance_map(in, to, from, (hd_formula){&load, 1}, source_axes);
}

hd_status hd_instance_move(hd_instance *in, const hd_tensor *to, const hd_tensor *from) {
  hd_expander *x = in->x;
  hd_frame frame = hd_frame_start(x->program, &to->size, NULL, in->pos, x->brief);
  HD_TRY(hd_lower_map(&x->env, hd_tensor_expr(x, from, in->pos), to, &frame, x->err));
  hd_add_map(x, (hd_label){in->name, in->pos}, next_stage(in),
             hd_finish_map(x, &frame, &to->view, in->name), frame.operands.accesses.items,
             frame.operands.accesses.count);
  return HEDDLE_OK;
}

void hd_instance_call(hd_instance *in, const hd_library_call *call, const hd_access *accesses,
                      uint32_t access_count, uint64_t workspace_bytes) {
  hd_arena *arena = in->x->arena;
  heddle_shape shape = {.rank = 1, .extents = {(int64_t)workspace_bytes}};
  hd_access *all = HD_NEW_ARRAY(arena, hd_access, access_count + 1);
  memcpy(all, accesses, access_count * sizeof *all);
  all[access_count] = (hd_access){hd_instance_temp(in, "workspace", HEDDLE_U8, &shape), HD_WRITE};
  hd_add_task(in->x, (hd_task){.kind = HD_TASK_CALL,
                               .name = in->name,
                               .pos = in->pos,
                               .stage = next_stage(in),
                               .accesses = all,
                               .access_count = access_count + 1,
                               .call = HD_COPY_ARRAY(arena, hd_library_call, call, 1)});
}

static bool continues(const hd_call_axis *outer, const hd_call_axis *inner) {
  for (uint32_t i = 0; i < HD_CALL_OPERANDS; i++)
    if (outer->strides[i] != inner->strides[i] * inner->extent) return false;
  return true;
}

void hd_call_add_loop(hd_library_call *call, hd_call_axis axis) {
  if (axis.extent == 1) return;
  if (call->loop_count && continues(&call->loops[call->loop_count - 1], &axis))
    axis.extent *= call->loops[--call->loop_count].extent;
  call->loops[call->loop_count++] = axis;
}

void hd_call_choose_batch(hd_library_call *call, bool takes_longest) {
  call->batch = (hd_call_axis){.extent = 1};
  if (!call->loop_count) return;
  uint32_t chosen = --call->loop_count;
  for (uint32_t i = chosen; takes_longest && i-- > 0;)
    if (call->loops[i].extent > call->loops[chosen].extent) chosen = i;
  call->batch = call->loops[chosen];
  for (uint32_t i = chosen; i < call->loop_count; i++) call->loops[i] = call->loops[i + 1];
}

bool hd_call_has_small_turns(const hd_library_call *call) {
  return hd_call_turns(call) > MOST_SMALL_TURNS && hd_call_bytes(call) < SMALL_TURN_BYTES;
}
