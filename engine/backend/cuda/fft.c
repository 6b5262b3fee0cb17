// cuFFT finds element [x, y, z] of transform b at
//   b * distance + ((x * embed[1] + y) * embed[2] + z) * stride.
#include "engine/backend/cuda/calls.h"
#include "engine/base/units.h"

// cuFFT has no call that names its results.
static const char *describe(int result) {
  static const char *const CAUSES[] = {[1] = "the plan is not valid",
                                       [2] = "it has no memory",
                                       [3] = "the type is not valid",
                                       [4] = "an argument is not valid",
                                       [5] = "an internal error",
                                       [6] = "the transform could not be launched",
                                       [7] = "the library could not start",
                                       [8] = "it does not take this size",
                                       [9] = "the data is not aligned",
                                       [11] = "the plan is for another GPU",
                                       [13] = "it has no workspace",
                                       [14] = "this is not implemented",
                                       [16] = "this is not supported",
                                       [17] = "a library that it needs is missing",
                                       [18] = "NVRTC failed",
                                       [19] = "nvJitLink failed"};
  return (size_t)result < HD_COUNT(CAUSES) && CAUSES[result] ? CAUSES[result] : "an unknown error";
}

#define CUFFT(p, err, call, ...)                                                              \
  do {                                                                                        \
    int result_ = (p)->calls->cufft->call(__VA_ARGS__);                                       \
    if (result_ != 0)                                                                         \
      return hd_cuda_library_fail(#call, describe(result_), result_ == HD_CUFFT_ALLOC_FAILED, \
                                  (err));                                                     \
  } while (0)

static int transform_type(const hd_library_call *call) {
  if (call->source_type == HEDDLE_F32) return HD_CUFFT_R2C;
  if (call->source_type == HEDDLE_F64) return HD_CUFFT_D2Z;
  if (call->target_type == HEDDLE_F32) return HD_CUFFT_C2R;
  if (call->target_type == HEDDLE_F64) return HD_CUFFT_Z2D;
  return call->target_type == HEDDLE_C64 ? HD_CUFFT_C2C : HD_CUFFT_Z2Z;
}

typedef struct {
  long long embed[HD_FFT_MAX_RANK], stride, distance;
  bool is_dense;
} layout;

static layout layout_of(const hd_library_call *call, uint32_t operand, hd_type type) {
  const hd_call_axis *axes = call->fft.axes;
  uint32_t last = call->fft.rank - 1;
  bool is_halved = call->source_type != call->target_type && hd_type_is_complex(type);
  layout l = {.stride = axes[last].strides[operand]};
  l.is_dense = l.stride == 1;
  for (uint32_t i = 0; i <= last; i++) {
    int64_t extent = is_halved && i == last ? axes[i].extent / 2 + 1 : axes[i].extent;
    l.embed[i] = i ? axes[i - 1].strides[operand] / axes[i].strides[operand] : extent;
    l.is_dense &= l.embed[i] == extent;
  }
  long long span = l.embed[0] * axes[0].strides[operand];
  l.distance = call->batch.extent > 1 ? call->batch.strides[operand] : span;
  l.is_dense &= l.distance == span;
  return l;
}

static hd_status make_plan(hd_cuda_executor *p, const hd_library_call *call, hd_cufft_plan *out,
                           hd_error *err) {
  long long lengths[HD_FFT_MAX_RANK];
  for (uint32_t i = 0; i < call->fft.rank; i++) lengths[i] = call->fft.axes[i].extent;
  layout from = layout_of(call, HD_FFT_FROM, call->source_type);
  layout to = layout_of(call, HD_FFT_TO, call->target_type);
  // No embedding at all selects the plain layout, which has the most kernels to choose from.
  bool is_plain = from.is_dense && to.is_dense;
  CUFFT(p, err, cufftCreate, &out->handle);
  out->exists = true;
  CUFFT(p, err, cufftSetAutoAllocation, out->handle, 0);
  CUFFT(p, err, cufftMakePlanMany64, out->handle, (int)call->fft.rank, lengths,
        is_plain ? NULL : from.embed, from.stride, from.distance, is_plain ? NULL : to.embed,
        to.stride, to.distance, transform_type(call), call->batch.extent, &out->workspace_bytes);
  // It uploads the plan's tables on the default stream, which ours do not wait for.
  HD_CUDA(p->cuda, err, cudaStreamSynchronize, cudaStreamLegacy);
  return HEDDLE_OK;
}

// Plans are made without a GPU, from a bound that cuFFT does not promise to keep.
static hd_status alloc_extra_workspace(hd_cuda_executor *p, hd_device_calls *own, size_t bytes,
                                       hd_arena *arena, char **out, hd_error *err) {
  HD_PUSH(arena, own->extra_workspaces, NULL);
  cudaError_t result = p->cuda->cudaMalloc(&HD_LAST(own->extra_workspaces), bytes);
  *out = HD_LAST(own->extra_workspaces);
  if (result == cudaSuccess) return HEDDLE_OK;
  return hd_cuda_fail(
      p->cuda, result,
      hd_format(arena, "taking a workspace of %s for cuFFT", hd_format_bytes(bytes, arena)), err);
}

hd_status hd_cufft_prepare(hd_cuda_executor *p, const hd_command *command, hd_arena *arena,
                           hd_cuda_call *out, hd_error *err) {
  hd_device_calls *own = &p->calls->devices[command->device];
  if (!p->calls->cufft) HD_TRY(hd_cufft_open(arena, &p->calls->cufft, err));
  // One plan serves both directions, and any number of turns.
  hd_library_call planned = *command->call;
  planned.fft.is_inverse = false;
  planned.loop_count = 0;
  const char *signature = hd_call_signature(&planned, p->calls->brief);
  uint32_t *id = hd_table_name_slot(&own->plan_ids, signature, arena);
  if (*id == HD_NONE) {
    *id = own->plans.count;
    HD_PUSH(arena, own->plans, (hd_cufft_plan){0});
    HD_TRY(make_plan(p, &planned, &HD_LAST(own->plans), err));
  }
  const hd_cufft_plan *plan = &own->plans.items[*id];
  out->plan = plan->handle;
  if (plan->workspace_bytes <= hd_command_workspace_bytes(command)) return HEDDLE_OK;
  return alloc_extra_workspace(p, own, plan->workspace_bytes, arena, &out->workspace, err);
}

static hd_status execute(hd_cuda_executor *p, const hd_library_call *call, int plan, void *from,
                         void *to, hd_error *err) {
  int direction = call->fft.is_inverse ? HD_CUFFT_INVERSE : HD_CUFFT_FORWARD;
  switch (transform_type(call)) {
    case HD_CUFFT_R2C: CUFFT(p, err, cufftExecR2C, plan, from, to); break;
    case HD_CUFFT_D2Z: CUFFT(p, err, cufftExecD2Z, plan, from, to); break;
    case HD_CUFFT_C2R: CUFFT(p, err, cufftExecC2R, plan, from, to); break;
    case HD_CUFFT_Z2D: CUFFT(p, err, cufftExecZ2D, plan, from, to); break;
    case HD_CUFFT_C2C: CUFFT(p, err, cufftExecC2C, plan, from, to, direction); break;
    default: CUFFT(p, err, cufftExecZ2Z, plan, from, to, direction);
  }
  return HEDDLE_OK;
}

hd_status hd_cufft_enqueue(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err) {
  const hd_command *command = ready->command;
  int plan = ready->call->plan;
  CUFFT(p, err, cufftSetStream, plan, p->devices[command->device].stream);
  CUFFT(p, err, cufftSetWorkArea, plan, ready->call->workspace);
  for (int64_t turn = 0, turns = hd_call_turns(command->call); turn < turns; turn++)
    HD_TRY(execute(p, command->call, plan, hd_cuda_operand(p, command, HD_FFT_FROM, turn),
                   hd_cuda_operand(p, command, HD_FFT_TO, turn), err));
  return HEDDLE_OK;
}
