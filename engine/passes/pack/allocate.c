// A device gets only the rows of a buffer that it touches, so a problem may be larger than any one
// device. Each stretch of rows is an allocation.
#include "engine/passes/stages.h"

typedef HD_VEC(hd_use *) use_list;

static void add_uses(hd_use *uses, uint32_t count, hd_arena *arena, use_list *list) {
  for (uint32_t i = 0; i < count; i++)
    if (!hd_box_is_empty(&uses[i].view.box)) HD_PUSH(arena, *list, &uses[i]);
}

static use_list every_use(const hd_plan *plan, hd_arena *arena) {
  use_list list = {0};
  const hd_steps *step_lists[] = {&plan->steps, &plan->setup};
  for (size_t i = 0; i < HD_COUNT(step_lists); i++)
    for (uint32_t s = 0; s < step_lists[i]->count; s++)
      add_uses(step_lists[i]->items[s].uses, step_lists[i]->items[s].use_count, arena, &list);
  for (uint32_t b = 0; b < plan->program->blocks.count; b++) {
    add_uses(plan->blocks[b].assumed.items, plan->blocks[b].assumed.count, arena, &list);
    add_uses(plan->blocks[b].promised.items, plan->blocks[b].promised.count, arena, &list);
  }
  add_uses(plan->results.items, plan->results.count, arena, &list);
  return list;
}

static int compare_uses(const void *left, const void *right, void *program) {
  const hd_use *a = *(hd_use *const *)left, *b = *(hd_use *const *)right;
  if (a->view.buffer != b->view.buffer)
    return hd_compare_buffers(program, a->view.buffer, b->view.buffer);
  if (a->device != b->device) return HD_ORDER(a->device, b->device);
  return HD_ORDER(hd_box_first_row(&a->view.box), hd_box_first_row(&b->view.box));
}

static uint64_t round_down(uint64_t bytes) { return bytes / HD_ALIGNMENT * HD_ALIGNMENT; }

// Extends the last allocation to hold the use, or starts another.
static void allocate(hd_plan *plan, hd_use *use, hd_arena *arena) {
  const hd_buffer *buffer = &plan->program->buffers.items[use->view.buffer];
  uint64_t row_bytes = hd_buffer_row_bytes(buffer);
  int64_t first_row = hd_box_first_row(&use->view.box);
  hd_allocation fresh = {.buffer = use->view.buffer,
                         .device = use->device,
                         .first_row = first_row,
                         .first_byte = round_down((uint64_t)first_row * row_bytes)};
  hd_allocation *last = plan->allocations.count ? &HD_LAST(plan->allocations) : NULL;
  if (!last || last->buffer != fresh.buffer || last->device != fresh.device ||
      last->first_byte + last->bytes < fresh.first_byte) {
    HD_PUSH(arena, plan->allocations, fresh);
    last = &HD_LAST(plan->allocations);
  }
  last->end_row = HD_MAX(last->end_row, hd_box_end_row(&use->view.box));
  last->bytes = (uint64_t)last->end_row * row_bytes - last->first_byte;
  use->address = (hd_address){plan->allocations.count - 1,
                              hd_buffer_offset_bytes(buffer, &use->view.box) - last->first_byte};
}

void hd_allocate(hd_arena *arena, hd_plan *plan) {
  hd_arena *scratch = hd_arena_child(arena);
  use_list uses = every_use(plan, scratch);
  hd_sort_with(uses.items, uses.count, sizeof(hd_use *), compare_uses, plan->program);
  for (uint32_t i = 0; i < uses.count; i++) allocate(plan, uses.items[i], arena);
  hd_arena_clear(scratch);
}
