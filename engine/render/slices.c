#include "engine/render/render.h"

static void find_path(const hd_plan *plan, hd_slice *slice) {
  hd_slice moving = *slice;
  for (uint32_t i = 0; i < slice->steps.count; i++) {
    const hd_step *step = &plan->steps.items[slice->steps.items[i]];
    if (!hd_step_is_crossing(step)) return;
    if (i && (moving.from != step->uses[1].place || moving.to != step->uses[0].place)) return;
    moving.from = step->uses[1].place;
    moving.to = step->uses[0].place;
    moving.bytes += hd_view_bytes(plan->program, &step->uses[1].view);
  }
  *slice = moving;
}

void hd_describe_slice(const hd_plan *plan, hd_arena *arena, hd_slice *slice) {
  for (uint32_t i = 0; i < slice->steps.count; i++) {
    const hd_step *step = &plan->steps.items[slice->steps.items[i]];
    const char *name = hd_step_name(plan->program, step, arena);
    slice->name = i ? hd_format(arena, "%s + %s", slice->name, name) : name;
    hd_task_list tasks = hd_step_written_tasks(plan->program, step, arena);
    for (uint32_t t = 0; t < tasks.count; t++) HD_PUSH(arena, slice->nodes, tasks.items[t]->name);
  }
  slice->from = slice->to = HD_NONE;
  find_path(plan, slice);
}
