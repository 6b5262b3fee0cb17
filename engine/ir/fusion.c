#include "engine/ir/fusion.h"

hd_assignment hd_written_assignment(const hd_plan *plan, uint32_t written_task) {
  uint32_t fused = hd_fused_task(plan->program, written_task);
  const hd_ids *members = &plan->program->tasks.items[fused].members;
  hd_assignment assignment = plan->assignments[fused];
  if (members->count <= 1) return assignment;
  uint32_t rank = 0;
  while (members->items[rank] != written_task) rank++;
  double share_ns = (assignment.end_ns - assignment.start_ns) / members->count;
  if (rank + 1 < members->count) assignment.end_ns = assignment.start_ns + (rank + 1) * share_ns;
  assignment.start_ns += rank * share_ns;
  return assignment;
}

hd_task_list hd_step_written_tasks(const hd_program *program, const hd_step *step,
                                   hd_arena *arena) {
  hd_task_list tasks = {0};
  for (uint32_t i = 0; i < step->tasks.count; i++) {
    const hd_task *task = &program->tasks.items[step->tasks.items[i]];
    if (!task->members.count) HD_PUSH(arena, tasks, task);
    for (uint32_t m = 0; m < task->members.count; m++)
      HD_PUSH(arena, tasks, &program->written->tasks.items[task->members.items[m]]);
  }
  return tasks;
}
