// Recognises a pair of stencils, and makes one map of several of their sweeps.
#include <stdlib.h>
#include <string.h>

#include "engine/ir/loop_nest.h"
#include "engine/passes/fuse/fused_expr.h"
#include "engine/passes/fuse/sweeps.h"

enum { LONGEST_REACH = 4, WIDEST_ELEMENT = 8 };

static const hd_view *target_of(const hd_task *task) { return &task->accesses[0].view; }

// ---- Recognising

static bool is_plain_map(const hd_program *program, const hd_task *task) {
  if (task->kind != HD_TASK_MAP && task->kind != HD_TASK_COPY) return false;
  if (task->cost_ns || !hd_fused_expr_can_hold(task)) return false;
  if (task->map && (task->map->reduction || task->map->stored_count)) return false;
  const hd_buffer *buffer = &program->buffers.items[target_of(task)->buffer];
  heddle_shape shape = hd_view_shape(target_of(task));
  return buffer->memory == HD_MEMORY_DEVICE && hd_type_size(buffer->type) <= WIDEST_ELEMENT &&
         buffer->shape.rank == 2 && shape.rank == 2 && shape.extents[0] > 1 && shape.extents[1] > 1;
}

static bool are_alike(const hd_program *program, const hd_task *a, const hd_task *b) {
  const hd_buffer *first = &program->buffers.items[target_of(a)->buffer];
  const hd_buffer *second = &program->buffers.items[target_of(b)->buffer];
  return first != second && first->type == second->type &&
         hd_shape_equal(&first->shape, &second->shape) &&
         hd_box_equal(&target_of(a)->box, &target_of(b)->box) &&
         (a->device == b->device || program->device_count == 1);
}

static const hd_affine_access *find_affines(const hd_program *program, const hd_task *task,
                                            hd_arena *arena) {
  hd_use *uses = HD_NEW_ARRAY(arena, hd_use, task->access_count);
  for (uint32_t a = 0; a < task->access_count; a++) uses[a].view = task->accesses[a].view;
  hd_loop_nest rows = hd_nest_axes(program, uses, task->access_count, task->map, 0, 1, arena);
  hd_loop_nest columns = hd_nest_axes(program, uses, task->access_count, task->map, 1, 2, arena);
  for (uint32_t t = 0; t < rows.access_count; t++)
    rows.accesses[t].strides[1] = columns.accesses[t].strides[0];
  return rows.accesses;
}

static hd_formula formula_of(const hd_program *program, const hd_task *task, hd_arena *arena) {
  if (task->map) return task->map->formula;
  hd_term load = {.kind = HD_TERM_LOAD, .type = hd_view_type(program, target_of(task)), .id = 1};
  return (hd_formula){HD_COPY_ARRAY(arena, hd_term, &load, 1), 1};
}

// Of the two buffers, a turn may read only the other's, and only as its own target moved a little.
static bool find_reach(hd_sweep_pair *pair, uint32_t turn) {
  const hd_task *task = pair->tasks[turn];
  const hd_view *target = target_of(task);
  const hd_affine_access *affines = pair->affines[turn];
  hd_box *halo = &pair->halos[!turn];
  *halo = target->box;
  for (uint32_t a = 1; a < task->access_count; a++) {
    const hd_view *view = &task->accesses[a].view;
    if (view->buffer == target->buffer) return false;
    if (view->buffer != target_of(pair->tasks[!turn])->buffer) continue;
    for (uint32_t axis = 0; axis < 2; axis++) {
      int64_t distance = llabs(view->box.lo[axis] - target->box.lo[axis]);
      if (affines[a].strides[axis] != affines[0].strides[axis] || distance > LONGEST_REACH)
        return false;
      pair->reach[turn][axis] = HD_MAX(pair->reach[turn][axis], (uint32_t)distance);
      halo->lo[axis] = HD_MIN(halo->lo[axis], view->box.lo[axis]);
      halo->hi[axis] = HD_MAX(halo->hi[axis], view->box.hi[axis]);
    }
  }
  return true;
}

bool hd_find_sweep_pair(const hd_program *program, uint32_t id, hd_arena *arena,
                        hd_sweep_pair *out) {
  const hd_control_block *block = &program->blocks.items[id];
  const hd_task *body = program->tasks.items + block->first;
  if (!id || block->kind != HD_BLOCK_REPEAT || block->end - block->first != 2) return false;
  if (!is_plain_map(program, body) || !is_plain_map(program, body + 1) ||
      !are_alike(program, body, body + 1))
    return false;
  *out = (hd_sweep_pair){.tasks = {body, body + 1}};
  for (uint32_t turn = 0; turn < 2; turn++) {
    out->formulas[turn] = formula_of(program, &body[turn], arena);
    out->affines[turn] = find_affines(program, &body[turn], arena);
    if (!find_reach(out, turn)) return false;
  }
  return true;
}

// ---- Making

typedef struct {
  const hd_sweep_pair *pair;
  uint32_t first_operand;
  HD_VEC(hd_access) accesses;
  HD_VEC(hd_affine_access) affines, index_affines;
  HD_VEC(hd_term) terms;
  hd_arena *arena;
} builder;

static void add_access(builder *b, const hd_view *view, hd_mode mode,
                       const hd_affine_access *affine) {
  HD_PUSH(b->arena, b->accesses, (hd_access){*view, mode});
  HD_PUSH(b->arena, b->affines, *affine);
}

// The parts of its halo above, below and beside the target.
static void add_edges(builder *b, uint32_t turn) {
  const hd_view *target = target_of(b->pair->tasks[turn]);
  hd_view rest = {.buffer = target->buffer, .box = b->pair->halos[turn]};
  for (uint32_t axis = 0; axis < 2; axis++) {
    hd_view before = rest, after = rest;
    before.box.hi[axis] = rest.box.lo[axis] = target->box.lo[axis];
    after.box.lo[axis] = rest.box.hi[axis] = target->box.hi[axis];
    if (!hd_box_is_empty(&before.box)) add_access(b, &before, HD_READ, b->pair->affines[turn]);
    if (!hd_box_is_empty(&after.box)) add_access(b, &after, HD_READ, b->pair->affines[turn]);
  }
}

// What both turns read, such as a right-hand side, is loaded once.
static uint32_t add_operand(builder *b, hd_access access, hd_affine_access affine) {
  for (uint32_t a = 0; a < 2; a++) {
    const hd_view *target = &b->accesses.items[a].view;
    if (access.view.buffer != target->buffer) continue;
    for (uint32_t axis = 0; axis < 2; axis++)
      affine.start += (access.view.box.lo[axis] - target->box.lo[axis]) * affine.strides[axis];
    access = (hd_access){*target, a ? HD_READ : HD_WRITE};
  }
  for (uint32_t a = b->first_operand; a < b->accesses.count; a++) {
    const hd_view *known = &b->accesses.items[a].view;
    if (known->buffer == access.view.buffer && hd_box_equal(&known->box, &access.view.box) &&
        memcmp(&b->affines.items[a], &affine, sizeof affine) == 0)
      return a;
  }
  add_access(b, &access.view, access.mode, &affine);
  return b->accesses.count - 1;
}

static void add_turn(builder *b, uint32_t turn) {
  const hd_sweep_pair *pair = b->pair;
  const hd_task *task = pair->tasks[turn];
  const hd_affine_access *affines = pair->affines[turn],
                         *index_access = affines + task->access_count;
  uint32_t first = b->terms.count;
  for (uint32_t i = 0; i < pair->formulas[turn].count; i++) {
    hd_term term = pair->formulas[turn].terms[i];
    if (term.kind == HD_TERM_LOAD)
      term.id = add_operand(b, task->accesses[term.id], affines[term.id]);
    if (term.kind == HD_TERM_INDEX) HD_PUSH(b->arena, b->index_affines, *index_access++);
    for (size_t arg = 0; arg < HD_COUNT(term.args); arg++) term.args[arg] += first;
    HD_PUSH(b->arena, b->terms, term);
  }
}

hd_task hd_make_sweeps(const hd_sweep_pair *pair, uint32_t turn, hd_sweeps sweeps,
                       hd_arena *arena) {
  builder b = {.pair = pair, .arena = arena};
  for (uint32_t target = 0; target < 2; target++) {
    add_access(&b, target_of(pair->tasks[turn ^ target]), HD_WRITE, pair->affines[turn]);
    memcpy(sweeps.reach[target], pair->reach[turn ^ target], sizeof sweeps.reach[target]);
    sweeps.halos[target] = pair->halos[turn ^ target];
  }
  hd_view source = {.buffer = target_of(pair->tasks[!turn])->buffer, .box = pair->halos[!turn]};
  add_access(&b, &source, HD_READ, pair->affines[turn]);
  add_edges(&b, turn);
  sweeps.first_operand = b.first_operand = b.accesses.count;
  add_turn(&b, !turn);
  sweeps.other_terms = b.terms.count;
  add_turn(&b, turn);
  for (uint32_t i = 0; i < b.index_affines.count; i++)
    HD_PUSH(arena, b.affines, b.index_affines.items[i]);
  hd_map map = {.formula = {b.terms.items, b.terms.count},
                .affines = b.affines.items,
                .sweeps = HD_COPY_ARRAY(arena, hd_sweeps, &sweeps, 1)};
  hd_task task = *pair->tasks[turn];
  task.kind = HD_TASK_MAP;
  task.map = HD_COPY_ARRAY(arena, hd_map, &map, 1);
  task.accesses = b.accesses.items;
  task.access_count = b.accesses.count;
  return task;
}
