#include "engine/backend/cpu/job.h"

#include "engine/backend/host_call.h"
#include "engine/backend/layout.h"
#include "kernels/reduce.h"

static void find_operands(hd_job *job, char *const *bases) {
  const hd_step *step = job->step;
  for (uint32_t i = 0; i < step->use_count; i++)
    job->operands[i] = hd_use_pointer(&step->uses[i], bases);
  for (uint32_t s = 0; step->launch && s < step->launch->symbol_count; s++)
    if (step->launch->symbols[s] != HD_NONE)
      job->symbols[s] = job->operands[step->launch->symbols[s]];
}

void hd_job_move(hd_job *job, char *const *bases) {
  find_operands(job, bases);
  if (job->step->launch) hd_arguments_move(&job->arguments, job->step->uses, bases);
}

static void prepare_host_call(const hd_program *program, hd_job *job, char *const *bases,
                              hd_arena *arena) {
  job->arguments = hd_arguments_make(job->step->launch, job->step->uses, bases, arena);
  heddle_host_call call = hd_host_call_make(program, job->step, arena);
  call.args = job->arguments.pointers;
  call.symbols = job->symbols;
  job->host_call = HD_COPY_ARRAY(arena, heddle_host_call, &call, 1);
}

hd_job hd_job_make(const hd_program *program, const hd_step *step, char *const *bases,
                   hd_cpu_calls *calls, hd_arena *arena) {
  hd_job job = {.step = step, .operands = HD_NEW_ARRAY(arena, char *, step->use_count)};
  if (step->launch) job.symbols = HD_NEW_ARRAY(arena, void *, step->launch->symbol_count);
  find_operands(&job, bases);
  if (step->launch)
    prepare_host_call(program, &job, bases, arena);
  else if (step->call)
    job.call = hd_cpu_call_make(calls, step, job.operands, arena);
  else if (step->use_count)
    job.walk = hd_walk_make(program, step->uses, step->use_count, step->map, arena);
  return job;
}

static int call_host_function(const hd_kernel *kernel, hd_job *job, const hd_value *scalars,
                              const hd_registers *registers) {
  hd_arguments_update(&job->arguments, scalars, registers);
  return hd_host_call_run(kernel->host, job->host_call);
}

// A reduction's further targets go last, since they may overwrite what it reads.
static void run_map(const hd_program *program, hd_job *job, const hd_value *scalars,
                    const hd_registers *registers) {
  const hd_step *step = job->step;
  const hd_map *map = step->map;
  hd_evaluation evaluation = {&map->formula,   &job->walk, job->operands,
                              step->use_count, scalars,    registers};
  if (map->reduction)
    hd_reduce_run(map, program->buffers.items[step->uses[0].view.buffer].type, &evaluation);
  if (!map->reduction || map->stored_count) hd_map_run(map, &evaluation);
}

int hd_job_run(const hd_program *program, hd_job *job, const hd_value *scalars,
               const hd_registers *registers) {
  const hd_step *step = job->step;
  if (step->launch)
    return call_host_function(&program->kernels.items[step->launch->kernel], job, scalars,
                              registers);
  if (step->map)
    run_map(program, job, scalars, registers);
  else if (step->call)
    hd_cpu_call_run(job->call, step, job->operands);
  else if (hd_step_is_copy(step))
    hd_copy_run(&job->walk, job->operands[0], job->operands[1],
                hd_type_size(program->buffers.items[step->uses[0].view.buffer].type));
  return 0;
}
