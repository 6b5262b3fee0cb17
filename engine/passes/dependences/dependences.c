// Derives the DAG from the tasks' reads and writes in file order, adds the user's orders, and
// finds what flows from each round of a block to the next.
#include "engine/passes/common/hazards.h"
#include "engine/passes/dependences/outline.h"

// Adds the edges that take data from the first of two laps to the second. A join stands for just
// one of its sources: this is only a hint for placement, and such data is spread out anyway.
static void add_carried(const hd_hazard_graph *laps, uint32_t first_task, hd_arena *scratch,
                        hd_arena *arena, hd_edges *carried) {
  uint32_t lap_length = laps->item_count / 2;
  uint32_t *sources = hd_new_ids(scratch, laps->item_count + laps->joins.count);
  for (uint32_t v = 0; v < lap_length; v++) sources[v] = first_task + v;
  for (uint32_t i = 0; i < laps->edges.count; i++) {
    const hd_edge *edge = &laps->edges.items[i];
    if (!edge->bytes || sources[edge->from] == HD_NONE || edge->to < lap_length) continue;
    uint32_t reader = first_task + edge->to - lap_length;
    if (edge->to >= laps->item_count)
      sources[edge->to] = sources[edge->from];
    else if (sources[edge->from] != reader)
      HD_PUSH(arena, *carried, (hd_edge){sources[edge->from], reader, edge->bytes});
  }
}

static bool has_state(const hd_program *program) {
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (program->buffers.items[b].role == HEDDLE_STATE) return true;
  return false;
}

static hd_edges find_carried(const hd_program *program, hd_hazards *hazards, hd_arena *arena) {
  hd_edges carried = {0};
  // Only placement wants these, and one device leaves it nothing to decide.
  if (program->device_count == 1) return carried;
  hd_arena *scratch = hd_arena_child(arena);
  // Nothing but state passes from one replay, which is block 0, to the next.
  for (uint32_t b = has_state(program) ? 0 : 1; b < program->blocks.count; b++) {
    const hd_control_block *block = &program->blocks.items[b];
    hd_hazard_graph laps = hd_hazards_scan(hazards, block->first, block->end, 2, scratch);
    add_carried(&laps, block->first, scratch, arena, &carried);
    hd_arena_clear(scratch);
  }
  return carried;
}

hd_status hd_find_dependences(const hd_program *program, hd_arena *arena, hd_dependences *out,
                              hd_error *err) {
  hd_arena *scratch = hd_arena_child(arena);
  uint32_t task_count = program->tasks.count;
  hd_hazards *hazards = hd_hazards_of_tasks(program, scratch);
  hd_hazard_graph found = hd_hazards_scan(hazards, 0, task_count, 1, scratch);
  // An order moves no data, but between devices it costs what moving a byte does.
  for (uint32_t i = 0; i < program->orders.count; i++)
    HD_PUSH(scratch, found.edges,
            (hd_edge){program->orders.items[i].from, program->orders.items[i].to, 1});
  uint32_t vertex_count = task_count + found.joins.count;
  out->dag = hd_dag_build(vertex_count, &found.edges, arena);
  hd_edges carried = find_carried(program, hazards, scratch);
  out->carried = hd_dag_build(vertex_count, &carried, arena);

  uint32_t *anchors = HD_NEW_ARRAY(scratch, uint32_t, vertex_count);
  for (uint32_t v = 0; v < vertex_count; v++)
    anchors[v] = v < task_count ? v : found.joins.items[v - task_count].origin;
  hd_status status = hd_make_outline(program, &out->dag, anchors, arena, &out->outline, err);
  hd_arena_clear(scratch);
  return status;
}
