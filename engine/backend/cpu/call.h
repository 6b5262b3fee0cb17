// A `gemm` or an `fft` on a cpu device.
#ifndef HD_BACKEND_CPU_CALL_H
#define HD_BACKEND_CPU_CALL_H

#include "engine/base/table.h"
#include "engine/ir/executable.h"
#include "kernels/dft.h"

// What the calls of one executor share. All zeros is an empty one.
typedef struct {
  hd_table dft_ids;  // By length.
  HD_VEC(const hd_dft *) dfts;
  // By device. A transform works in f64, so one of a few long lines may need more than its planned
  // workspace. A device runs one command at a time, so its calls can share the spare one.
  struct {
    void *memory;
    uint64_t bytes;
  } spares[HD_MAX_DEVICES];
} hd_cpu_calls;

typedef struct {
  const hd_dft *dfts[HD_FFT_MAX_RANK];
  void *workspace;
} hd_cpu_call;

// operands[i] is the first element of the command's use i.
const hd_cpu_call *hd_cpu_call_make(hd_cpu_calls *calls, const hd_command *command,
                                    char *const *operands, hd_arena *arena);
void hd_cpu_call_run(const hd_cpu_call *ready, const hd_command *command, char *const *operands);

#endif
