#include "engine/passes/expand/views.h"

const char *hd_view_describe(const hd_program *program, const hd_view *view, hd_arena *arena) {
  heddle_shape shape = hd_view_shape(view);
  return hd_format(arena, "%s%s", hd_type_name(hd_view_type(program, view)),
                   shape.rank ? hd_shape_format(&shape, arena) : "");
}

int64_t hd_view_stride(const hd_program *program, const hd_view *view, uint32_t axis) {
  const heddle_shape *whole = &program->buffers.items[view->buffer].shape;
  int64_t stride = 1;
  for (uint32_t inner = hd_view_axis(view, axis) + 1; inner < whole->rank; inner++)
    stride *= whole->extents[inner];
  return stride;
}

hd_view hd_view_cut(const hd_view *view, uint32_t axis, int64_t first, int64_t end) {
  hd_view part = *view;
  if (!hd_view_shape(view).rank) return part;
  uint32_t in_buffer = hd_view_axis(view, axis);
  part.box.lo[in_buffer] = view->box.lo[in_buffer] + first;
  part.box.hi[in_buffer] = view->box.lo[in_buffer] + end;
  return part;
}

bool hd_shape_broadcast(heddle_shape *shape, const heddle_shape *other) {
  heddle_shape both = {.rank = HD_MAX(shape->rank, other->rank)};
  for (uint32_t back = 1; back <= both.rank; back++) {
    int64_t a = back <= shape->rank ? shape->extents[shape->rank - back] : 1;
    int64_t b = back <= other->rank ? other->extents[other->rank - back] : 1;
    if (a != b && a != 1 && b != 1) return false;
    both.extents[both.rank - back] = a == 1 ? b : a;
  }
  *shape = both;
  return true;
}
