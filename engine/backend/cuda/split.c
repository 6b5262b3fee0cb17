#include "engine/backend/cuda/split.h"

// The driver rounds a part up to whole groups of SMs, and may then have too few, so go down until
// they fit.
hd_status hd_split_gpu(const hd_cuda_table *cuda, int ordinal, uint32_t count, CUdevResource *parts,
                       hd_error *err) {
  CUdevResource all;
  HD_CUDA(cuda, err, cuDeviceGetDevResource, ordinal, &all, CU_DEV_RESOURCE_TYPE_SM);
  unsigned most = 0;
  for (unsigned size = HD_MAX(all.sm.smCount / count, 1); size > 0; size--) {
    most = count;
    if (cuda->cuDevSmResourceSplitByCount(parts, &most, &all, NULL, 0, size) != CUDA_SUCCESS)
      most = 0;
    if (most == count) return HEDDLE_OK;
  }
  return HD_INVALID(err, HD_NOWHERE, "GPU %d cannot be split in %u: it has at most %u parts",
                    ordinal, count, most);
}

hd_status hd_describe_part(const hd_cuda_table *cuda, const hd_machine *machine, uint32_t device,
                           CUdevResourceDesc *out, hd_error *err) {
  CUdevResource parts[HD_MAX_DEVICES];
  HD_TRY(hd_split_gpu(cuda, machine->devices[0].ordinal, machine->device_count, parts, err));
  HD_CUDA(cuda, err, cuDevResourceGenerateDesc, out, &parts[device], 1);
  return HEDDLE_OK;
}
