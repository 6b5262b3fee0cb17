#include "engine/passes/place/problem.h"

static bool has_homes(const hd_program *program) {
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (program->buffers.items[b].home != HD_NONE) return true;
  return false;
}

hd_problem hd_problem_make(const hd_program *program, const hd_paths *paths,
                           const hd_dependences *dependences, const hd_costs *costs,
                           hd_arena *arena) {
  uint32_t count = dependences->dag.vertex_count, *runs = hd_new_ids(arena, count);
  double *rounds = HD_NEW_ARRAY(arena, double, count);
  for (uint32_t r = 0; r < dependences->outline.runs.count; r++) {
    const hd_run *run = &dependences->outline.runs.items[r];
    double total = hd_block_total_rounds(program, run->block);
    for (uint32_t i = 0; i < run->vertices.count; i++) {
      runs[run->vertices.items[i]] = r;
      rounds[run->vertices.items[i]] = total;
    }
  }
  return (hd_problem){program, paths, dependences, costs,
                      count,   runs,  rounds,      .has_homes = has_homes(program)};
}

double hd_problem_edge_rounds(const hd_problem *problem, const hd_edge *edge) {
  if (problem->runs[edge->from] == problem->runs[edge->to]) return problem->rounds[edge->to];
  const hd_run *runs = problem->dependences->outline.runs.items;
  const hd_block *blocks = problem->program->blocks.items;
  uint32_t a = runs[problem->runs[edge->from]].block, b = runs[problem->runs[edge->to]].block;
  while (a != b) {
    uint32_t *deeper = blocks[a].depth > blocks[b].depth ? &a : &b;
    *deeper = blocks[*deeper].parent;
  }
  return hd_block_total_rounds(problem->program, a);
}
