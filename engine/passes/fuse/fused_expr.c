// Turns tasks into fused expressions, and back.
#include "engine/passes/fuse/fused_expr.h"

#include <string.h>

#include "engine/ir/loop_nest.h"

void hd_fused_expr_reset(hd_fused_expr *expr, const heddle_shape *domain,
                         const hd_reduction *reduction) {
  expr->domain = *domain;
  expr->reduction = reduction;
  expr->terms.count = expr->reads.count = expr->stores.count = expr->indices.count = 0;
}

bool hd_fused_expr_coincide(const hd_fused_expr_operand *a, const hd_fused_expr_operand *b) {
  return a->view.buffer == b->view.buffer && hd_box_equal(&a->view.box, &b->view.box) &&
         memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

bool hd_fused_expr_overlap(const hd_fused_expr_operand *a, const hd_fused_expr_operand *b) {
  return hd_views_overlap(&a->view, &b->view);
}

// ---- From a task

bool hd_fused_expr_can_hold(const hd_task *task) {
  if (!task->map) return task->kind == HD_TASK_COPY;
  const hd_formula *formula = &task->map->formula;
  return !task->map->domain && formula->count <= HD_MOST_FUSED_EXPR_TERMS &&
         task->access_count + hd_formula_count(formula, HD_TERM_INDEX) <=
             HD_MOST_FUSED_EXPR_OPERANDS;
}

static hd_fused_expr_operand broadcast(const hd_view *view, uint32_t rank,
                                       const uint32_t *source_axes, uint32_t next_writer) {
  hd_fused_expr_operand operand = {.view = *view, .next_writer = next_writer};
  memset(operand.axes, HD_STILL, sizeof operand.axes);
  heddle_shape shape = hd_view_shape(view);
  for (uint32_t axis = 0; axis < rank; axis++) {
    uint32_t own = source_axes ? source_axes[axis] : shape.rank + axis - rank;
    if (own < shape.rank && shape.extents[own] > 1)
      operand.axes[axis] = (uint8_t)hd_view_axis(view, own);
  }
  return operand;
}

// A compiler may work out a function of a literal more exactly than a GPU does. So a value that is
// made of literals alone reaches its readers as an argument.
static void add_terms(const hd_task *task, uint32_t id, const hd_view *domain, hd_arena *arena,
                      hd_fused_expr *out) {
  const hd_formula *formula = &task->map->formula;
  bool is_uniform = !out->reads.count && !hd_formula_count(formula, HD_TERM_INDEX);
  for (uint32_t i = 0; i < formula->count; i++) {
    hd_term term = formula->terms[i];
    if (term.kind == HD_TERM_LITERAL && is_uniform) term.kind = HD_TERM_CONSTANT;
    if (term.kind == HD_TERM_CONSTANT) term.id = id * HD_MOST_FUSED_EXPR_TERMS + i;
    if (term.kind == HD_TERM_LOAD) term.id--;
    if (term.kind == HD_TERM_INDEX) {
      HD_PUSH(arena, out->indices, hd_index_access(&task->map->unsplit, domain, term.id));
      term.id = out->indices.count - 1;
    }
    HD_PUSH(arena, out->terms, term);
  }
}

void hd_fused_expr_of_task(const hd_program *program, uint32_t id, const uint32_t *next_writers,
                           hd_arena *arena, hd_fused_expr *out) {
  const hd_task *task = &program->tasks.items[id];
  const hd_view *target = &task->accesses[0].view;
  const hd_reduction *reduction = task->map ? task->map->reduction : NULL;
  hd_view domain = hd_domain_of(task->map, target);
  heddle_shape shape = hd_view_shape(&domain);
  hd_fused_expr_reset(out, &shape, reduction);
  for (uint32_t a = 1; a < task->access_count; a++)
    HD_PUSH(arena, out->reads,
            broadcast(&task->accesses[a].view, shape.rank, hd_source_axes(task->map, a),
                      next_writers[a]));
  if (task->map)
    add_terms(task, id, &domain, arena, out);
  else
    HD_PUSH(arena, out->terms,
            (hd_term){.kind = HD_TERM_LOAD, .type = hd_view_type(program, target)});
  hd_fused_expr_operand store = broadcast(target, shape.rank, NULL, next_writers[0]);
  store.term = out->terms.count - 1;
  store.task = id;
  HD_PUSH(arena, out->stores, store);
}

// ---- To a task

static hd_affine_access access_of(const hd_program *program, const hd_fused_expr_operand *operand) {
  const heddle_shape *shape = &program->buffers.items[operand->view.buffer].shape;
  hd_affine_access affine = {0};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    if (operand->axes[axis] == HD_STILL) continue;
    affine.strides[axis] = 1;
    for (uint32_t inner = operand->axes[axis] + 1U; inner < shape->rank; inner++)
      affine.strides[axis] *= shape->extents[inner];
  }
  return affine;
}

// The first target's value comes last, so it is repeated where other targets' terms follow it.
static hd_formula make_formula(const hd_fused_expr *expr, hd_arena *arena,
                               hd_affine_access *index_accesses) {
  uint32_t count = expr->terms.count, result = expr->stores.items[0].term;
  uint32_t total = count + (result != count - 1);
  hd_term *terms = HD_NEW_ARRAY(arena, hd_term, total);
  for (uint32_t i = 0; i < total; i++) {
    hd_term *term = &terms[i];
    *term = expr->terms.items[i < count ? i : result];
    if (term->kind == HD_TERM_LOAD) term->id += expr->stores.count;
    if (term->kind == HD_TERM_INDEX) *index_accesses++ = expr->indices.items[term->id];
  }
  return (hd_formula){terms, total};
}

void hd_fused_expr_to_task(const hd_program *program, const hd_fused_expr *expr, hd_arena *arena,
                           hd_task *task) {
  uint32_t store_count = expr->stores.count, count = store_count + expr->reads.count;
  hd_access *accesses = HD_NEW_ARRAY(arena, hd_access, count);
  hd_affine_access *affines =
      HD_NEW_ARRAY(arena, hd_affine_access, count + expr->indices.count + 1);
  uint32_t *stored = HD_NEW_ARRAY(arena, uint32_t, store_count - 1);
  for (uint32_t a = 0; a < count; a++) {
    const hd_fused_expr_operand *operand =
        a < store_count ? &expr->stores.items[a] : &expr->reads.items[a - store_count];
    accesses[a] = (hd_access){operand->view, a < store_count ? HD_WRITE : HD_READ};
    affines[a] = access_of(program, operand);
    if (a > 0 && a < store_count) stored[a - 1] = operand->term;
  }
  hd_map map = {.formula = make_formula(expr, arena, affines + count),
                .reduction = expr->reduction,
                .affines = affines,
                .stored = stored,
                .stored_count = store_count - 1};
  if (task->kind == HD_TASK_COPY) task->kind = HD_TASK_MAP;
  task->map = HD_COPY_ARRAY(arena, hd_map, &map, 1);
  task->accesses = accesses;
  task->access_count = count;
}
