// Holds a launch against the limits of its device, before anything runs.
#include <inttypes.h>

#include "engine/backend/cuda/kernels.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, FIRST_ARCH_WITH_CLUSTERS = 90 };

typedef struct {
  hd_cuda_executor *p;
  const hd_command *command;
  const hd_launch *launch;
  const hd_device *device;
  const void *function;
  const struct cudaFuncAttributes *attributes;
  const char *kernel_name;
  hd_arena *arena;
  hd_error *err;
} request;

static uint64_t volume(const uint32_t size[3]) { return (uint64_t)size[0] * size[1] * size[2]; }

static hd_status refuse(const request *r, const char *why) {
  return HD_INVALID(r->err, r->command->pos, "node '%s' %s", r->command->name, why);
}

static hd_status admit_threads(const request *r) {
  uint64_t threads = volume(r->launch->block);
  if (threads <= (uint64_t)r->attributes->maxThreadsPerBlock) return HEDDLE_OK;
  return refuse(
      r, hd_format(r->arena, "asks for %" PRIu64 " threads a block, but kernel '%s' allows %d",
                   threads, r->kernel_name, r->attributes->maxThreadsPerBlock));
}

// The limit belongs to the function, so it only ever rises: earlier commands still need theirs.
static hd_status admit_shared(const request *r) {
  const hd_cuda_table *cuda = r->p->cuda;
  uint32_t wanted = r->launch->shared_bytes;
  if (wanted <= (uint32_t)r->attributes->maxDynamicSharedSizeBytes) return HEDDLE_OK;
  int most = 0;
  HD_CUDA(cuda, r->err, cudaDeviceGetAttribute, &most, cudaDevAttrMaxSharedMemoryPerBlockOptin,
          r->device->ordinal);
  most -= (int)r->attributes->sharedSizeBytes;
  if ((int64_t)wanted > most)
    return refuse(r, hd_format(r->arena,
                               "asks for %u shared bytes a block, but device %u has %d left for "
                               "kernel '%s'",
                               wanted, r->command->device, most, r->kernel_name));
  HD_CUDA(cuda, r->err, cudaFuncSetAttribute, r->function,
          cudaFuncAttributeMaxDynamicSharedMemorySize, (int)wanted);
  return HEDDLE_OK;
}

// The launch with the clusters that its code asks for, if it has none of its own.
static hd_launch with_required_cluster(const request *r) {
  hd_launch launch = *r->launch;
  if (launch.cluster[0] || r->attributes->requiredClusterWidth <= 0) return launch;
  launch.cluster[0] = (uint32_t)r->attributes->requiredClusterWidth;
  launch.cluster[1] = (uint32_t)HD_MAX(r->attributes->requiredClusterHeight, 1);
  launch.cluster[2] = (uint32_t)HD_MAX(r->attributes->requiredClusterDepth, 1);
  return launch;
}

// Leaves *resident_blocks alone for a launch with no clusters.
static hd_status admit_clusters(const request *r, uint64_t *resident_blocks) {
  const hd_cuda_table *cuda = r->p->cuda;
  hd_launch launch = with_required_cluster(r);
  uint64_t blocks = volume(launch.cluster);
  if (!blocks) return HEDDLE_OK;
  if (r->device->arch < FIRST_ARCH_WITH_CLUSTERS)
    return refuse(r, hd_format(r->arena, "uses clusters, which need sm_90, but device %u is sm_%u",
                               r->command->device, r->device->arch));
  if (blocks > PORTABLE_CLUSTER_BLOCKS)
    HD_CUDA(cuda, r->err, cudaFuncSetAttribute, r->function,
            cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  hd_cuda_config how;
  launch.is_cooperative = false;
  hd_cuda_configure(r->p, r->command->device, &launch, &how);
  int count = 0;
  cudaError_t result = cuda->cudaOccupancyMaxActiveClusters(&count, r->function, &how.config);
  hd_status status =
      result ? hd_cuda_fail(cuda, result, "cudaOccupancyMaxActiveClusters", r->err) : HEDDLE_OK;
  if (result != cudaErrorInvalidClusterSize) HD_TRY(status);
  *resident_blocks = (uint64_t)count * blocks;
  if (!result && count > 0) return HEDDLE_OK;
  return refuse(r, hd_format(r->arena,
                             "asks for clusters of %" PRIu64
                             " blocks, which device %u (%u SMs) cannot run for kernel '%s'",
                             blocks, r->command->device, r->device->sm_count, r->kernel_name));
}

// A part of a split GPU has only its own SMs.
static hd_status admit_cooperative(const request *r, uint64_t resident_blocks) {
  const hd_launch *launch = r->launch;
  int per_sm = 0;
  HD_CUDA(r->p->cuda, r->err, cudaOccupancyMaxActiveBlocksPerMultiprocessor, &per_sm, r->function,
          (int)volume(launch->block), launch->shared_bytes);
  int sm_count = (int)r->device->sm_count;
  if (!r->p->exe->machine.is_split)  // A machine file may have given another number.
    HD_CUDA(r->p->cuda, r->err, cudaDeviceGetAttribute, &sm_count, cudaDevAttrMultiProcessorCount,
            r->device->ordinal);
  uint64_t most = HD_MIN(resident_blocks, (uint64_t)per_sm * (uint64_t)sm_count);
  if (volume(launch->grid) <= most) return HEDDLE_OK;
  return refuse(r, hd_format(r->arena,
                             "is cooperative, so its %" PRIu64 " blocks must all run at once, but "
                             "device %u (%d SMs) holds %" PRIu64,
                             volume(launch->grid), r->command->device, sm_count, most));
}

static hd_status admit_launch(hd_cuda_executor *p, const hd_command *command,
                              const struct cudaFuncAttributes *attributes, hd_arena *arena,
                              hd_error *err) {
  const hd_launch *launch = command->launch;
  request r = {.p = p,
               .command = command,
               .launch = launch,
               .device = &p->exe->machine.devices[command->device],
               .function = p->devices[command->device].functions[launch->kernel],
               .attributes = attributes,
               .kernel_name = p->exe->program->kernels.items[command->launch->kernel].name,
               .arena = arena,
               .err = err};
  uint64_t resident_blocks = UINT64_MAX;
  HD_TRY(admit_threads(&r));
  HD_TRY(admit_shared(&r));
  HD_TRY(admit_clusters(&r, &resident_blocks));
  return launch->is_cooperative ? admit_cooperative(&r, resident_blocks) : HEDDLE_OK;
}

hd_status hd_cuda_load_kernel(hd_cuda_executor *p, const hd_command *command, hd_arena *arena,
                              hd_error *err) {
  const hd_program *program = p->exe->program;
  const hd_launch *launch = command->launch;
  struct cudaFuncAttributes attributes = {0};
  HD_TRY(hd_cuda_use(p, command->device, err));
  int result = hd_cuda_try_load(p, command->device, launch->kernel, &attributes);
  hd_status status = result ? hd_cuda_fail(p->cuda, result, "loading its code", err) : HEDDLE_OK;

  const hd_kernel *kernel = &program->kernels.items[launch->kernel];
  const hd_module *module = &program->modules.items[kernel->module];
  if (status == HEDDLE_DEVICE && module->kind != HD_CODE_CUDA)
    return HD_INVALID(err, module->pos, "kernel '%s' cannot run on device %u (sm_%u): %s",
                      kernel->name, command->device, p->exe->machine.devices[command->device].arch,
                      hd_error_message(err));
  HD_TRY(status);
  return admit_launch(p, command, &attributes, arena, err);
}
