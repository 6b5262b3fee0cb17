// A fused program and its plan, in terms of the written tasks: those from before fusion, which are
// what the user knows. Each of these functions also takes a program that is not fused.
#ifndef HD_IR_FUSION_H
#define HD_IR_FUSION_H

#include "engine/ir/plan.h"

static inline const hd_program *hd_as_written(const hd_program *program) {
  return program->written ? program->written : program;
}

// The program's task that does the work of a written one; the first, if several do.
static inline uint32_t hd_fused_task(const hd_program *program, uint32_t written_task) {
  return program->written ? program->fused_ids[written_task] : written_task;
}

typedef HD_VEC(const hd_task *) hd_task_list;

// The written tasks whose work the step does, in file order.
hd_task_list hd_step_written_tasks(const hd_program *program, const hd_step *step, hd_arena *arena);

// The assignment of its fused task. The members of one kernel share out its time, in file order.
hd_assignment hd_written_assignment(const hd_plan *plan, uint32_t written_task);

#endif
