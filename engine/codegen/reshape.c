// Matches an operand's strides with the factors of one of the kernel's access functions. Any shape
// that comes out covers the map, so a poor match can only fail to merge.
#include "engine/codegen/reshape.h"

#include "engine/ir/merged.h"

static int64_t thread_count(const hd_launch *launch, uint32_t axis) {
  return (int64_t)launch->grid[axis] * launch->block[axis];
}

// Lists the launch's axes by their factors, in elements. False unless those rise strictly, and the
// address depends on nothing but global indices.
static bool sort_axes(const hd_access_function *f, int64_t element_bytes, hd_map_shape *shape,
                      int64_t *strides) {
  shape->axis_count = 0;
  for (uint32_t k = 0; k < 3; k++) {
    const hd_axis_terms *terms = &f->axes[k];
    if (thread_count(shape->like, k) == 1) continue;
    if (terms->thread_bytes <= 0 || terms->thread_bytes % element_bytes ||
        terms->block_bytes != terms->thread_bytes * shape->like->block[k] ||
        thread_count(shape->like, k) > INT32_MAX)
      return false;
    int64_t stride = terms->thread_bytes / element_bytes;
    uint32_t at = shape->axis_count++;
    for (; at && strides[at - 1] >= stride; at--) {
      if (strides[at - 1] == stride) return false;
      strides[at] = strides[at - 1];
      shape->axes[at].axis = shape->axes[at - 1].axis;
    }
    strides[at] = stride;
    shape->axes[at].axis = k;
  }
  return shape->axis_count && !f->free_count;
}

// Moves the first `count` positions of the innermost axis of `rest` to the outside of `part`.
static void move_axis(hd_loop_nest *rest, int64_t count, hd_loop_nest *part) {
  uint32_t last = rest->rank - 1;
  for (uint32_t axis = part->rank++; axis; axis--) {
    part->extents[axis] = part->extents[axis - 1];
    for (uint32_t t = 0; t < part->access_count; t++)
      part->accesses[t].strides[axis] = part->accesses[t].strides[axis - 1];
  }
  part->extents[0] = count;
  part->volume *= (uint64_t)count;
  for (uint32_t t = 0; t < part->access_count; t++) {
    part->accesses[t].strides[0] = rest->accesses[t].strides[last];
    rest->accesses[t].strides[last] *= count;
  }
  rest->rank -= (rest->extents[last] /= count) == 1;
}

// Takes the inner axes along which the use moves by less than `limit`. There may be none. One is
// cut only just at the limit, so no part has more axes than the whole.
static hd_loop_nest take_axes(hd_loop_nest *rest, uint32_t use, int64_t limit, hd_arena *arena) {
  hd_loop_nest part = {.volume = 1,
                       .accesses = HD_NEW_ARRAY(arena, hd_affine_access, rest->access_count),
                       .access_count = rest->access_count};
  for (int64_t stride;
       rest->rank && (stride = rest->accesses[use].strides[rest->rank - 1]) < limit;) {
    int64_t extent = rest->extents[rest->rank - 1],
            fitting = stride > 0 && limit % stride == 0 ? limit / stride : 0;
    move_axis(rest, fitting > 1 && extent % fitting == 0 ? fitting : extent, &part);
  }
  if (!part.rank) part.extents[part.rank++] = 1;
  return part;
}

// The use's first element is `offset` elements past that of thread 0.
static bool deal_axes(hd_loop_nest rest, uint32_t use, int64_t offset, const int64_t *strides,
                      hd_arena *arena, hd_map_shape *shape) {
  rest.accesses = HD_COPY_ARRAY(arena, hd_affine_access, rest.accesses, rest.access_count);
  for (uint32_t a = 0; a < shape->axis_count; a++)
    shape->axes[a].nest =
        take_axes(&rest, use, a + 1 < shape->axis_count ? strides[a + 1] : INT64_MAX, arena);
  for (uint32_t a = shape->axis_count; a-- > 0; offset %= strides[a]) {
    const hd_loop_nest *part = &shape->axes[a].nest;
    shape->axes[a].first = offset / strides[a];
    if (offset < 0 ||
        shape->axes[a].first + (int64_t)part->volume >
            thread_count(shape->like, shape->axes[a].axis) ||
        (part->volume > 1 && part->accesses[use].strides[part->rank - 1] != strides[a]))
      return false;
  }
  return !offset;
}

bool hd_find_map_shape(const hd_executable *exe, const hd_command *map, const hd_loop_nest *nest,
                       const hd_command *kernel, hd_arena *arena, hd_map_shape *out) {
  hd_located_accesses all = hd_locate_accesses(exe, kernel, arena);
  out->like = kernel->launch;
  // Stores come last, and a stencil's show a thread's own element where its loads do not.
  for (uint32_t i = all.count; i-- > 0;)
    for (uint32_t u = 0; u < map->use_count; u++) {
      const hd_located_access *a = &all.items[i];
      const hd_use *use = &map->uses[u];
      int64_t bytes = hd_type_size(hd_view_type(exe->program, &use->view)), strides[3],
              offset = (int64_t)use->address.offset - a->offset - a->function->origin;
      if (use->view.buffer == a->buffer && (use->mode | a->function->mode) & HD_WRITE &&
          offset % bytes == 0 && sort_axes(a->function, bytes, out, strides) &&
          deal_axes(*nest, u, offset / bytes, strides, arena, out))
        return true;
    }
  return false;
}
