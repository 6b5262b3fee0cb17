// A cell holds the bits that all of it has. Halves with equal bits fold back into their cell, so a
// buffer that a device holds whole costs O(1) to ask about.
#include "engine/passes/holdings.h"

typedef struct {
  hd_holders common;
  bool is_mixed;  // Otherwise its halves are stale.
} cell_state;

struct hd_holdings {
  const hd_partition *partition;
  cell_state *cells;
  hd_cover cover;
  hd_pieces found;
  hd_arena *arena;
};

const hd_partition *hd_partition_buffers(const hd_program *program, hd_arena *arena) {
  hd_space_boxes boxes = hd_program_boxes(program, arena);
  hd_partition *partition = HD_NEW(arena, hd_partition);
  *partition = hd_partition_build(&boxes, program->buffers.count, arena);
  return partition;
}

hd_holdings *hd_holdings_create(const hd_partition *partition, hd_arena *arena) {
  hd_holdings *h = HD_NEW(arena, hd_holdings);
  h->partition = partition;
  h->cells = HD_NEW_ARRAY(arena, cell_state, partition->cells.count);
  h->arena = arena;
  return h;
}

static uint32_t halves_of(const hd_holdings *h, uint32_t cell) {
  return h->partition->cells.items[cell].halves;
}

static void descend(hd_holdings *h, uint32_t buffer, const hd_box *box) {
  hd_partition_cover(h->partition, buffer, box, h->arena, &h->cover);
  for (uint32_t i = 0; i < h->cover.above.count; i++) {
    uint32_t cell = h->cover.above.items[i], lower = halves_of(h, cell);
    if (!h->cells[cell].is_mixed) h->cells[lower] = h->cells[lower + 1] = h->cells[cell];
  }
}

static void fold(hd_holdings *h, uint32_t cell) {
  const cell_state *lower = &h->cells[halves_of(h, cell)], *upper = lower + 1;
  h->cells[cell] = (cell_state){lower->common & upper->common, lower->is_mixed || upper->is_mixed ||
                                                                   lower->common != upper->common};
}

static void ascend(hd_holdings *h) {
  for (uint32_t i = h->cover.above.count; i-- > 0;) fold(h, h->cover.above.items[i]);
}

void hd_holdings_assign(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders) {
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    h->cells[h->cover.inside.items[i]] = (cell_state){holders, false};
  ascend(h);
}

static void add_to_cell(hd_holdings *h, uint32_t cell, hd_holders holders) {
  if ((h->cells[cell].common & holders) == holders) return;
  h->cells[cell].common |= holders;
  if (!h->cells[cell].is_mixed) return;
  add_to_cell(h, halves_of(h, cell), holders);
  add_to_cell(h, halves_of(h, cell) + 1, holders);
  fold(h, cell);
}

void hd_holdings_add(hd_holdings *h, uint32_t buffer, const hd_box *box, hd_holders holders) {
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    add_to_cell(h, h->cover.inside.items[i], holders);
  ascend(h);
}

static void find_in_cell(hd_holdings *h, uint32_t buffer, uint32_t cell, hd_holders lacking) {
  const cell_state *state = &h->cells[cell];
  if (state->common & lacking) return;
  if (!state->is_mixed) {
    HD_PUSH(h->arena, h->found,
            (hd_piece){hd_partition_box(h->partition, buffer, cell), state->common});
    return;
  }
  find_in_cell(h, buffer, halves_of(h, cell), lacking);
  find_in_cell(h, buffer, halves_of(h, cell) + 1, lacking);
}

const hd_pieces *hd_holdings_find(hd_holdings *h, uint32_t buffer, const hd_box *box,
                                  hd_holders lacking) {
  h->found.count = 0;
  descend(h, buffer, box);
  for (uint32_t i = 0; i < h->cover.inside.count; i++)
    find_in_cell(h, buffer, h->cover.inside.items[i], lacking);
  return &h->found;
}
