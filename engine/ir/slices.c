#include "engine/ir/slices.h"

#include "engine/base/table.h"
#include "engine/ir/fusion.h"

// An unrolled loop can put a step in one launch many times.
static hd_ids original_steps(const hd_plan *played, uint32_t id, hd_arena *arena) {
  hd_ids steps = {0};
  hd_table seen = {0};
  const hd_members *members = &played->steps.items[id].members;
  if (!played->original) HD_PUSH(arena, steps, id);
  for (const hd_member *member = members->items; member < members->items + members->count;
       member++) {
    uint32_t *slot = hd_table_slot(&seen, &member->step, sizeof member->step, arena);
    if (*slot == HD_NONE) HD_PUSH(arena, steps, member->step);
    *slot = 0;
  }
  return steps;
}

static void find_path(const hd_plan *plan, hd_slice *slice) {
  hd_slice moving = *slice;
  for (uint32_t i = 0; i < slice->steps.count; i++) {
    const hd_step *step = &plan->steps.items[slice->steps.items[i]];
    if (!hd_step_is_crossing(step)) return;
    if (i && (moving.from != step->uses[1].device || moving.to != step->uses[0].device)) return;
    moving.from = step->uses[1].device;
    moving.to = step->uses[0].device;
    moving.bytes += hd_view_bytes(plan->program, &step->uses[1].view);
  }
  *slice = moving;
}

hd_slice hd_slice_of_step(const hd_plan *played, uint32_t step, hd_arena *arena) {
  const hd_plan *plan = played->original ? played->original : played;
  hd_slice slice = {.device = played->steps.items[step].device,
                    .steps = original_steps(played, step, arena),
                    .from = HD_NONE,
                    .to = HD_NONE};
  hd_text name = hd_text_new(arena);
  for (uint32_t i = 0; i < slice.steps.count; i++) {
    const hd_step *part = &plan->steps.items[slice.steps.items[i]];
    hd_text_printf(&name, "%s%s", i ? " + " : "", hd_step_name(plan->program, part, arena));
    hd_task_list tasks = hd_step_written_tasks(plan->program, part, arena);
    for (uint32_t t = 0; t < tasks.count; t++) HD_PUSH(arena, slice.nodes, tasks.items[t]->name);
  }
  slice.name = slice.steps.count ? name.chars : "join";
  find_path(plan, &slice);
  return slice;
}

uint64_t hd_slices_left_out(const hd_slices *slices) {
  uint64_t count = 0;
  for (uint32_t i = 0; i < slices->count; i++) count += slices->items[i].left_out;
  return count;
}

static int compare_lengths(const void *left, const void *right) {
  const hd_replay_extent *a = left, *b = right;
  uint64_t a_ns = a->end_ns - a->start_ns, b_ns = b->end_ns - b->start_ns;
  return a_ns != b_ns ? HD_ORDER(a_ns, b_ns) : HD_ORDER(a->replay, b->replay);
}

hd_replay_extent hd_median_replay(const hd_slices *slices, hd_arena *arena) {
  hd_replay_extent *replays = HD_NEW_ARRAY(arena, hd_replay_extent, slices->count);
  hd_table ids = {0};
  uint32_t count = 0;
  for (const hd_slice *slice = slices->items; slice < slices->items + slices->count; slice++) {
    uint32_t *id = hd_table_slot(&ids, &slice->replay, sizeof slice->replay, arena);
    if (*id == HD_NONE) {
      *id = count++;
      replays[*id] = (hd_replay_extent){.replay = slice->replay, .start_ns = UINT64_MAX};
    }
    replays[*id].start_ns = HD_MIN(replays[*id].start_ns, slice->start_ns);
    replays[*id].end_ns = HD_MAX(replays[*id].end_ns, slice->end_ns);
  }
  hd_sort(replays, count, sizeof *replays, compare_lengths);
  hd_replay_extent median = replays[(count - 1) / 2];
  median.replay_count = count;
  return median;
}

const char *hd_buffer_signature(const hd_buffer *buffer, hd_arena *arena) {
  return hd_format(arena, "%s%s", hd_type_name(buffer->type),
                   buffer->shape.rank ? hd_shape_format(&buffer->shape, arena) : "");
}
