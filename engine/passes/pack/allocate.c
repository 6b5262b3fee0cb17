// A device gets only the rows of a buffer that it touches, so a problem may be larger than any one
// device. Each stretch of rows is an allocation.
#include "engine/passes/passes.h"

// A use, beside all that it is sorted by.
typedef struct {
  uint32_t buffer_turn, device;
  int64_t first_row, end_row;  // That its allocation must have.
  hd_use *use;
} entry;

typedef HD_VEC(entry) use_list;

static void add_uses(hd_use *uses, uint32_t count, hd_arena *arena, use_list *list) {
  for (hd_use *use = uses; use < uses + count; use++)
    if (!hd_box_is_empty(&use->view.box))
      HD_PUSH(arena, *list,
              (entry){0, use->place, hd_box_first_row(&use->view.box),
                      hd_box_end_row(&use->view.box), use});
}

// All that a kernel reaches through one pointer is in one piece.
static void add_spans(hd_use *uses, const hd_arg *args, uint32_t count, hd_arena *arena,
                      use_list *list) {
  for (const hd_arg *arg = args; arg < args + count; arg++) {
    add_spans(uses, arg->fields, arg->field_count, arena, list);
    if (!arg->further_count) continue;
    entry span = {0, uses[arg->access].place, INT64_MAX, 0, &uses[arg->access]};
    for (const hd_use *use = span.use; use <= span.use + arg->further_count; use++) {
      span.first_row = HD_MIN(span.first_row, hd_box_first_row(&use->view.box));
      span.end_row = HD_MAX(span.end_row, hd_box_end_row(&use->view.box));
    }
    HD_PUSH(arena, *list, span);
  }
}

static use_list every_use(const hd_program *program, const hd_routing *routing, hd_arena *arena) {
  use_list list = {0};
  const hd_steps *step_lists[] = {&routing->steps, &routing->setup};
  for (size_t i = 0; i < HD_COUNT(step_lists); i++)
    for (const hd_step *s = step_lists[i]->items; s < step_lists[i]->items + step_lists[i]->count;
         s++) {
      add_uses(s->uses, s->use_count, arena, &list);
      if (s->launch) add_spans(s->uses, s->launch->args, s->launch->arg_count, arena, &list);
    }
  for (uint32_t b = 0; b < program->blocks.count; b++) {
    add_uses(routing->assumed[b].items, routing->assumed[b].count, arena, &list);
    add_uses(routing->promised[b].items, routing->promised[b].count, arena, &list);
  }
  add_uses(routing->results.items, routing->results.count, arena, &list);
  return list;
}

static int compare_entries(const void *left, const void *right) {
  const entry *a = left, *b = right;
  if (a->buffer_turn != b->buffer_turn) return HD_ORDER(a->buffer_turn, b->buffer_turn);
  if (a->device != b->device) return HD_ORDER(a->device, b->device);
  return HD_ORDER(a->first_row, b->first_row);
}

static void sort_uses(const hd_program *program, const use_list *uses, hd_arena *arena) {
  uint32_t *turns = HD_NEW_ARRAY(arena, uint32_t, program->buffers.count);
  for (uint32_t turn = 0; turn < program->buffers.count; turn++)
    turns[hd_buffer_in_turn(program, turn)] = turn;
  for (entry *e = uses->items; e < uses->items + uses->count; e++)
    e->buffer_turn = turns[e->use->view.buffer];
  hd_sort(uses->items, uses->count, sizeof(entry), compare_entries);
}

static uint64_t round_down(uint64_t bytes) { return bytes / HD_ALIGNMENT * HD_ALIGNMENT; }

// Extends the last allocation to hold the use, or starts another.
static void allocate(hd_plan *plan, const entry *e, hd_arena *arena) {
  hd_use *use = e->use;
  const hd_buffer *buffer = &plan->program->buffers.items[use->view.buffer];
  uint64_t row_bytes = hd_buffer_row_bytes(buffer);
  int64_t first_row = e->first_row;
  hd_allocation fresh = {.buffer = use->view.buffer,
                         .place = use->place,
                         .is_callers = buffer->is_callers && use->place == buffer->home,
                         .first_row = first_row,
                         .first_byte = round_down((uint64_t)first_row * row_bytes)};
  hd_allocation *last = plan->allocations.count ? &HD_LAST(plan->allocations) : NULL;
  if (!last || last->buffer != fresh.buffer || last->place != fresh.place ||
      last->first_byte + last->bytes < fresh.first_byte) {
    HD_PUSH(arena, plan->allocations, fresh);
    last = &HD_LAST(plan->allocations);
  }
  last->end_row = HD_MAX(last->end_row, e->end_row);
  last->bytes = (uint64_t)last->end_row * row_bytes - last->first_byte;
  use->address = (hd_address){plan->allocations.count - 1,
                              hd_buffer_offset_bytes(buffer, &use->view.box) - last->first_byte};
}

void hd_allocate(const hd_routing *routing, hd_arena *arena, hd_plan *plan) {
  hd_arena *scratch = hd_arena_child(arena);
  use_list uses = every_use(plan->program, routing, scratch);
  sort_uses(plan->program, &uses, scratch);
  for (uint32_t i = 0; i < uses.count; i++) allocate(plan, &uses.items[i], arena);
  hd_arena_clear(scratch);
  for (const hd_step *step = routing->steps.items;
       step < routing->steps.items + routing->steps.count; step++)
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++)
      if (use->address.allocation != HD_NONE)
        plan->allocations.items[use->address.allocation].users |= UINT32_C(1) << step->device;
}
