// A step with its addresses resolved, ready to run on the calling thread.
#ifndef HD_BACKEND_CPU_JOB_H
#define HD_BACKEND_CPU_JOB_H

#include "engine/backend/arguments.h"
#include "engine/backend/cpu/call.h"

typedef struct {
  const hd_step *step;
  char **operands;  // By use.
  hd_walk walk;
  hd_arguments arguments;
  const heddle_host_call *host_call;
  const hd_cpu_call *call;
  void **symbols;  // Of a kernel: the views that they are bound to.
  bool moves;      // Its addresses depend on the slot, or on a binding.
} hd_job;

hd_job hd_job_make(const hd_program *program, const hd_step *step, char *const *bases,
                   hd_cpu_calls *calls, hd_arena *arena);

// Takes its addresses from `bases` again.
void hd_job_move(hd_job *job, char *const *bases);

// Returns 0, or what a host function failed with.
int hd_job_run(const hd_program *program, hd_job *job, const hd_value *scalars,
               const hd_registers *registers);

#endif
