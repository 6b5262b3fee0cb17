// Takes paths through the basic blocks in their order, so all that can meet at one are there when
// its turn comes.
#include "engine/footprint/machine.h"

static void push(hd_path **list, hd_path *path) {
  path->next = *list;
  *list = path;
}

static bool leaves(const hd_round *round, uint32_t block) {
  return block >= round->end || (round->header != HD_NONE && block < round->header);
}

static void send(hd_symbolic_machine *m, hd_path *path, uint32_t block) {
  hd_round *round = m->round;
  path->block = block;
  path->at = 0;
  push(leaves(round, block)     ? &round->exits
       : block == round->header ? &round->again
                                : &m->waiting[block],
       path);
}

static uint32_t choose_target(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  const hd_ids *targets = &m->slice->kernel->target_lists.items[i->target];
  hd_affine index =
      hd_read_as(m, hd_operand(m, i->sources[0])->form, (hd_ptx_type){HD_PTX_UNSIGNED, 32, false});
  if (i->sources[0].id != HD_NONE && i->sources[0].id != HD_ALWAYS)
    m->path->registers[m->slice->slots[i->sources[0].id]] = hd_make_value(m, index, 0);
  uint32_t t = 0;
  while (t + 1 < targets->count && hd_decide(m, &index, t + 1)) t++;
  return targets->count ? m->slice->block_ids[targets->items[t]] : HD_NONE;
}

static bool guard_holds(hd_symbolic_machine *m, const hd_ptx_instruction *i) {
  return (i->guard.id == HD_ALWAYS) || hd_holds(m, hd_operand(m, i->guard));
}

static uint32_t jump(hd_symbolic_machine *m, const hd_slice_block *block) {
  const hd_ptx_instruction *i = block->last;
  hd_affines *tests = m->round->tests;
  uint32_t target = i->op == HD_PTX_BRA ? m->slice->block_ids[i->target] : HD_NONE,
           test_count = tests ? tests->count : 0;
  if (leaves(m->round, target) != leaves(m->round, block->next)) m->decided = tests;
  bool is_taken = guard_holds(m, i);
  m->decided = NULL;
  uint32_t chosen = !is_taken ? block->next : i->op == HD_PTX_BRX ? choose_target(m, i) : target;
  if (tests && leaves(m->round, chosen)) tests->count = test_count;
  return chosen;
}

static void finish_block(hd_symbolic_machine *m, hd_path *path) {
  const hd_slice_block *block = &m->slice->blocks.items[path->block];
  uint32_t next = block->next;
  for (m->path = path; path->at < block->code.count; path->at++, m->fuel--) {
    const hd_ptx_instruction *i = block->code.items[path->at];
    if (hd_ptx_jumps(i->op) && i->op != HD_PTX_CALL)
      next = jump(m, block);
    else if (guard_holds(m, i))
      hd_run_instruction(m, i);
  }
  send(m, path, next);
}

static void run_block(hd_symbolic_machine *m, hd_path *path) {
  const hd_slice_block *block = &m->slice->blocks.items[path->block];
  m->found.work.instructions += path->weight * block->instructions;
  path->cycles += block->cycles;
  for (push(&m->forked, path); (path = m->forked) && !hd_has_given_up(m);) {
    m->forked = path->next;
    finish_block(m, path);
  }
}

static void enter_loop(hd_symbolic_machine *m, hd_path *path) {
  for (hd_path *next = m->run_loop(m, path); (path = next);) {
    next = path->next;
    send(m, path, path->block);
  }
}

void hd_run_round(hd_symbolic_machine *m, hd_round *round, const hd_path *path) {
  hd_round *outer = m->round;
  hd_path *start = hd_copy_path(m, path);
  m->round = round;
  start->fork = NULL;
  hd_open_fork(m, start, HD_NONE);
  m->waiting[start->block] = start;
  for (uint32_t b = start->block; b < round->end && !hd_has_given_up(m); b++) {
    if (!m->waiting[b]) continue;
    hd_path *next = hd_join_paths(m, m->waiting[b]);
    m->waiting[b] = NULL;
    for (hd_path *own; (own = next) && !hd_has_given_up(m);) {
      next = own->next;
      (m->slice->blocks.items[b].loop_end && b != round->header ? enter_loop : run_block)(m, own);
    }
  }
  round->again = hd_has_given_up(m) ? NULL : hd_join_paths(m, round->again);
  m->round = outer;
}
