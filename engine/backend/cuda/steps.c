// One step on one stream, whether that is being captured or not.
#include <limits.h>

#include "engine/backend/cuda/player.h"

static const void *image_for(const hd_module_facts *module, uint32_t arch) {
  uint32_t i = 0;
  while (i + 1 < module->images.count && module->images.items[i].arch != arch) i++;
  return module->images.items[i].code.data;
}

// Asking for its attributes loads the function now. Lazy loading could otherwise stall a replay, or
// deadlock against a kernel that waits.
static int load_function(hd_cuda_player *p, uint32_t d, uint32_t id,
                         struct cudaFuncAttributes *attributes) {
  hd_cuda_device *device = &p->devices[d];
  const hd_function *function = &p->code->functions.items[id];
  cudaLibrary_t *library = &device->libraries[function->module];
  const void *image =
      image_for(&p->code->modules.items[function->module], p->plan->machine.devices[d].arch);
  int result = cudaSuccess;
  if (!*library)
    result = p->cuda->cudaLibraryLoadData(library, image, NULL, NULL, 0, NULL, NULL, 0);
  if (!result && !device->functions[id])
    result = p->cuda->cudaLibraryGetKernel(&device->functions[id], *library, function->symbol);
  return result ? result : (int)p->cuda->cudaFuncGetAttributes(attributes, device->functions[id]);
}

static hd_status prepare_kernel(hd_cuda_player *p, const hd_step *step, const hd_launch *launch,
                                hd_arena *arena, hd_error *err) {
  const hd_program *program = p->plan->program;
  struct cudaFuncAttributes attributes = {0};
  HD_TRY(hd_cuda_use(p, step->device, err));
  int result = load_function(p, step->device, launch->kernel, &attributes);
  hd_status status = result ? hd_cuda_fail(p->cuda, result, "loading its code", err) : HEDDLE_OK;
  if (!step->launch) return status;
  const hd_kernel *kernel = &program->kernels.items[launch->kernel];
  const hd_module *module = &program->modules.items[kernel->module];
  if (status == HEDDLE_DEVICE && module->kind != HD_CODE_CUDA)
    return HD_INVALID(err, module->pos, "kernel '%s' cannot run on device %u (sm_%u): %s",
                      kernel->name, step->device, p->plan->machine.devices[step->device].arch,
                      hd_error_message(err));
  HD_TRY(status);
  uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (threads <= (uint32_t)attributes.maxThreadsPerBlock &&
      launch->shared_bytes <= (uint32_t)attributes.maxDynamicSharedSizeBytes)
    return HEDDLE_OK;
  return HD_INVALID(
      err, hd_step_pos(program, step),
      "node '%s' asks for %u threads and %u shared bytes a block, but kernel '%s' allows %d and %d",
      hd_step_name(program, step, arena), threads, launch->shared_bytes, kernel->name,
      attributes.maxThreadsPerBlock, attributes.maxDynamicSharedSizeBytes);
}

hd_status hd_cuda_prepare(hd_cuda_player *p, const hd_step *step, const hd_launch *launch,
                          hd_arena *arena, hd_cuda_step *out, hd_error *err) {
  *out = (hd_cuda_step){.step = step};
  if (hd_step_is_copy(step)) out->walk = hd_walk_make(p->plan->program, step->uses, 2, NULL, arena);
  if (!launch) return HEDDLE_OK;
  out->arguments = hd_arguments_make(launch, step->uses, p->bases, arena);
  hd_update_arguments(launch, p->scalars, &p->workspace, out->arguments.values);
  return prepare_kernel(p, step, launch, arena, err);
}

struct cudaKernelNodeParams hd_cuda_kernel_params(const hd_cuda_player *p,
                                                  const hd_cuda_step *step) {
  const hd_launch *launch = step->arguments.launch;
  return (struct cudaKernelNodeParams){
      .func = p->devices[step->step->device].functions[launch->kernel],
      .gridDim = {launch->grid[0], launch->grid[1], launch->grid[2]},
      .blockDim = {launch->block[0], launch->block[1], launch->block[2]},
      .sharedMemBytes = launch->shared_bytes,
      .kernelParams = step->arguments.pointers};
}

// As much of a walk as one call can copy: `depth` planes of `height` rows of `width` bytes.
typedef struct {
  size_t width, height, depth;
  size_t pitches[2], plane_rows[2];  // Of the target and of the source.
  uint64_t elements;
} brick;

static brick largest_brick(const hd_walk *walk, size_t element_bytes) {
  brick b = {.width = element_bytes, .height = 1, .depth = 1};
  const int64_t *to = walk->tracks[0].strides, *from = walk->tracks[1].strides;
  int axis = (int)walk->rank - 1;
  if (to[axis] == 1 && from[axis] == 1) b.width *= (size_t)walk->extents[axis--];
  if (axis >= 0 && (size_t)HD_MAX(to[axis], from[axis]) * element_bytes <= INT_MAX) {
    b.height = (size_t)walk->extents[axis];
    b.pitches[0] = (size_t)to[axis] * element_bytes;
    b.pitches[1] = (size_t)from[axis] * element_bytes;
    if (axis > 0 && to[axis - 1] % to[axis] == 0 && from[axis - 1] % from[axis] == 0) {
      b.depth = (size_t)walk->extents[axis - 1];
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
  if (b->height == 1) {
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

hd_status hd_cuda_enqueue_copy(hd_cuda_player *p, uint32_t device, const hd_walk *walk,
                               size_t element_bytes, char *to, const char *from, size_t *node_count,
                               hd_error *err) {
  brick b = largest_brick(walk, element_bytes);
  for (uint64_t first = 0; first < walk->volume; first += b.elements, ++*node_count)
    HD_TRY(copy_brick(p->cuda, &b, to + (size_t)hd_walk_offset(walk, 0, first) * element_bytes,
                      from + (size_t)hd_walk_offset(walk, 1, first) * element_bytes,
                      p->devices[device].stream, err));
  return HEDDLE_OK;
}

hd_status hd_cuda_enqueue(hd_cuda_player *p, const hd_cuda_step *ready, size_t *node_count,
                          hd_error *err) {
  const hd_step *step = ready->step;
  if (hd_step_is_copy(step)) {
    hd_type type = p->plan->program->buffers.items[step->uses[0].view.buffer].type;
    return hd_cuda_enqueue_copy(p, step->device, &ready->walk, hd_type_size(type),
                                hd_use_pointer(&step->uses[0], p->bases),
                                hd_use_pointer(&step->uses[1], p->bases), node_count, err);
  }
  if (!ready->arguments.launch) return HEDDLE_OK;
  struct cudaKernelNodeParams kernel = hd_cuda_kernel_params(p, ready);
  HD_CUDA(p->cuda, err, cudaLaunchKernel, kernel.func, kernel.gridDim, kernel.blockDim,
          kernel.kernelParams, kernel.sharedMemBytes, p->devices[step->device].stream);
  ++*node_count;
  return HEDDLE_OK;
}
