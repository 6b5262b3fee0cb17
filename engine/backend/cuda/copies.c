#include "engine/backend/cuda/commands.h"

#include <limits.h>

#include "engine/backend/cuda/pools.h"

// As much of a loop nest as one call can copy: `depth` planes of `height` rows of `width` bytes.
typedef struct {
  size_t width, height, depth;
  size_t pitches[2], plane_rows[2];  // Of the target and of the source.
  uint64_t elements;
} brick;

static brick largest_brick(const hd_loop_nest *nest, size_t element_bytes) {
  brick b = {.width = element_bytes, .height = 1, .depth = 1};
  const int64_t *to = nest->accesses[0].strides, *from = nest->accesses[1].strides;
  int axis = (int)nest->rank - 1;
  if (to[axis] == 1 && from[axis] == 1) b.width *= (size_t)nest->extents[axis--];
  if (axis >= 0 && (size_t)HD_MAX(to[axis], from[axis]) * element_bytes <= INT_MAX) {
    b.height = (size_t)nest->extents[axis];
    b.pitches[0] = (size_t)to[axis] * element_bytes;
    b.pitches[1] = (size_t)from[axis] * element_bytes;
    if (axis > 0 && to[axis - 1] % to[axis] == 0 && from[axis - 1] % from[axis] == 0) {
      b.depth = (size_t)nest->extents[axis - 1];
      b.plane_rows[0] = (size_t)(to[axis - 1] / to[axis]);
      b.plane_rows[1] = (size_t)(from[axis - 1] / from[axis]);
    }
  }
  b.elements = b.width / element_bytes * b.height * b.depth;
  return b;
}

// cudaMemcpyPeerAsync cannot be captured; with cudaMemcpyDefault the pointers say where they are.
static hd_status copy_brick(const hd_cuda_table *cuda, const brick *b, char *to, const char *from,
                            cudaStream_t stream, hd_error *err) {
  if (b->height == 1 && b->depth == 1) {
    HD_CUDA(cuda, err, cudaMemcpyAsync, to, from, b->width, cudaMemcpyDefault, stream);
  } else if (b->depth == 1) {
    HD_CUDA(cuda, err, cudaMemcpy2DAsync, to, b->pitches[0], from, b->pitches[1], b->width,
            b->height, cudaMemcpyDefault, stream);
  } else {
    struct cudaMemcpy3DParms copy = {
        .srcPtr = {(void *)from, b->pitches[1], b->width, b->plane_rows[1]},
        .dstPtr = {to, b->pitches[0], b->width, b->plane_rows[0]},
        .extent = {b->width, b->height, b->depth},
        .kind = cudaMemcpyDefault};
    HD_CUDA(cuda, err, cudaMemcpy3DAsync, &copy, stream);
  }
  return HEDDLE_OK;
}

// Of the row or the plane at `index` along the brick's outermost axis.
static size_t offset_in(const brick *b, int side, size_t index) {
  return index * b->pitches[side] * (b->depth > 1 ? b->plane_rows[side] : 1);
}

static bool leaves_mapping(const hd_cuda_executor *p, const brick *b, int side, const char *first) {
  return hd_cuda_leaves_mapping(
      p, first,
      ((b->depth - 1) * b->plane_rows[side] + b->height - 1) * b->pitches[side] + b->width);
}

// CUDA refuses a copy that steps over pages that are not mapped.
static hd_status copy_in_parts(const hd_cuda_executor *p, const brick *b, char *to,
                               const char *from, cudaStream_t stream, size_t *node_count,
                               hd_error *err) {
  if (b->depth * b->height == 1 ||
      (!leaves_mapping(p, b, 0, to) && !leaves_mapping(p, b, 1, from))) {
    ++*node_count;
    return copy_brick(p->cuda, b, to, from, stream, err);
  }
  brick first = *b, second = *b;
  size_t half = b->depth > 1 ? (first.depth /= 2) : (first.height /= 2);
  *(b->depth > 1 ? &second.depth : &second.height) -= half;
  HD_TRY(copy_in_parts(p, &first, to, from, stream, node_count, err));
  return copy_in_parts(p, &second, to + offset_in(b, 0, half), from + offset_in(b, 1, half), stream,
                       node_count, err);
}

hd_status hd_cuda_enqueue_copy(hd_cuda_executor *p, cudaStream_t stream, const hd_loop_nest *nest,
                               size_t element_bytes, char *to, const char *from, size_t *node_count,
                               hd_error *err) {
  brick b = largest_brick(nest, element_bytes);
  for (uint64_t first = 0; first < nest->volume; first += b.elements)
    HD_TRY(copy_in_parts(p, &b, to + (size_t)hd_nest_offset(nest, 0, first) * element_bytes,
                         from + (size_t)hd_nest_offset(nest, 1, first) * element_bytes, stream,
                         node_count, err));
  return HEDDLE_OK;
}
