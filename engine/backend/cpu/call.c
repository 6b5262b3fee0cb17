#include "engine/backend/cpu/call.h"

#include "kernels/fft.h"
#include "kernels/gemm.h"

static const hd_dft *find_dft(hd_cpu_calls *calls, int64_t length, hd_arena *arena) {
  uint32_t *id = hd_table_slot(&calls->dft_ids, &length, sizeof length, arena);
  if (*id == HD_NONE) *id = calls->dfts.count;
  if (*id >= calls->dfts.count) HD_PUSH(arena, calls->dfts, hd_dft_create(length, arena));
  return calls->dfts.items[*id];
}

static void *find_spare(hd_cpu_calls *calls, uint32_t device, uint64_t bytes, hd_arena *arena) {
  if (calls->spares[device].bytes < bytes) {
    calls->spares[device].memory = hd_arena_alloc(arena, bytes, 1);
    calls->spares[device].bytes = bytes;
  }
  return calls->spares[device].memory;
}

const hd_cpu_call *hd_cpu_call_make(hd_cpu_calls *calls, const hd_command *command,
                                    char *const *operands, hd_arena *arena) {
  const hd_library_call *call = command->call;
  hd_cpu_call *ready = HD_NEW(arena, hd_cpu_call);
  ready->workspace = operands[command->use_count - 1];
  if (call->kind == HD_CALL_GEMM) return ready;
  for (uint32_t i = 0; i < call->fft.rank; i++)
    ready->dfts[i] = find_dft(calls, call->fft.axes[i].extent, arena);
  uint64_t bytes = hd_fft_workspace_bytes(call, ready->dfts);
  if (bytes > hd_command_workspace_bytes(command))
    ready->workspace = find_spare(calls, command->device, bytes, arena);
  return ready;
}

void hd_cpu_call_run(const hd_cpu_call *ready, const hd_command *command, char *const *operands) {
  if (command->call->kind == HD_CALL_GEMM)
    hd_gemm_run(command->call, operands, ready->workspace);
  else
    hd_fft_run(command->call, ready->dfts, operands, ready->workspace);
}
