// Copy engines and kernels reach a peer by different paths, and either may be the broken one. What
// arrived is always read by the GPU that holds it, so a broken link cannot vouch for itself.
#include "engine/backend/cuda/entry_points.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 64, THREADS = 256, WORDS = BLOCKS * THREADS, BYTES = WORDS * sizeof(uint32_t) };
enum { OWN, FAR };

static const char PTX[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry heddle_move(.param .u64 to, .param .u64 from) {\n"
    "  .reg .b32 block, size, i, word;\n  .reg .b64 at;\n"
    "  mov.u32 block, %ctaid.x;\n  mov.u32 size, %ntid.x;\n  mov.u32 i, %tid.x;\n"
    "  mad.lo.u32 i, block, size, i;\n"
    "  ld.param.u64 at, [from];\n  mad.wide.u32 at, i, 4, at;\n  ld.global.u32 word, [at];\n"
    "  ld.param.u64 at, [to];\n  mad.wide.u32 at, i, 4, at;\n  st.global.u32 [at], word;\n"
    "  ret;\n}\n";

typedef struct {
  const hd_cuda_table *cuda;
  int ordinals[2];
  void *memory[2];
  cudaStream_t streams[2];
  cudaLibrary_t library;
  cudaKernel_t kernel;
  uint32_t *sent, *seen;
  hd_error *err;
} trial;

typedef struct {
  bool is_by_kernel;
  int from;
  const char *fault;
} way;

static hd_status equip(trial *t) {
  for (int side = FAR; side >= OWN; side--) {
    HD_CUDA(t->cuda, t->err, cudaSetDevice, t->ordinals[side]);
    cudaError_t result = t->cuda->cudaMalloc(&t->memory[side], BYTES);
    if (result)
      return hd_cuda_fail(t->cuda, result, "taking memory to test a link between GPUs", t->err);
    HD_CUDA(t->cuda, t->err, cudaStreamCreateWithFlags, &t->streams[side], cudaStreamNonBlocking);
  }
  struct cudaFuncAttributes attributes;
  HD_CUDA(t->cuda, t->err, cudaLibraryLoadData, &t->library, PTX, NULL, NULL, 0, NULL, NULL, 0);
  HD_CUDA(t->cuda, t->err, cudaLibraryGetKernel, &t->kernel, t->library, "heddle_move");
  HD_CUDA(t->cuda, t->err, cudaFuncGetAttributes, &attributes, t->kernel);
  return HEDDLE_OK;
}

// With the allocator and the copy call that replays use.
static hd_status copy(const trial *t, int side, void *to, const void *from) {
  HD_CUDA(t->cuda, t->err, cudaSetDevice, t->ordinals[side]);
  HD_CUDA(t->cuda, t->err, cudaMemcpyAsync, to, from, BYTES, cudaMemcpyDefault, t->streams[side]);
  HD_CUDA(t->cuda, t->err, cudaStreamSynchronize, t->streams[side]);
  return HEDDLE_OK;
}

static hd_status move(const trial *t, void *to, void *from) {
  cudaLaunchConfig_t config = {
      .gridDim = {BLOCKS, 1, 1}, .blockDim = {THREADS, 1, 1}, .stream = t->streams[OWN]};
  void *args[] = {(void *)&to, (void *)&from};
  HD_CUDA(t->cuda, t->err, cudaSetDevice, t->ordinals[OWN]);
  HD_CUDA(t->cuda, t->err, cudaLaunchKernelExC, &config, t->kernel, args);
  HD_CUDA(t->cuda, t->err, cudaStreamSynchronize, t->streams[OWN]);
  return HEDDLE_OK;
}

// The target is cleared first, since it may hold the pattern of an earlier trial.
static hd_status send_pattern(const trial *t, const way *w, const char **fault) {
  int to = !w->from;
  memset(t->seen, 0, BYTES);
  HD_TRY(copy(t, to, t->memory[to], t->seen));
  HD_TRY(copy(t, w->from, t->memory[w->from], t->sent));
  HD_TRY(w->is_by_kernel ? move(t, t->memory[to], t->memory[w->from])
                         : copy(t, OWN, t->memory[to], t->memory[w->from]));
  HD_TRY(copy(t, to, t->seen, t->memory[to]));
  if (memcmp(t->sent, t->seen, BYTES) != 0) *fault = w->fault;
  return HEDDLE_OK;
}

static hd_status run(trial *t, const char **fault) {
  static const way WAYS[] = {
      {false, OWN, "a test pattern did not arrive (is an IOMMU in the way?)"},
      {true, OWN, "a test pattern that a kernel stored did not arrive (is an IOMMU in the way?)"},
      {true, FAR, "a test pattern that a kernel loaded did not arrive (is an IOMMU in the way?)"}};
  if (!t->sent || !t->seen)
    return HD_FAIL(t->err, HEDDLE_NO_MEMORY, HD_NOWHERE, "out of host memory");
  for (uint32_t i = 0; i < WORDS; i++) t->sent[i] = (i + 1) * 2654435761U;
  HD_TRY(equip(t));
  for (size_t i = 0; i < HD_COUNT(WAYS) && !*fault; i++) HD_TRY(send_pattern(t, &WAYS[i], fault));
  return HEDDLE_OK;
}

hd_status hd_cuda_try_link(const hd_cuda_table *cuda, int own, int far, const char **fault,
                           hd_error *err) {
  trial t = {cuda, {own, far}, .sent = malloc(BYTES), .seen = malloc(BYTES), .err = err};
  hd_status status = run(&t, fault);
  for (int side = OWN; side <= FAR; side++) {
    if (t.streams[side]) cuda->cudaStreamDestroy(t.streams[side]);
    if (t.memory[side]) cuda->cudaFree(t.memory[side]);
  }
  if (t.library) cuda->cudaLibraryUnload(t.library);
  free(t.sent);
  free(t.seen);
  return status;
}
