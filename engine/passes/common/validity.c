// A cell holds the bits that all of it has. Halves with equal bits fold back into their cell, so a
// buffer that a device holds whole costs O(1) to ask about.
#include "engine/passes/common/validity.h"

typedef struct {
  hd_holders common;
  bool is_mixed;  // Otherwise its halves are stale.
} cell_state;

typedef struct {
  uint32_t cell;
  cell_state before;
} change;

struct hd_validity_map {
  const hd_partition *partition;
  cell_state *cells;
  hd_cover cover;
  hd_fragments found;
  HD_VEC(change) changes;  // Since the first mark that is still open.
  uint32_t open_marks;
  hd_arena *arena;
};

const hd_partition *hd_partition_buffers(const hd_program *program, hd_arena *arena) {
  hd_space_boxes boxes = hd_program_boxes(program, arena);
  hd_partition *partition = HD_NEW(arena, hd_partition);
  *partition = hd_partition_build(&boxes, program->buffers.count, arena);
  return partition;
}

hd_validity_map *hd_validity_create(const hd_partition *partition, hd_arena *arena) {
  hd_validity_map *h = HD_NEW(arena, hd_validity_map);
  h->partition = partition;
  h->cells = HD_NEW_ARRAY(arena, cell_state, partition->cells.count);
  h->arena = arena;
  return h;
}

static uint32_t halves_of(const hd_validity_map *h, uint32_t cell) {
  return h->partition->cells.items[cell].halves;
}

static void set(hd_validity_map *h, uint32_t cell, cell_state state) {
  cell_state *own = &h->cells[cell];
  if (h->open_marks && (own->common != state.common || own->is_mixed != state.is_mixed))
    HD_PUSH(h->arena, h->changes, (change){cell, *own});
  *own = state;
}

static void descend(hd_validity_map *h, uint32_t buffer, const hd_box *box) {
  hd_partition_cover(h->partition, buffer, box, h->arena, &h->cover);
  for (uint32_t i = 0; i < h->cover.above.count; i++) {
    uint32_t cell = h->cover.above.items[i], lower = halves_of(h, cell);
    if (h->cells[cell].is_mixed) continue;
    set(h, lower, h->cells[cell]);
    set(h, lower + 1, h->cells[cell]);
  }
}

static void fold(hd_validity_map *h, uint32_t cell) {
  const cell_state *lower = &h->cells[halves_of(h, cell)], *upper = lower + 1;
  bool is_mixed = lower->is_mixed || upper->is_mixed || lower->common != upper->common;
  set(h, cell, (cell_state){lower->common & upper->common, is_mixed});
}

static void ascend(hd_validity_map *h) {
  for (uint32_t i = h->cover.above.count; i-- > 0;) fold(h, h->cover.above.items[i]);
}

void hd_validity_assign(hd_validity_map *h, uint32_t buffer, const hd_box *box,
                        hd_holders holders) {
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    set(h, h->cover.inside.items[i], (cell_state){holders, false});
  ascend(h);
}

static void add_to_cell(hd_validity_map *h, uint32_t cell, hd_holders holders) {
  if ((h->cells[cell].common & holders) == holders) return;
  set(h, cell, (cell_state){h->cells[cell].common | holders, h->cells[cell].is_mixed});
  if (!h->cells[cell].is_mixed) return;
  add_to_cell(h, halves_of(h, cell), holders);
  add_to_cell(h, halves_of(h, cell) + 1, holders);
  fold(h, cell);
}

void hd_validity_add(hd_validity_map *h, uint32_t buffer, const hd_box *box, hd_holders holders) {
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    add_to_cell(h, h->cover.inside.items[i], holders);
  ascend(h);
}

static void find_in_cell(hd_validity_map *h, uint32_t buffer, uint32_t cell, hd_holders lacking) {
  const cell_state *state = &h->cells[cell];
  if (state->common & lacking) return;
  if (!state->is_mixed) {
    HD_PUSH(h->arena, h->found,
            (hd_fragment){hd_partition_box(h->partition, buffer, cell), state->common});
    return;
  }
  find_in_cell(h, buffer, halves_of(h, cell), lacking);
  find_in_cell(h, buffer, halves_of(h, cell) + 1, lacking);
}

const hd_fragments *hd_validity_find(hd_validity_map *h, uint32_t buffer, const hd_box *box,
                                     hd_holders lacking) {
  h->found.count = 0;
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    find_in_cell(h, buffer, h->cover.inside.items[i], lacking);
  return &h->found;
}

uint32_t hd_validity_mark(hd_validity_map *h) {
  h->open_marks++;
  return h->changes.count;
}

void hd_validity_undo(hd_validity_map *h, uint32_t mark) {
  for (; h->changes.count > mark; h->changes.count--)
    h->cells[HD_LAST(h->changes).cell] = HD_LAST(h->changes).before;
  h->open_marks--;
}

// The view's bits are then changed, so that no part is listed twice.
static void gather_view(hd_validity_map *h, const hd_view *view, hd_holders holders,
                        hd_arena *arena, hd_views *out) {
  const hd_fragments *fragments = hd_validity_find(h, view->buffer, &view->box, 0);
  for (const hd_fragment *fragment = fragments->items;
       fragment < fragments->items + fragments->count; fragment++)
    if (fragment->holders == holders)
      HD_PUSH(arena, *out, (hd_view){.buffer = view->buffer, .box = fragment->box});
  hd_validity_assign(h, view->buffer, &view->box, ~holders);
}

hd_views hd_validity_gather(hd_validity_map *h, const hd_program *program, uint32_t block,
                            hd_mode modes, hd_holders holders, hd_arena *arena) {
  const hd_task *tasks = program->tasks.items;
  const hd_control_block *range = &program->blocks.items[block];
  uint32_t mark = hd_validity_mark(h);
  hd_views found = {0};
  for (const hd_task *task = tasks + range->first; task < tasks + range->end; task++)
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
      if (a->mode & modes) gather_view(h, &a->view, holders, arena, &found);
  hd_validity_undo(h, mark);
  return found;
}

void hd_validity_assign_all(hd_validity_map *h, const hd_views *views, hd_holders holders) {
  for (const hd_view *view = views->items; view < views->items + views->count; view++)
    hd_validity_assign(h, view->buffer, &view->box, holders);
}
