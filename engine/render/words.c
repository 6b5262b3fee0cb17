#include "engine/render/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/table.h"
#include "engine/base/units.h"
#include "engine/ir/merged.h"

const char *hd_say_count(uint64_t count, const char *noun, hd_arena *arena) {
  bool ends_in_y = count != 1 && hd_ends_with(noun, "y");
  const char *ending = count == 1 ? "" : ends_in_y ? "ies" : hd_ends_with(noun, "ch") ? "es" : "s";
  return hd_format(arena, "%" PRIu64 " %.*s%s", count, (int)strlen(noun) - ends_in_y, noun, ending);
}

const char *hd_say_bytes(double bytes, hd_arena *arena) {
  return bytes < 0x1p53 ? hd_format_bytes((uint64_t)bytes, arena)
                        : hd_format(arena, "%.3g B", bytes);
}

const char *hd_say_time(double ns, hd_arena *arena) {
  return ns < 1e15 ? hd_format_duration(round(ns), arena) : hd_format(arena, "%.3g s", ns / 1e9);
}

const char *hd_say_share(double part, double whole, hd_arena *arena) {
  double percent = part > 0 ? fmin(100 * part / whole, 100) : 0;
  return percent > 0 && percent < 1 ? "<1%" : hd_format(arena, "%.0f%%", percent);
}

const char *hd_plan_title(const hd_plan *plan) {
  return *plan->program->name ? plan->program->name : plan->program->source.path;
}

bool hd_plan_has_conditionals(const hd_plan *plan) {
  for (uint32_t b = 0; b < plan->block_count; b++)
    if (plan->program->blocks.items[b].kind == HD_BLOCK_CONDITIONAL) return true;
  return false;
}

const char *hd_plan_headline(const hd_plan *plan, hd_arena *arena) {
  const char *noun = hd_format(arena, "%s device", plan->machine.backend.name);
  return hd_format(arena, "about %s a replay%s, on %s", hd_say_time(plan->makespan_ns, arena),
                   hd_plan_has_conditionals(plan) ? " at most" : "",
                   hd_say_count(plan->machine.device_count, noun, arena));
}

static const char *unrolling(const hd_summary *summary, uint32_t block, hd_arena *arena) {
  uint64_t left = summary->exe->blocks[block].rounds;
  if (left == summary->plan->program->blocks.items[block].rounds) return "";
  return left ? hd_format(arena, ", unrolled into %" PRIu64, left) : ", unrolled";
}

const char *hd_block_title(const hd_summary *summary, uint32_t block, hd_arena *arena) {
  const hd_program *program = summary->plan->program;
  const hd_control_block *given = &program->blocks.items[block];
  const char *name = program->tasks.items[given->task].name;
  if (given->kind == HD_BLOCK_WHILE)
    return hd_format(arena, "%s, at most %s%s", name, hd_say_count(given->rounds, "round", arena),
                     given->continues_at_max ? ", then goes on" : "");
  bool has_flags =
      summary->exe->blocks[block].lines && hd_block_only_device(summary->plan, block) == HD_NONE;
  if (given->kind == HD_BLOCK_REPEAT)
    return hd_format(arena, "%s, %s%s", name, hd_say_count(given->rounds, "round", arena),
                     has_flags ? ", one graph on each device" : unrolling(summary, block, arena));
  if (hd_is_branch(given->kind))
    return hd_format(arena, "%s, %s", name, given->kind == HD_BLOCK_THEN ? "then" : "else");
  if (summary->exe->blocks[block].graph == HD_NONE)
    return hd_format(arena, "%s, decided by the host", name);
  if (has_flags) return hd_format(arena, "%s, decided on its devices", name);
  return hd_format(arena, "%s, decided on device %u", name,
                   hd_block_only_device(summary->plan, block));
}

const char *hd_link_label(const hd_link *link) {
  return *link->kind                   ? link->kind
         : link->medium == HD_LINK_OWN ? "link"
                                       : hd_medium_name(link->medium);
}

const char *hd_step_label(const hd_program *program, const hd_step *step, hd_arena *arena) {
  hd_task_list tasks = hd_step_written_tasks(program, step, arena);
  if (tasks.count > 4)
    return hd_format(arena, "%s + %s + ... + %s", tasks.items[0]->name, tasks.items[1]->name,
                     HD_LAST(tasks)->name);
  if (step->kind != HD_STEP_TRANSFER && step->kind != HD_STEP_FILL)
    return hd_step_name(program, step, arena);
  return hd_format(arena, "%s of %s", step->kind == HD_STEP_FILL ? "fill" : "copy",
                   program->buffers.items[step->uses[0].view.buffer].name);
}

const char *hd_family_name(const char *name, hd_arena *arena) {
  hd_text family = hd_text_new(arena);
  while (*name) {
    size_t length = strcspn(name, "[");
    hd_text_append(&family, name, length);
    name += length + strcspn(name + length, "]");
    name += *name == ']';
  }
  return family.chars;
}

typedef struct {
  const char *name, *first;
  uint32_t count;
} family;

const char *hd_say_names(const hd_strings *names, hd_arena *arena) {
  enum { MOST_NAMES = 6, MOST_FAMILIES = 12 };
  family *families = HD_NEW_ARRAY(arena, family, names->count);
  uint32_t count = 0;
  hd_table ids = {0};
  for (uint32_t i = 0; i < names->count; i++) {
    const char *name = names->items[i];
    if (names->count > MOST_NAMES) name = hd_family_name(name, arena);
    uint32_t *id = hd_table_name_slot(&ids, name, arena);
    if (*id == HD_NONE) {
      *id = count++;
      families[*id] = (family){name, names->items[i], 0};
    }
    families[*id].count++;
  }
  hd_text text = hd_text_new(arena);
  uint32_t left = names->count;
  for (uint32_t i = 0; i < HD_MIN(count, MOST_FAMILIES); i++) {
    const family *f = &families[i];
    hd_text_printf(&text, "%s%s", i ? ", " : "", f->count > 1 ? f->name : f->first);
    if (f->count > 1) hd_text_printf(&text, " x%u", f->count);
    left -= f->count;
  }
  if (left) hd_text_printf(&text, " and %u more", left);
  return text.chars;
}

const char *hd_step_reason(const hd_plan *plan, const hd_step *step) {
  return step->tasks.count ? plan->assignments[step->tasks.items[0]].reason : NULL;
}

static void say_merged(const hd_merged_launch *launch, hd_text *text) {
  const hd_merged_kernel *kernel = launch->kernel;
  if (kernel->body_count > 1) hd_text_printf(text, ", %u steps merged", kernel->body_count);
  if (kernel->packing > 1) hd_text_printf(text, ", packed by %u", kernel->packing);
  if (kernel->coarsening > 1) hd_text_printf(text, ", coarsened by %u", kernel->coarsening);
  if (launch->run->command_count > 1) hd_text_printf(text, ", in bands");
}

static const char *say_launch(const hd_summary *summary, uint32_t step, hd_arena *arena) {
  const hd_command *launch = summary->steps[step].launch;
  if (!launch) return "";
  uint32_t count = launch->members.count, lanes = summary->steps[step].lane_count;
  hd_text text = hd_text_new(arena);
  if (launch->kind == HD_COMMAND_COPY && count > 1)
    hd_text_printf(&text, "one of %u merged copies", count);
  if (hd_command_is_wrapped(launch)) {
    hd_text_printf(&text, "launch %u", summary->steps[step].launch_number);
    if (launch->kind == HD_COMMAND_MERGED)
      say_merged(launch->merged, &text);
    else if (lanes < count)
      hd_text_printf(&text, ", %u steps in %s", count, hd_say_count(lanes, "chain", arena));
    if (lanes == count && count > 1) hd_text_printf(&text, ", a batch of %u", count);
    if (launch->is_early) hd_text_printf(&text, ", early");
  }
  if (launch->reason)
    hd_text_printf(&text, "%s%s, since %s", text.length ? "; " : "",
                   count > 1         ? "not chained"
                   : launch->overlap ? "alone"
                                     : "as written",
                   launch->reason);
  return text.chars;
}

const char *hd_say_rewrites(const hd_summary *summary, uint32_t step, hd_arena *arena) {
  const hd_ids *tasks = &summary->plan->steps.items[step].tasks;
  const char *launch = say_launch(summary, step, arena);
  const char *unfused =
      tasks->count ? summary->plan->program->tasks.items[tasks->items[0]].unfused : NULL;
  return unfused ? hd_format(arena, "not fused, since %s%s%s", unfused, *launch ? "; " : "", launch)
                 : launch;
}

const char *hd_say_trust(const hd_program *program, const hd_task *task, hd_arena *arena) {
  const hd_task_footprint *footprint = task->footprint;
  if (!footprint || footprint->trusted_buffer == HD_NONE)
    return footprint ? footprint->trust : NULL;
  return hd_format(arena, "%s '%s'", footprint->trust,
                   program->buffers.items[footprint->trusted_buffer].name);
}

const char *hd_say_views(const hd_program *program, const hd_task *task, hd_mode mode,
                         hd_arena *arena) {
  enum { MOST_VIEWS = 8 };
  hd_text text = hd_text_new(arena);
  uint32_t count = 0;
  for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
    if (!(a->mode & mode) || a->mode == HD_SCRATCH || ++count > MOST_VIEWS) continue;
    hd_text_printf(
        &text, "%s%s", count > 1 ? ", " : "",
        hd_buffer_format_part(&program->buffers.items[a->view.buffer], &a->view.box, arena));
  }
  if (count > MOST_VIEWS) hd_text_printf(&text, " and %u more", count - MOST_VIEWS);
  return text.chars;
}
