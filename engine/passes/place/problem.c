#include "engine/passes/place/problem.h"

static bool has_homes(const hd_program *program) {
  for (uint32_t b = 0; b < program->buffers.count; b++)
    if (program->buffers.items[b].home != HD_NONE) return true;
  return false;
}

hd_problem hd_problem_make(const hd_program *program, const hd_paths *paths,
                           const hd_dependences *dependences, const hd_costs *costs,
                           hd_arena *arena) {
  uint32_t count = dependences->dag.vertex_count, *basic_blocks = hd_new_ids(arena, count);
  double *rounds = HD_NEW_ARRAY(arena, double, count);
  for (uint32_t r = 0; r < dependences->outline.basic_blocks.count; r++) {
    const hd_basic_block *basic = &dependences->outline.basic_blocks.items[r];
    double total = hd_block_total_rounds(program, basic->block);
    for (uint32_t i = 0; i < basic->vertices.count; i++) {
      basic_blocks[basic->vertices.items[i]] = r;
      rounds[basic->vertices.items[i]] = total;
    }
  }
  return (hd_problem){program, paths,        dependences, costs,
                      count,   basic_blocks, rounds,      .has_homes = has_homes(program)};
}

double hd_problem_edge_rounds(const hd_problem *problem, const hd_edge *edge) {
  if (problem->basic_blocks[edge->from] == problem->basic_blocks[edge->to])
    return problem->rounds[edge->to];
  const hd_basic_block *basic_blocks = problem->dependences->outline.basic_blocks.items;
  const hd_control_block *blocks = problem->program->blocks.items;
  uint32_t a = basic_blocks[problem->basic_blocks[edge->from]].block,
           b = basic_blocks[problem->basic_blocks[edge->to]].block;
  while (a != b) {
    uint32_t *deeper = blocks[a].depth > blocks[b].depth ? &a : &b;
    *deeper = blocks[*deeper].parent;
  }
  return hd_block_total_rounds(problem->program, a);
}
