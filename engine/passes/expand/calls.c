#include "engine/passes/expand/calls.h"

#include <string.h>

enum { MOST_SMALL_TURNS = 4, SMALL_TURN_BYTES = 2 << 20 };

hd_instance hd_instance_start(hd_expander *x, const hd_node *node) {
  const char *name = hd_instance_name(node->name, x->indices.items, x->indices.count, x->arena);
  return (hd_instance){.x = x, .name = name, .pos = node->pos};
}

static void add_task(hd_instance *in, hd_task task) {
  task.name = in->name;
  task.pos = in->pos;
  task.stage = in->task_count++ ? HD_STAGE_LATER : HD_STAGE_FIRST;
  hd_add_task(in->x, task);
}

hd_view hd_instance_temp(hd_instance *in, const char *purpose, hd_type type,
                         const heddle_shape *shape) {
  const char *name = hd_format(in->x->brief, "%s of %s", purpose, in->name);
  return hd_add_temp(in->x, name, in->pos, type, shape);
}

void hd_instance_map(hd_instance *in, const hd_view *to, const hd_view *from, hd_formula formula,
                     const uint32_t *source_axes) {
  hd_arena *arena = in->x->arena;
  hd_map *map = HD_NEW(arena, hd_map);
  map->formula =
      (hd_formula){HD_COPY_ARRAY(arena, hd_term, formula.terms, formula.count), formula.count};
  map->unsplit = *to;
  if (source_axes)
    map->source_axes = HD_COPY_ARRAY(arena, uint32_t, source_axes, hd_view_shape(to).rank);
  uint32_t count = from ? 2 : 1;
  hd_access *accesses = HD_NEW_ARRAY(arena, hd_access, count);
  accesses[0] = (hd_access){*to, HD_WRITE};
  if (from) accesses[1] = (hd_access){*from, HD_READ};
  add_task(in,
           (hd_task){.kind = HD_TASK_MAP, .accesses = accesses, .access_count = count, .map = map});
}

void hd_instance_copy(hd_instance *in, const hd_view *to, const hd_view *from,
                      const uint32_t *source_axes) {
  hd_term load = {.kind = HD_TERM_LOAD, .type = hd_view_type(in->x->program, from), .id = 1};
  hd_instance_map(in, to, from, (hd_formula){&load, 1}, source_axes);
}

void hd_instance_call(hd_instance *in, const hd_library_call *call, const hd_access *accesses,
                      uint32_t access_count, uint64_t workspace_bytes) {
  hd_arena *arena = in->x->arena;
  heddle_shape shape = {.rank = 1, .extents = {(int64_t)workspace_bytes}};
  hd_access *all = HD_NEW_ARRAY(arena, hd_access, access_count + 1);
  memcpy(all, accesses, access_count * sizeof *all);
  all[access_count] = (hd_access){hd_instance_temp(in, "workspace", HEDDLE_U8, &shape), HD_WRITE};
  add_task(in, (hd_task){.kind = HD_TASK_CALL,
                         .accesses = all,
                         .access_count = access_count + 1,
                         .call = HD_COPY_ARRAY(arena, hd_library_call, call, 1)});
}

const char *hd_view_describe(const hd_expander *x, const hd_view *view) {
  heddle_shape shape = hd_view_shape(view);
  return hd_format(x->brief, "%s%s", hd_type_name(hd_view_type(x->program, view)),
                   shape.rank ? hd_shape_format(&shape, x->brief) : "");
}

int64_t hd_view_step(const hd_expander *x, const hd_view *view, uint32_t axis) {
  const heddle_shape *whole = &x->program->buffers.items[view->buffer].shape;
  int64_t step = 1;
  for (uint32_t inner = hd_view_axis(view, axis) + 1; inner < whole->rank; inner++)
    step *= whole->extents[inner];
  return step;
}

hd_view hd_view_cut(const hd_view *view, uint32_t axis, int64_t first, int64_t end) {
  hd_view part = *view;
  uint32_t in_buffer = hd_view_axis(view, axis);
  part.box.lo[in_buffer] = view->box.lo[in_buffer] + first;
  part.box.hi[in_buffer] = view->box.lo[in_buffer] + end;
  return part;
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

hd_status hd_evaluate_flag(hd_expander *x, const hd_expr *expr, const char *what, bool *out) {
  int64_t value = 0;
  if (expr) HD_TRY(hd_evaluate_integer(&x->env, expr, what, 0, 1, &value, x->err));
  *out = value;
  return HEDDLE_OK;
}
