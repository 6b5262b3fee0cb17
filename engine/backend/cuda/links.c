// Turns on peer access for the pairs that a plan uses, and sends a pattern over each: with an IOMMU
// in the way, a driver can report access and then lose the data. Access is the whole process's, so
// it is never turned off.
#include "engine/backend/cuda/links.h"

#include <string.h>

enum { PATTERN_WORDS = 1024 };

typedef struct {
  const hd_cuda_table *cuda;
  int ordinals[2];  // From, to.
  void *memory[2];
  cudaStream_t stream;  // Of the sender.
} trial;

hd_status hd_cuda_enable_peer(const hd_cuda_table *cuda, int peer, bool *is_full, hd_error *err) {
  cudaError_t result = cuda->cudaDeviceEnablePeerAccess(peer, 0);
  *is_full = result == cudaErrorTooManyPeers;
  if (result == cudaSuccess) return HEDDLE_OK;
  if (!*is_full && result != cudaErrorPeerAccessAlreadyEnabled)
    return hd_cuda_fail(cuda, result, "cudaDeviceEnablePeerAccess", err);
  (void)cuda->cudaGetLastError();
  return HEDDLE_OK;
}

static hd_status enable(const hd_cuda_table *cuda, int own, int peer, const char **fault,
                        hd_error *err) {
  int can = 0;
  HD_CUDA(cuda, err, cudaDeviceCanAccessPeer, &can, own, peer);
  HD_CUDA(cuda, err, cudaSetDevice, own);
  bool is_full = false;
  if (can) HD_TRY(hd_cuda_enable_peer(cuda, peer, &is_full, err));
  if (!can) *fault = "they have no peer access";
  if (is_full) *fault = "one has too many peers already";
  return HEDDLE_OK;
}

// With the allocator and the copy call that replays use.
static hd_status send_pattern(trial *t, const char **fault, hd_error *err) {
  uint32_t sent[PATTERN_WORDS], seen[PATTERN_WORDS] = {0};
  for (uint32_t i = 0; i < PATTERN_WORDS; i++) sent[i] = (i + 1) * 2654435761U;
  for (int side = 1; side >= 0; side--) {
    HD_CUDA(t->cuda, err, cudaSetDevice, t->ordinals[side]);
    cudaError_t result = t->cuda->cudaMalloc(&t->memory[side], sizeof sent);
    if (result)
      return hd_cuda_fail(t->cuda, result, "taking memory to test a link between GPUs", err);
  }
  HD_CUDA(t->cuda, err, cudaStreamCreateWithFlags, &t->stream, cudaStreamNonBlocking);
  // Each is a target and a source. The first clears the far side.
  void *const hops[][2] = {{t->memory[1], seen},
                           {t->memory[0], sent},
                           {t->memory[1], t->memory[0]},
                           {seen, t->memory[1]}};
  for (size_t i = 0; i < HD_COUNT(hops); i++) {
    HD_CUDA(t->cuda, err, cudaMemcpyAsync, hops[i][0], hops[i][1], sizeof sent, cudaMemcpyDefault,
            t->stream);
    HD_CUDA(t->cuda, err, cudaStreamSynchronize, t->stream);
  }
  if (memcmp(sent, seen, sizeof sent) != 0)
    *fault = "a test pattern did not arrive (is an IOMMU in the way?)";
  return HEDDLE_OK;
}

static hd_status open_link(const hd_cuda_table *cuda, int from, int to, const char **fault,
                           hd_error *err) {
  if (from != to) HD_TRY(enable(cuda, from, to, fault, err));
  if (from != to && !*fault) HD_TRY(enable(cuda, to, from, fault, err));
  if (*fault) return HEDDLE_OK;
  trial t = {.cuda = cuda, .ordinals = {from, to}};
  hd_status status = send_pattern(&t, fault, err);
  if (t.stream) cuda->cudaStreamDestroy(t.stream);
  for (int side = 0; side < 2; side++)
    if (t.memory[side]) cuda->cudaFree(t.memory[side]);
  return status;
}

static hd_status open_links(const hd_cuda_table *cuda, const hd_plan *plan, const char **faults,
                            hd_error *err) {
  const hd_machine *machine = &plan->machine;
  uint32_t opened[HD_MAX_DEVICES] = {0};
  for (uint32_t s = 0; s < plan->steps.count; s++) {
    const hd_step *step = &plan->steps.items[s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      uint32_t from = step->device, to = use->device;
      if (to == from || to >= HD_HOST || opened[from] >> to & 1) continue;
      opened[from] |= UINT32_C(1) << to;
      HD_TRY(open_link(cuda, machine->devices[from].ordinal, machine->devices[to].ordinal,
                       &faults[from * machine->device_count + to], err));
      // The parts of a GPU share its memory, so one trial stands for all their links.
      if (machine->is_split) return HEDDLE_OK;
    }
  }
  return HEDDLE_OK;
}

hd_status hd_cuda_open_links(const hd_plan *plan, const char **faults, hd_error *err) {
  const hd_cuda_table *cuda;
  CUcontext callers;
  HD_TRY(hd_cuda_open(&cuda, err));
  HD_CUDA(cuda, err, cuCtxGetCurrent, &callers);
  hd_status status = open_links(cuda, plan, faults, err);
  (void)cuda->cuCtxSetCurrent(callers);
  return status;
}
