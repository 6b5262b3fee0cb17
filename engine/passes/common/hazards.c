// Each cell of a partition remembers its last writer and the readers since. A cell's readers cover
// all of it and came after every write inside it; a write to part of it first hands them down.
// Where many items would each wait for the same many, they wait for one join instead.
#include "engine/passes/common/hazards.h"

#include "engine/ir/partition.h"

enum { LARGEST_FAN = 16 };

typedef struct {
  hd_ids readers;
  uint32_t writer;       // Of the whole cell, or HD_NONE.
  uint32_t writer_join;  // Stands for all its writers, or HD_NONE.
  bool has_many_writers;
  bool was_read;        // Whole, since the last write inside it.
  bool has_own_halves;  // Otherwise their states are stale.
} cell_state;

// One view of one item.
typedef struct {
  hd_mode mode;
  uint32_t element_bytes;
} touch;

struct hd_hazards {
  hd_space_boxes boxes;
  HD_VEC(touch) touches;  // Beside `boxes`.
  hd_ids item_starts;     // Into both.
  hd_partition partition;
  cell_state *cells;
  HD_VEC(hd_cover) covers;  // By touch of the current item.
  hd_edges found;           // Sources for the current item.
  hd_arena *arena;
};

// One scan, at one access.
typedef struct {
  hd_hazards *h;
  hd_hazard_graph graph;
  uint32_t vertex, first_touch;  // Of the current item.
  uint32_t space, element_bytes;
  hd_arena *arena;
} scan;

static void add_touch(hd_hazards *h, const hd_program *program, uint32_t space, const hd_view *view,
                      hd_mode mode) {
  if (hd_box_is_empty(&view->box)) return;
  HD_PUSH(h->arena, h->boxes, (hd_space_box){space, &view->box});
  HD_PUSH(h->arena, h->touches, (touch){mode, hd_type_size(hd_view_type(program, view))});
}

static hd_hazards *create(hd_arena *arena) {
  hd_hazards *h = HD_NEW(arena, hd_hazards);
  h->arena = arena;
  HD_PUSH(arena, h->item_starts, 0);
  return h;
}

static hd_hazards *index_touches(hd_hazards *h, uint32_t space_count) {
  h->partition = hd_partition_build(&h->boxes, space_count, h->arena);
  h->cells = HD_NEW_ARRAY(h->arena, cell_state, h->partition.cells.count);
  return h;
}

hd_hazards *hd_hazards_of_tasks(const hd_program *program, hd_arena *arena) {
  hd_hazards *h = create(arena);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    for (const hd_access *a = task->accesses; a < task->accesses + task->access_count; a++)
      if (!program->buffers.items[a->view.buffer].is_scratch)
        add_touch(h, program, a->view.buffer, &a->view, a->mode);
    HD_PUSH(arena, h->item_starts, h->boxes.count);
  }
  return index_touches(h, program->buffers.count);
}

// A memory range is one more element, which a tenant's first use writes and its other uses read.
static void add_tenancy(hd_hazards *h, const hd_plan *plan, const hd_use *use) {
  uint32_t id = use->address.allocation;
  if (!plan->first_uses || id == HD_NONE || !plan->first_uses[id]) return;
  static const hd_box ELEMENT = {0};
  HD_PUSH(h->arena, h->boxes,
          (hd_space_box){hd_replica_count(plan->program) + plan->allocations.items[id].range,
                         &ELEMENT});
  HD_PUSH(h->arena, h->touches, (touch){.mode = use == plan->first_uses[id] ? HD_WRITE : HD_READ});
}

hd_hazards *hd_hazards_of_steps(const hd_plan *plan, const hd_steps *steps, hd_arena *arena) {
  const hd_program *program = plan->program;
  hd_hazards *h = create(arena);
  for (uint32_t s = 0; s < steps->count; s++) {
    const hd_step *step = &steps->items[s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      add_touch(h, program, hd_use_replica(program, use), &use->view, use->mode);
      add_tenancy(h, plan, use);
    }
    HD_PUSH(arena, h->item_starts, h->boxes.count);
  }
  return index_touches(h, hd_replica_count(program) + (plan->first_uses ? plan->ranges.count : 0));
}

static void overwrite(cell_state *cell, uint32_t writer) {
  cell->readers.count = 0;
  *cell = (cell_state){.readers = cell->readers, .writer = writer, .writer_join = HD_NONE};
}

static cell_state *open_halves(hd_hazards *h, uint32_t id) {
  cell_state *cell = &h->cells[id], *halves = &h->cells[h->partition.cells.items[id].halves];
  if (!cell->has_own_halves) {
    overwrite(&halves[0], cell->writer);
    overwrite(&halves[1], cell->writer);
    cell->has_own_halves = true;
  }
  return halves;
}

static void find(scan *s, uint32_t source, uint64_t bytes) {
  if (source != HD_NONE) HD_PUSH(s->h->arena, s->h->found, (hd_edge){source, HD_NONE, bytes});
}

// Turns the sources found since `first` into edges to `target`.
static void connect(scan *s, uint32_t first, uint32_t target) {
  hd_edges *found = &s->h->found;
  for (uint32_t i = first; i < found->count; i++)
    HD_PUSH(s->arena, s->graph.edges,
            (hd_edge){found->items[i].from, target, found->items[i].bytes});
  found->count = first;
}

static uint32_t join_found(scan *s, uint32_t first) {
  uint32_t join = s->graph.item_count + s->graph.joins.count;
  HD_PUSH(s->arena, s->graph.joins, (hd_join){s->vertex, s->space});
  connect(s, first, join);
  return join;
}

static void find_writers(scan *s, uint32_t id) {
  cell_state *cell = &s->h->cells[id];
  const hd_cell *shape = &s->h->partition.cells.items[id];
  if (cell->has_many_writers && cell->writer_join == HD_NONE) {
    uint32_t first = s->h->found.count;
    find_writers(s, shape->halves);
    find_writers(s, shape->halves + 1);
    // A join pays from the second reader on.
    bool pays = cell->was_read && s->h->found.count - first > LARGEST_FAN;
    cell->was_read = true;
    if (!pays) return;
    cell->writer_join = join_found(s, first);
  }
  find(s, cell->has_many_writers ? cell->writer_join : cell->writer,
       shape->volume * s->element_bytes);
}

static void find_readers(scan *s, const cell_state *cell) {
  for (uint32_t i = 0; i < cell->readers.count; i++) find(s, cell->readers.items[i], 0);
}

// A writer that has been read since needs no edge: its readers come after it.
static void find_users(scan *s, uint32_t id, bool was_read) {
  const cell_state *cell = &s->h->cells[id];
  find_readers(s, cell);
  was_read |= cell->readers.count > 0;
  if (cell->has_own_halves) {
    find_users(s, s->h->partition.cells.items[id].halves, was_read);
    find_users(s, s->h->partition.cells.items[id].halves + 1, was_read);
  } else if (!was_read) {
    find(s, cell->writer, 0);
  }
}

static void hand_readers_down(scan *s, cell_state *cell, cell_state *halves) {
  if (cell->readers.count > LARGEST_FAN) {
    uint32_t first = s->h->found.count;
    find_readers(s, cell);
    cell->readers.items[0] = join_found(s, first);
    cell->readers.count = 1;
  }
  for (uint32_t i = 0; i < cell->readers.count; i++) {
    HD_PUSH(s->h->arena, halves[0].readers, cell->readers.items[i]);
    HD_PUSH(s->h->arena, halves[1].readers, cell->readers.items[i]);
  }
  cell->readers.count = 0;
}

static void cover_touches(scan *s, uint32_t end) {
  hd_hazards *h = s->h;
  while (h->covers.count < end - s->first_touch) HD_PUSH(h->arena, h->covers, (hd_cover){0});
  for (uint32_t t = s->first_touch; t < end; t++)
    hd_partition_cover(&h->partition, h->boxes.items[t].space, h->boxes.items[t].box, h->arena,
                       &h->covers.items[t - s->first_touch]);
}

// Makes the touch the current one, and brings the cells that it covers up to date.
static const hd_cover *open_touch(scan *s, uint32_t t) {
  hd_hazards *h = s->h;
  const hd_cover *cover = &h->covers.items[t - s->first_touch];
  s->space = h->boxes.items[t].space;
  s->element_bytes = h->touches.items[t].element_bytes;
  for (uint32_t i = 0; i < cover->above.count; i++) open_halves(h, cover->above.items[i]);
  return cover;
}

static void find_sources(scan *s, uint32_t t) {
  hd_mode mode = s->h->touches.items[t].mode;
  const hd_cover *cover = open_touch(s, t);
  for (uint32_t i = 0; mode & HD_WRITE && i < cover->above.count; i++) {
    uint32_t id = cover->above.items[i];
    hand_readers_down(s, &s->h->cells[id], open_halves(s->h, id));
  }
  for (uint32_t i = 0; i < cover->inside.count; i++) {
    if (mode & HD_READ) find_writers(s, cover->inside.items[i]);
    if (mode & HD_WRITE) find_users(s, cover->inside.items[i], false);
  }
}

static void note_write(scan *s, uint32_t t) {
  const hd_cover *cover = open_touch(s, t);
  for (uint32_t i = 0; i < cover->above.count; i++) {
    cell_state *cell = &s->h->cells[cover->above.items[i]];
    cell->has_many_writers = true;
    cell->was_read = false;
    cell->writer_join = HD_NONE;
  }
  for (uint32_t i = 0; i < cover->inside.count; i++)
    overwrite(&s->h->cells[cover->inside.items[i]], s->vertex);
}

static void note_read(scan *s, uint32_t t) {
  const hd_cover *cover = open_touch(s, t);
  for (uint32_t i = 0; i < cover->inside.count; i++) {
    hd_ids *readers = &s->h->cells[cover->inside.items[i]].readers;
    if (!readers->count || HD_LAST(*readers) != s->vertex)
      HD_PUSH(s->h->arena, *readers, s->vertex);
  }
}

// All of an item's sources are found before it leaves any mark, so it never waits for itself.
static void scan_item(scan *s, uint32_t item) {
  const touch *touches = s->h->touches.items;
  uint32_t first = s->h->item_starts.items[item], end = s->h->item_starts.items[item + 1];
  s->first_touch = first;
  cover_touches(s, end);
  for (uint32_t t = first; t < end; t++) find_sources(s, t);
  connect(s, 0, s->vertex);
  for (uint32_t t = first; t < end; t++)
    if (touches[t].mode & HD_WRITE) note_write(s, t);
  for (uint32_t t = first; t < end; t++)
    if (touches[t].mode == HD_READ) note_read(s, t);
}

hd_hazard_graph hd_hazards_scan(hd_hazards *hazards, uint32_t first, uint32_t end, uint32_t laps,
                                hd_arena *arena) {
  const uint32_t *starts = hazards->item_starts.items;
  for (uint32_t t = starts[first]; t < starts[end]; t++)
    overwrite(&hazards->cells[hazards->partition.roots[hazards->boxes.items[t].space].cell],
              HD_NONE);
  scan s = {.h = hazards, .graph = {.item_count = laps * (end - first)}, .arena = arena};
  for (; s.vertex < s.graph.item_count; s.vertex++) scan_item(&s, first + s.vertex % (end - first));
  return s.graph;
}
