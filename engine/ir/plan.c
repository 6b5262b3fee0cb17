#include "engine/ir/plan.h"

static const char *format_use(const hd_program *program, const hd_use *use, hd_arena *arena) {
  return hd_buffer_format_part(&program->buffers.items[use->view.buffer], &use->view.box, arena);
}

const char *hd_step_name(const hd_program *program, const hd_step *step, hd_arena *arena) {
  if (step->kind == HD_STEP_TRANSFER)
    return hd_format(arena, "copy %s %u -> %u", format_use(program, &step->uses[0], arena),
                     step->uses[1].device, step->uses[0].device);
  if (step->kind == HD_STEP_FILL)
    return hd_format(arena, "fill %s", format_use(program, &step->uses[0], arena));
  if (!step->tasks.count) return "join";
  hd_text names = hd_text_new(arena);
  for (uint32_t i = 0; i < step->tasks.count; i++)
    hd_text_printf(&names, "%s%s", i ? " + " : "", program->tasks.items[step->tasks.items[i]].name);
  return names.chars;
}

hd_pos hd_step_pos(const hd_program *program, const hd_step *step) {
  uint32_t task = step->tasks.count ? step->tasks.items[0] : step->serves;
  return task == HD_NONE ? HD_NOWHERE : program->tasks.items[task].pos;
}
