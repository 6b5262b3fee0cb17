// cuBLAS reads a matrix column by column, so it sees each of ours transposed. It is asked for
// c' = b' a', which is c = a b.
#include "engine/backend/cuda/calls.h"

static hd_status fail(hd_cuda_executor *p, int result, const char *call, hd_error *err) {
  return hd_cuda_library_fail(call, p->calls->cublas->cublasGetStatusString(result),
                              result == HD_CUBLAS_STATUS_ALLOC_FAILED, err);
}

#define CUBLAS(p, err, call, ...)                              \
  do {                                                         \
    int result_ = (p)->calls->cublas->call(__VA_ARGS__);       \
    if (result_ != 0) return fail((p), result_, #call, (err)); \
  } while (0)

hd_status hd_cublas_prepare(hd_cuda_executor *p, const hd_command *command, hd_arena *arena,
                            hd_error *err) {
  hd_device_calls *own = &p->calls->devices[command->device];
  if (own->cublas) return HEDDLE_OK;
  if (!p->calls->cublas) HD_TRY(hd_cublas_open(arena, &p->calls->cublas, err));
  hd_cublas_handle handle;
  CUBLAS(p, err, cublasCreate_v2, &handle);
  own->cublas = handle;
  // By default it may add partial sums in f16.
  CUBLAS(p, err, cublasSetMathMode, handle, HD_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return HEDDLE_OK;
}

static cudaDataType data_type(hd_type type) {
  static const cudaDataType TYPES[HD_TYPE_COUNT] = {
      [HEDDLE_F16] = CUDA_R_16F, [HEDDLE_BF16] = CUDA_R_16BF, [HEDDLE_F32] = CUDA_R_32F,
      [HEDDLE_F64] = CUDA_R_64F, [HEDDLE_C64] = CUDA_C_32F,   [HEDDLE_C128] = CUDA_C_64F};
  return TYPES[type];
}

static int compute_type(const hd_library_call *call) {
  if (hd_type_part(call->source_type) == HEDDLE_F64) return HD_CUBLAS_COMPUTE_64F;
  return call->gemm.allows_tf32 ? HD_CUBLAS_COMPUTE_32F_FAST_TF32 : HD_CUBLAS_COMPUTE_32F;
}

static hd_status enqueue_turn(hd_cuda_executor *p, const hd_command *command, int64_t turn,
                              const void *alpha, const void *beta, hd_error *err) {
  const hd_library_call *call = command->call;
  const hd_gemm *gemm = &call->gemm;
  hd_cublas_handle handle = p->calls->devices[command->device].cublas;
  cudaDataType source = data_type(call->source_type), target = data_type(call->target_type);
  int op_a = gemm->is_transposed[HD_GEMM_A] ? HD_CUBLAS_OP_T : HD_CUBLAS_OP_N;
  int op_b = gemm->is_transposed[HD_GEMM_B] ? HD_CUBLAS_OP_T : HD_CUBLAS_OP_N;
  char *a = hd_cuda_operand(p, command, HD_GEMM_A, turn),
       *b = hd_cuda_operand(p, command, HD_GEMM_B, turn);
  char *c = hd_cuda_operand(p, command, HD_GEMM_C, turn);
  const int64_t *pitches = gemm->pitches, *strides = call->batch.strides;
  if (call->batch.extent == 1)
    CUBLAS(p, err, cublasGemmEx_64, handle, op_b, op_a, gemm->n, gemm->m, gemm->k, alpha, b, source,
           pitches[HD_GEMM_B], a, source, pitches[HD_GEMM_A], beta, c, target, pitches[HD_GEMM_C],
           compute_type(call), HD_CUBLAS_GEMM_DEFAULT);
  else
    CUBLAS(p, err, cublasGemmStridedBatchedEx_64, handle, op_b, op_a, gemm->n, gemm->m, gemm->k,
           alpha, b, source, pitches[HD_GEMM_B], strides[HD_GEMM_B], a, source, pitches[HD_GEMM_A],
           strides[HD_GEMM_A], beta, c, target, pitches[HD_GEMM_C], strides[HD_GEMM_C],
           call->batch.extent, compute_type(call), HD_CUBLAS_GEMM_DEFAULT);
  return HEDDLE_OK;
}

hd_status hd_cublas_enqueue(hd_cuda_executor *p, const hd_cuda_command *ready, hd_error *err) {
  const hd_command *command = ready->command;
  const hd_gemm *gemm = &command->call->gemm;
  hd_cublas_handle handle = p->calls->devices[command->device].cublas;
  // Setting the stream takes the workspace away, so it comes first.
  CUBLAS(p, err, cublasSetStream_v2, handle, p->devices[command->device].stream);
  CUBLAS(p, err, cublasSetWorkspace_v2, handle, ready->call->workspace,
         hd_command_workspace_bytes(command));
  CUBLAS(p, err, cublasSetPointerMode_v2, handle,
         gemm->has_factors ? HD_CUBLAS_POINTER_MODE_DEVICE : HD_CUBLAS_POINTER_MODE_HOST);
  hd_type type = hd_gemm_sum_type(command->call);
  // cuBLAS reads a c128 as CUDA's double2, which is aligned to its size.
  _Alignas(16) hd_value constants[] = {hd_value_of_real(type, gemm->alpha),
                                       hd_value_of_real(type, gemm->beta)};
  const void *alpha = &constants[0], *beta = &constants[1];
  if (gemm->has_factors) {
    alpha = hd_use_pointer(&command->uses[HD_GEMM_FACTORS], p->slot->environment.bases);
    beta = (const char *)alpha + hd_type_size(type);
  }
  for (int64_t turn = 0, turns = hd_call_turns(command->call); turn < turns; turn++)
    HD_TRY(enqueue_turn(p, command, turn, alpha, beta, err));
  return HEDDLE_OK;
}
