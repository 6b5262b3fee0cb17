#include "engine/backend/cuda/cuda.h"
#include "engine/backend/cuda/split.h"

static hd_status describe(const hd_cuda_table *cuda, int ordinal, hd_arena *arena, hd_device *out,
                          hd_error *err) {
  struct cudaDeviceProp properties;
  HD_CUDA(cuda, err, cudaGetDeviceProperties, &properties, ordinal);
  *out = (hd_device){.name = hd_strdup(arena, properties.name),
                     .speed = (double)properties.multiProcessorCount / HD_REFERENCE_SM_COUNT,
                     .memory_bytes = properties.totalGlobalMem,
                     .sm_count = (uint32_t)properties.multiProcessorCount,
                     .arch = (uint32_t)(10 * properties.major + properties.minor),
                     .ordinal = ordinal,
                     .numa = -1,
                     .host_bytes_per_second = 25e9};
  return HEDDLE_OK;
}

// A copy between two parts stays in the GPU's own memory.
static hd_status describe_parts(const hd_cuda_table *cuda, hd_arena *arena, hd_machine *machine,
                                hd_error *err) {
  static const hd_link WITHIN_A_GPU = {HD_LINK_SWITCH, 1500e9, 1000, ""};
  hd_device whole = {0};
  CUdevResource parts[HD_MAX_DEVICES];
  HD_TRY(describe(cuda, 0, arena, &whole, err));
  HD_TRY(hd_split_gpu(cuda, 0, machine->device_count, parts, err));
  machine->is_split = true;
  for (uint32_t d = 0; d < machine->device_count; d++) {
    hd_device *part = &machine->devices[d];
    *part = whole;
    part->sm_count = parts[d].sm.smCount;
    part->name = hd_format(arena, "%u SMs of %s", part->sm_count, whole.name);
    part->speed = whole.speed * part->sm_count / whole.sm_count;
    for (uint32_t to = 0; to < machine->device_count; to++)
      *hd_machine_link(machine, d, to) = WITHIN_A_GPU;
  }
  return HEDDLE_OK;
}

// Without more knowledge, peers are taken to share PCIe 4, and others to go through host memory.
static hd_status describe_links(const hd_cuda_table *cuda, hd_machine *machine, hd_error *err) {
  static const hd_link DIRECT = {HD_LINK_PCIE, 22e9, 3000, ""},
                       THROUGH_HOST = {HD_LINK_NONE, 0, 0, ""};
  for (uint32_t from = 0; from < machine->device_count; from++) {
    for (uint32_t to = 0; to < machine->device_count; to++) {
      int are_peers = 1;
      if (from != to)
        HD_CUDA(cuda, err, cudaDeviceCanAccessPeer, &are_peers, machine->devices[from].ordinal,
                machine->devices[to].ordinal);
      *hd_machine_link(machine, from, to) = are_peers ? DIRECT : THROUGH_HOST;
    }
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_probe(const hd_devices_spec *spec, hd_arena *arena, hd_machine *out,
                        hd_error *err) {
  const hd_cuda_table *cuda;
  int visible = 0;
  HD_TRY(hd_cuda_open(&cuda, err));
  HD_CUDA(cuda, err, cudaGetDeviceCount, &visible);
  *out = hd_machine_uniform(spec->count ? spec->count : HD_MIN((uint32_t)visible, HD_MAX_DEVICES),
                            arena);
  out->backend = HD_BACKEND_CUDA;
  if (spec->kind == HD_DEVICES_SPLIT && spec->numbers[0])
    return HD_NOT_YET(err, HD_NOWHERE, "a split into unequal parts");
  if (spec->kind == HD_DEVICES_SPLIT) return describe_parts(cuda, arena, out, err);
  for (uint32_t d = 0; d < out->device_count; d++) {
    int ordinal = (int)(spec->kind == HD_DEVICES_LISTED ? spec->numbers[d] : d);
    if (ordinal >= visible)
      return HD_INVALID(err, HD_NOWHERE, "there is no GPU %d: %d %s visible", ordinal, visible,
                        visible == 1 ? "is" : "are");
    HD_TRY(describe(cuda, ordinal, arena, &out->devices[d], err));
  }
  return describe_links(cuda, out, err);
}
