#include "engine/backend/cuda/kernels.h"

#include <string.h>

// Asking for its attributes loads the function now. Lazy loading could otherwise stall a replay, or
// deadlock against a kernel that waits.
int hd_cuda_try_load(hd_cuda_executor *p, uint32_t d, uint32_t id,
                     struct cudaFuncAttributes *attributes) {
  hd_cuda_device *device = &p->devices[d];
  const hd_function *function = &p->exe->functions.items[id];
  cudaLibrary_t *library = &device->libraries[function->module];
  int result = cudaSuccess;
  if (!device->functions[id] && !*library) {
    const hd_image *image =
        hd_image_for(&p->exe->modules.items[function->module], p->exe->machine.devices[d].arch);
    result = p->cuda->cudaLibraryLoadData(library, image->code.data, NULL, NULL, 0, NULL, NULL, 0);
  }
  if (!result && !device->functions[id])
    result = p->cuda->cudaLibraryGetKernel(&device->functions[id], *library, function->symbol);
  return result ? result : (int)p->cuda->cudaFuncGetAttributes(attributes, device->functions[id]);
}

hd_status hd_cuda_load_function(hd_cuda_executor *p, uint32_t device, uint32_t function,
                                hd_error *err) {
  struct cudaFuncAttributes attributes;
  if (p->devices[device].functions[function]) return HEDDLE_OK;
  HD_TRY(hd_cuda_use(p, device, err));
  int result = hd_cuda_try_load(p, device, function, &attributes);
  return result ? hd_cuda_fail(p->cuda, result, "loading its code", err) : HEDDLE_OK;
}

struct cudaKernelNodeParams hd_cuda_kernel_params(const hd_cuda_executor *p,
                                                  const hd_cuda_command *command) {
  const hd_launch *launch = command->command->launch;
  return (struct cudaKernelNodeParams){
      .func = p->devices[command->command->device].functions[launch->kernel],
      .gridDim = {launch->grid[0], launch->grid[1], launch->grid[2]},
      .blockDim = {launch->block[0], launch->block[1], launch->block[2]},
      .sharedMemBytes = launch->shared_bytes,
      .kernelParams = command->arguments.pointers};
}

static cudaLaunchAttributeValue *add_attribute(hd_cuda_config *to, cudaLaunchAttributeID id) {
  cudaLaunchAttribute *attribute = &to->attributes[to->config.numAttrs++];
  attribute->id = id;
  return &attribute->val;
}

void hd_cuda_configure(const hd_cuda_executor *p, uint32_t device, const hd_launch *launch,
                       hd_cuda_config *out) {
  memset(out, 0, sizeof *out);
  out->config =
      (cudaLaunchConfig_t){.gridDim = {launch->grid[0], launch->grid[1], launch->grid[2]},
                           .blockDim = {launch->block[0], launch->block[1], launch->block[2]},
                           .dynamicSmemBytes = launch->shared_bytes,
                           .stream = p->devices[device].stream,
                           .attrs = out->attributes};
  if (launch->cluster[0]) {
    cudaLaunchAttributeValue *value = add_attribute(out, cudaLaunchAttributeClusterDimension);
    value->clusterDim.x = launch->cluster[0];
    value->clusterDim.y = launch->cluster[1];
    value->clusterDim.z = launch->cluster[2];
  }
  if (launch->is_cooperative) add_attribute(out, cudaLaunchAttributeCooperative)->cooperative = 1;
}

hd_status hd_cuda_enqueue_kernel(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err) {
  const hd_launch *launch = ready->command->launch;
  uint32_t device = ready->command->device;
  hd_cuda_config how;
  hd_cuda_configure(p, device, launch, &how);
  if (ready->is_early)
    add_attribute(&how, cudaLaunchAttributeProgrammaticStreamSerialization)
        ->programmaticStreamSerializationAllowed = 1;
  HD_CUDA(p->cuda, err, cudaLaunchKernelExC, &how.config,
          p->devices[device].functions[launch->kernel], ready->arguments.pointers);
  return HEDDLE_OK;
}
