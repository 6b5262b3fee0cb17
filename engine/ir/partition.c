// A cell is cut until no face of any box lies inside it. A box's faces that still lie inside the
// current cell are its "open faces": bit 2 * axis for the lower, the next bit for the upper.
#include "engine/ir/partition.h"

#include <string.h>

#include "engine/base/table.h"

typedef struct {
  const hd_box *box;
  uint32_t open_faces;
} entry;

typedef struct {
  hd_partition partition;
  HD_VEC(entry) stack;  // Each cell that is being cut has its boxes on top of its parent's.
  hd_arena *arena, *scratch;
} builder;

typedef struct {
  uint32_t axis;
  int64_t at;
} plane;

static uint32_t face_bit(uint32_t axis, bool upper) { return 1U << (2 * axis + upper); }

static uint32_t open_faces(const hd_box *box, const hd_box *bounds) {
  uint32_t faces = 0;
  for (uint32_t axis = 0; axis < box->rank; axis++) {
    if (box->lo[axis] > bounds->lo[axis]) faces |= face_bit(axis, false);
    if (box->hi[axis] < bounds->hi[axis]) faces |= face_bit(axis, true);
  }
  return faces;
}

static bool reaches_half(const hd_box *box, plane cut, bool upper) {
  return upper ? box->hi[cut.axis] > cut.at : box->lo[cut.axis] < cut.at;
}

// Those of the box's open `faces` that are still open on one side of the cut.
static uint32_t faces_in_half(const hd_box *box, uint32_t faces, plane cut, bool upper) {
  bool closes = upper ? box->lo[cut.axis] <= cut.at : box->hi[cut.axis] >= cut.at;
  return closes ? faces & ~face_bit(cut.axis, !upper) : faces;
}

static int compare_coordinates(const void *a, const void *b) {
  return HD_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

// The median of a sample of the open faces on one axis. False if there are none.
static bool median_face(const entry *entries, uint32_t count, plane *cut) {
  enum { SAMPLE_ENTRIES = 16 };
  uint32_t both = face_bit(cut->axis, false) | face_bit(cut->axis, true), open = 0;
  for (uint32_t i = 0; i < count; i++) open += (entries[i].open_faces & both) != 0;
  if (!open) return false;
  int64_t sample[2 * SAMPLE_ENTRIES];
  uint32_t taken = 0, seen = 0, every = (open + SAMPLE_ENTRIES - 1) / SAMPLE_ENTRIES;
  for (const entry *e = entries; e < entries + count; e++) {
    if (!(e->open_faces & both) || seen++ % every) continue;
    if (e->open_faces & face_bit(cut->axis, false)) sample[taken++] = e->box->lo[cut->axis];
    if (e->open_faces & face_bit(cut->axis, true)) sample[taken++] = e->box->hi[cut->axis];
  }
  hd_sort(sample, taken, sizeof *sample, compare_coordinates);
  cut->at = sample[taken / 2];
  return true;
}

// Of the axes' medians, the one that cuts through the fewest boxes.
static plane choose_cut(const entry *entries, uint32_t count) {
  plane best = {0};
  uint32_t fewest = HD_NONE;
  for (plane cut = {0}; cut.axis < entries->box->rank; cut.axis++) {
    if (!median_face(entries, count, &cut)) continue;
    uint32_t crossed = 0;
    for (const entry *e = entries; e < entries + count; e++)
      crossed += e->box->lo[cut.axis] < cut.at && cut.at < e->box->hi[cut.axis];
    if (crossed >= fewest) continue;
    fewest = crossed;
    best = cut;
  }
  return best;
}

static uint32_t add_cell(builder *b, uint32_t parent, const hd_box *box) {
  HD_PUSH(b->arena, b->partition.cells,
          (hd_cell){.parent = parent, .halves = HD_NONE, .volume = hd_box_volume(box)});
  return b->partition.cells.count - 1;
}

// Cuts `cell` for the entries from `first` to the top of the stack, and pops them.
static void divide(builder *b, uint32_t cell, const hd_box *box, uint32_t first) {
  uint32_t end = b->stack.count;
  if (first == end) return;
  plane cut = choose_cut(b->stack.items + first, end - first);
  hd_box halves[2] = {*box, *box};
  halves[0].hi[cut.axis] = halves[1].lo[cut.axis] = cut.at;
  uint32_t lower = add_cell(b, cell, &halves[0]);
  add_cell(b, cell, &halves[1]);
  hd_cell *divided = &b->partition.cells.items[cell];
  divided->halves = lower;
  divided->axis = cut.axis;
  divided->cut = cut.at;
  for (uint32_t upper = 0; upper < 2; upper++) {
    for (uint32_t i = first; i < end; i++) {
      entry e = b->stack.items[i];
      uint32_t faces = faces_in_half(e.box, e.open_faces, cut, upper);
      if (faces && reaches_half(e.box, cut, upper))
        HD_PUSH(b->scratch, b->stack, (entry){e.box, faces});
    }
    divide(b, lower + upper, &halves[upper], end);
  }
  b->stack.count = first;
}

typedef HD_VEC(const hd_box *) box_list;

static hd_root build_space(builder *b, const box_list *boxes) {
  if (!boxes->count) return (hd_root){HD_NONE, NULL};
  hd_box *bounds = HD_COPY_ARRAY(b->arena, hd_box, boxes->items[0], 1);
  for (uint32_t i = 1; i < boxes->count; i++) {
    for (uint32_t axis = 0; axis < bounds->rank; axis++) {
      bounds->lo[axis] = HD_MIN(bounds->lo[axis], boxes->items[i]->lo[axis]);
      bounds->hi[axis] = HD_MAX(bounds->hi[axis], boxes->items[i]->hi[axis]);
    }
  }
  for (uint32_t i = 0; i < boxes->count; i++) {
    entry e = {boxes->items[i], open_faces(boxes->items[i], bounds)};
    if (e.open_faces) HD_PUSH(b->scratch, b->stack, e);
  }
  hd_root root = {add_cell(b, HD_NONE, bounds), bounds};
  divide(b, root.cell, bounds, 0);
  return root;
}

hd_space_boxes hd_program_boxes(const hd_program *program, hd_arena *arena) {
  hd_space_boxes boxes = {0};
  for (uint32_t b = 0; b < program->buffers.count; b++)
    HD_PUSH(arena, boxes, (hd_space_box){b, &program->buffers.items[b].whole});
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
      HD_PUSH(arena, boxes, (hd_space_box){a->view.buffer, &a->view.box});
  }
  return boxes;
}

static bool is_new(hd_table *seen, const hd_space_box *item, hd_arena *arena) {
  int64_t key[1 + 2 * HEDDLE_MAX_RANK] = {item->space};
  size_t rank = item->box->rank;
  memcpy(key + 1, item->box->lo, rank * sizeof *key);
  memcpy(key + 1 + rank, item->box->hi, rank * sizeof *key);
  uint32_t before = seen->count;
  hd_table_slot(seen, key, (1 + 2 * rank) * sizeof *key, arena);
  return seen->count > before;
}

hd_partition hd_partition_build(const hd_space_boxes *boxes, uint32_t space_count,
                                hd_arena *arena) {
  builder b = {.arena = arena, .scratch = hd_arena_child(arena)};
  box_list *by_space = HD_NEW_ARRAY(b.scratch, box_list, space_count);
  hd_table seen = {0};
  for (uint32_t i = 0; i < boxes->count; i++) {
    const hd_space_box *item = &boxes->items[i];
    if (!hd_box_is_empty(item->box) && is_new(&seen, item, b.scratch))
      HD_PUSH(b.scratch, by_space[item->space], item->box);
  }
  b.partition.roots = HD_NEW_ARRAY(arena, hd_root, space_count);
  for (uint32_t space = 0; space < space_count; space++)
    b.partition.roots[space] = build_space(&b, &by_space[space]);
  hd_arena_clear(b.scratch);
  return b.partition;
}

// This is the planner's hottest loop, so it recurses only where the box is on both sides of a cut.
static void descend(const hd_cell *cells, uint32_t cell, const hd_box *box, uint32_t faces,
                    hd_arena *arena, hd_cover *cover) {
  while (faces && cells[cell].halves != HD_NONE) {
    HD_PUSH(arena, cover->above, cell);
    plane cut = {cells[cell].axis, cells[cell].cut};
    uint32_t lower = cells[cell].halves;
    bool upper = reaches_half(box, cut, true);
    if (upper && reaches_half(box, cut, false))
      descend(cells, lower, box, faces_in_half(box, faces, cut, false), arena, cover);
    faces = faces_in_half(box, faces, cut, upper);
    cell = lower + upper;
  }
  HD_PUSH(arena, cover->inside, cell);
}

void hd_partition_cover(const hd_partition *partition, uint32_t space, const hd_box *box,
                        hd_arena *arena, hd_cover *cover) {
  cover->above.count = cover->inside.count = 0;
  if (hd_box_is_empty(box)) return;
  const hd_root *root = &partition->roots[space];
  descend(partition->cells.items, root->cell, box, open_faces(box, root->bounds), arena, cover);
}

hd_box hd_partition_box(const hd_partition *partition, uint32_t space, uint32_t cell) {
  hd_box box = *partition->roots[space].bounds;
  const hd_cell *cells = partition->cells.items;
  for (; cells[cell].parent != HD_NONE; cell = cells[cell].parent) {
    const hd_cell *parent = &cells[cells[cell].parent];
    if (cell == parent->halves)
      box.hi[parent->axis] = HD_MIN(box.hi[parent->axis], parent->cut);
    else
      box.lo[parent->axis] = HD_MAX(box.lo[parent->axis], parent->cut);
  }
  return box;
}
