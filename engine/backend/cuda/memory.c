#include "engine/backend/cuda/memory.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/backend/cuda/flags.h"

// What the driver knows about an address. All zeros for pageable memory.
typedef struct {
  unsigned type, is_managed;
  int ordinal;
  CUdeviceptr start;
  size_t bytes;
} whereabouts;

static hd_status locate(const hd_cuda_table *cuda, const void *memory, whereabouts *out,
                        hd_error *err) {
  *out = (whereabouts){0};
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                 CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *answers[] = {&out->type, &out->is_managed, &out->ordinal, &out->start, &out->bytes};
  HD_CUDA(cuda, err, cuPointerGetAttributes, HD_COUNT(asked), asked, answers, (uintptr_t)memory);
  return HEDDLE_OK;
}

hd_status hd_cuda_find_memory(const hd_cuda_executor *p, const void *memory, bool *is_pageable,
                              int *ordinal, hd_error *err) {
  whereabouts w;
  HD_TRY(locate(p->cuda, memory, &w, err));
  *is_pageable = !w.type;
  *ordinal = w.type == CU_MEMORYTYPE_DEVICE && !w.is_managed ? w.ordinal : -1;
  return HEDDLE_OK;
}

static const char *describe(const whereabouts *w) {
  return w->is_managed                     ? "managed memory"
         : w->type == CU_MEMORYTYPE_DEVICE ? "a GPU's memory"
         : w->type == CU_MEMORYTYPE_HOST   ? "pinned host memory"
                                           : "pageable host memory";
}

static hd_status check_in_place(const hd_cuda_executor *p, const hd_buffer *buffer,
                                const whereabouts *w, hd_error *err) {
  if (buffer->home >= HD_HOST) {
    if (buffer->home == HD_MANAGED ? w->is_managed
                                   : w->type == CU_MEMORYTYPE_HOST && !w->is_managed)
      return HEDDLE_OK;
    return HD_INVALID(err, HD_NOWHERE, "'%s' is used in place, in %s memory, but this is %s",
                      buffer->name, buffer->home == HD_HOST ? "pinned host" : "managed",
                      describe(w));
  }
  int ordinal = p->exe->machine.devices[buffer->home].ordinal;
  if (w->is_managed) return HEDDLE_OK;
  if (w->type != CU_MEMORYTYPE_DEVICE)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' is used in place on GPU %d, but this is %s; without "
                      "HEDDLE_BUFFER_IN_PLACE it would be copied",
                      buffer->name, ordinal, describe(w));
  if (w->ordinal == ordinal) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE,
                    "'%s' is used in place on GPU %d, but this memory is on GPU %d", buffer->name,
                    ordinal, w->ordinal);
}

// A copy between GPUs could take a link that no test has passed.
static hd_status check_copied(const hd_cuda_executor *p, const hd_port *port, const whereabouts *w,
                              hd_error *err) {
  const hd_host_copies *copies = hd_port_copies(port);
  for (uint32_t i = 0; w->type == CU_MEMORYTYPE_DEVICE && !w->is_managed && i < copies->count;
       i++) {
    uint32_t place = copies->items[i].use->place;
    int ordinal = p->exe->machine.devices[place < HD_HOST ? place : 0].ordinal;
    if (ordinal != w->ordinal)
      return HD_INVALID(
          err, HD_NOWHERE,
          "'%s' is used on GPU %d, but this memory is on GPU %d; bind host memory, or "
          "give the buffer a 'device'",
          port->buffer->name, ordinal, w->ordinal);
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_classify(const hd_cuda_executor *p, const hd_port *port, hd_binding *binding,
                           hd_error *err) {
  whereabouts w;
  HD_TRY(locate(p->cuda, binding->memory, &w, err));
  size_t offset = (uintptr_t)binding->memory - w.start;
  if (w.type && offset < w.bytes && w.bytes - offset < port->buffer->bytes)
    return HD_INVALID(err, HD_NOWHERE,
                      "'%s' has %zu bytes, but this memory's allocation ends after %zu",
                      port->buffer->name, (size_t)port->buffer->bytes, w.bytes - offset);
  binding->kind = port->allocation != HD_NONE                      ? HD_BOUND_IN_PLACE
                  : w.is_managed || w.type == CU_MEMORYTYPE_DEVICE ? HD_BOUND_DEVICE
                  : w.type == CU_MEMORYTYPE_HOST                   ? HD_BOUND_PINNED
                                                                   : HD_BOUND_PAGEABLE;
  return binding->kind == HD_BOUND_IN_PLACE ? check_in_place(p, port->buffer, &w, err)
                                            : check_copied(p, port, &w, err);
}

// A policy that the user has set, as with numactl, stays. Returns whether ours was set.
static bool prefer_node(int node) {
  unsigned long nodes = 0;
  int policy = -1;
  if (node < 0 || node >= (int)sizeof nodes * 8) return false;
  if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) || policy != MPOL_DEFAULT)
    return false;
  nodes = 1UL << node;
  return syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, sizeof nodes * 8 + 1) == 0;
}

hd_status hd_cuda_alloc_pinned(const hd_cuda_table *cuda, const hd_device *device, size_t bytes,
                               void **out, hd_error *err) {
  bool has_policy = prefer_node(device->numa);
  cudaError_t result = cuda->cudaHostAlloc(out, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
  if (has_policy) syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
  return result ? hd_cuda_fail(cuda, result, "taking pinned memory", err) : HEDDLE_OK;
}

static hd_status take(const hd_cuda_table *cuda, const hd_device *device, bool is_pinned,
                      size_t bytes, void **out, hd_error *err) {
  HD_CUDA(cuda, err, cudaSetDevice, device->ordinal);
  if (is_pinned) return hd_cuda_alloc_pinned(cuda, device, bytes, out, err);
  HD_CUDA(cuda, err, cudaMalloc, out, bytes);
  return HEDDLE_OK;
}

hd_status hd_cuda_alloc(const hd_device *device, bool is_pinned, size_t bytes, void **out,
                        hd_error *err) {
  const hd_cuda_table *cuda;
  CUcontext callers;
  HD_TRY(hd_cuda_open(&cuda, err));
  HD_CUDA(cuda, err, cuCtxGetCurrent, &callers);
  hd_status status = take(cuda, device, is_pinned, bytes, out, err);
  cuda->cuCtxSetCurrent(callers);
  return status;
}

void hd_cuda_free(const hd_device *device, bool is_pinned, void *memory) {
  const hd_cuda_table *cuda;
  CUcontext callers;
  (void)hd_cuda_open(&cuda, NULL);
  bool switches = !cuda->cuCtxGetCurrent(&callers);
  if (switches) cuda->cudaSetDevice(device->ordinal);
  pthread_mutex_lock(&hd_cuda_line_order);
  (is_pinned ? cuda->cudaFreeHost : cuda->cudaFree)(memory);
  pthread_mutex_unlock(&hd_cuda_line_order);
  (void)cuda->cudaGetLastError();
  if (switches) cuda->cuCtxSetCurrent(callers);
}
