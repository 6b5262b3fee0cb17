// To the block around it, an inner block is one vertex that has all the edges of its tasks. Each
// block is sorted topologically, in file order where the edges leave a conditional, except that an
// inner block goes as late as it can: that makes the fewest basic blocks.
#include "engine/passes/dependences/outline.h"

#include "engine/base/heap.h"

typedef struct {
  const hd_program *program;
  const uint32_t *anchors;
  hd_dag siblings;    // Edges between vertices of one block.
  uint32_t *waiting;  // By vertex: its sources that are not in the outline yet.
  hd_heap *ready;     // By block.
  hd_outline outline;
  hd_arena *arena, *scratch;
} sorter;

static const hd_task *anchor(const sorter *s, uint32_t vertex) {
  return &s->program->tasks.items[s->anchors[vertex]];
}

static const hd_control_block *block_of(const sorter *s, uint32_t vertex) {
  return &s->program->blocks.items[anchor(s, vertex)->block];
}

static bool is_block(const sorter *s, uint32_t vertex) {
  return anchor(s, vertex)->kind == HD_TASK_BLOCK;
}

// Moves each end of an edge out to the blocks around it, until both are in one block.
static hd_dag lift_edges(const sorter *s, const hd_dag *dag) {
  hd_edges lifted = {0};
  for (uint32_t i = 0; i < dag->in_starts[dag->vertex_count]; i++) {
    hd_edge edge = dag->in[i];
    while (block_of(s, edge.from) != block_of(s, edge.to)) {
      bool from_is_deeper = block_of(s, edge.from)->depth > block_of(s, edge.to)->depth;
      uint32_t *deeper = from_is_deeper ? &edge.from : &edge.to;
      *deeper = block_of(s, *deeper)->task;
    }
    HD_PUSH(s->scratch, lifted, edge);
  }
  return hd_dag_build(dag->vertex_count, &lifted, s->scratch);
}

static void make_ready(sorter *s, uint32_t vertex) {
  double key = s->anchors[vertex] + (is_block(s, vertex) ? (double)s->program->tasks.count : 0);
  hd_heap_push(&s->ready[anchor(s, vertex)->block], key, vertex, s->scratch);
}

static void start_basic_block(sorter *s, uint32_t block) {
  s->outline.last_basic_block[block] = s->outline.basic_blocks.count;
  HD_PUSH(s->arena, s->outline.basic_blocks, (hd_basic_block){.block = block});
}

static void sort_block(sorter *s, uint32_t block) {
  s->outline.first_basic_block[block] = s->outline.basic_blocks.count;
  start_basic_block(s, block);
  while (s->ready[block].count) {
    uint32_t vertex = hd_heap_pop(&s->ready[block]);
    if (is_block(s, vertex)) {
      sort_block(s, anchor(s, vertex)->inner);
      start_basic_block(s, block);
    } else {
      HD_PUSH(s->arena, HD_LAST(s->outline.basic_blocks).vertices, vertex);
    }
    HD_FOR_OUT(edge, &s->siblings, vertex) {
      if (--s->waiting[edge->to] == 0) make_ready(s, edge->to);
    }
  }
}

static uint32_t stuck_source(const sorter *s, uint32_t vertex) {
  HD_FOR_IN(edge, &s->siblings, vertex) {
    if (s->waiting[edge->from]) return edge->from;
  }
  return HD_NONE;
}

// Data runs forward in the file, so a cycle has an `after` that leads into it.
static hd_pos blame(const sorter *s, const bool *in_cycle, uint32_t member) {
  const hd_program *program = s->program;
  hd_pos pos = anchor(s, member)->pos;
  for (uint32_t i = 0; i < program->orders.count; i++) {
    const hd_order *order = &program->orders.items[i];
    if (in_cycle[order->from] && in_cycle[order->to] && order->from >= order->to) return order->pos;
  }
  return pos;
}

static hd_status report_cycle(const sorter *s, uint32_t stuck, hd_error *err) {
  enum { MOST_SHOWN = 20 };
  uint32_t count = s->siblings.vertex_count, task_count = s->program->tasks.count;
  bool *seen = HD_NEW_ARRAY(s->scratch, bool, count),
       *in_cycle = HD_NEW_ARRAY(s->scratch, bool, count);
  for (; !seen[stuck] || stuck >= task_count; stuck = stuck_source(s, stuck)) seen[stuck] = true;
  hd_text path = hd_text_new(s->scratch);
  uint32_t shown = 0;
  for (uint32_t v = stuck; !in_cycle[v]; v = stuck_source(s, v)) {
    in_cycle[v] = true;
    if (v < task_count && shown++ <= MOST_SHOWN)
      hd_text_printf(&path, "%s waits for ", shown > MOST_SHOWN ? "..." : anchor(s, v)->name);
  }
  return HD_INVALID(err, blame(s, in_cycle, stuck), "these nodes form a cycle: %s%s", path.chars,
                    anchor(s, stuck)->name);
}

hd_status hd_make_outline(const hd_program *program, const hd_dag *dag, const uint32_t *anchors,
                          hd_arena *arena, hd_outline *out, hd_error *err) {
  uint32_t block_count = program->blocks.count;
  sorter s = {
      .program = program, .anchors = anchors, .arena = arena, .scratch = hd_arena_child(arena)};
  s.siblings = lift_edges(&s, dag);
  s.waiting = HD_NEW_ARRAY(s.scratch, uint32_t, dag->vertex_count);
  s.ready = HD_NEW_ARRAY(s.scratch, hd_heap, block_count);
  s.outline.first_basic_block = HD_NEW_ARRAY(arena, uint32_t, block_count);
  s.outline.last_basic_block = HD_NEW_ARRAY(arena, uint32_t, block_count);
  for (uint32_t v = 0; v < dag->vertex_count; v++) {
    s.waiting[v] = hd_dag_in_count(&s.siblings, v);
    if (!s.waiting[v]) make_ready(&s, v);
  }
  sort_block(&s, 0);
  *out = s.outline;
  // A block that is stuck comes before the tasks inside it, which are stuck for no cause of theirs.
  for (uint32_t v = 0; v < dag->vertex_count; v++)
    if (s.waiting[v]) return report_cycle(&s, v, err);
  hd_arena_clear(s.scratch);
  return HEDDLE_OK;
}
