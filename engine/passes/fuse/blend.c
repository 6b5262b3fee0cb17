// Turns tasks into blends, and back.
#include "engine/passes/fuse/blend.h"

#include <string.h>

#include "engine/ir/walk.h"

void hd_blend_reset(hd_blend *blend, const heddle_shape *domain, const hd_reduction *reduction) {
  blend->domain = *domain;
  blend->reduction = reduction;
  blend->terms.count = blend->reads.count = blend->stores.count = blend->indices.count = 0;
}

bool hd_blend_coincide(const hd_blend_operand *a, const hd_blend_operand *b) {
  return a->view.buffer == b->view.buffer && hd_box_equal(&a->view.box, &b->view.box) &&
         memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

bool hd_blend_overlap(const hd_blend_operand *a, const hd_blend_operand *b) {
  return a->view.buffer == b->view.buffer && hd_box_overlaps(&a->view.box, &b->view.box);
}

// ---- From a task

static uint32_t count_terms(const hd_formula *formula, hd_term_kind kind) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < formula->count; i++) count += formula->terms[i].kind == kind;
  return count;
}

bool hd_blend_can_hold(const hd_task *task) {
  if (!task->map) return task->kind == HD_TASK_COPY;
  const hd_formula *formula = &task->map->formula;
  return formula->count <= HD_MOST_BLEND_TERMS &&
         task->access_count + count_terms(formula, HD_TERM_INDEX) <= HD_MOST_BLEND_OPERANDS;
}

static hd_blend_operand broadcast(const hd_view *view, uint32_t rank, const uint32_t *source_axes,
                                  uint32_t next_writer) {
  hd_blend_operand operand = {.view = *view, .next_writer = next_writer};
  memset(operand.axes, HD_STILL, sizeof operand.axes);
  heddle_shape shape = hd_view_shape(view);
  for (uint32_t axis = 0; axis < rank; axis++) {
    uint32_t back = rank - (source_axes ? source_axes[axis] : axis);
    if (back <= shape.rank && shape.extents[shape.rank - back] > 1)
      operand.axes[axis] = (uint8_t)hd_view_axis(view, shape.rank - back);
  }
  return operand;
}

// A compiler may work out a function of a literal more exactly than a GPU does. So a value that is
// made of literals alone reaches its readers as an argument.
static void add_terms(const hd_task *task, uint32_t id, const hd_view *domain, hd_arena *arena,
                      hd_blend *out) {
  const hd_formula *formula = &task->map->formula;
  bool is_uniform = !out->reads.count && !count_terms(formula, HD_TERM_INDEX);
  for (uint32_t i = 0; i < formula->count; i++) {
    hd_term term = formula->terms[i];
    if (term.kind == HD_TERM_LITERAL && is_uniform) term.kind = HD_TERM_CONSTANT;
    if (term.kind == HD_TERM_CONSTANT) term.id = id * HD_MOST_BLEND_TERMS + i;
    if (term.kind == HD_TERM_LOAD) term.id--;
    if (term.kind == HD_TERM_INDEX) {
      HD_PUSH(arena, out->indices, hd_index_track(&task->map->unsplit, domain, term.id));
      term.id = out->indices.count - 1;
    }
    HD_PUSH(arena, out->terms, term);
  }
}

void hd_blend_of_task(const hd_program *program, uint32_t id, const uint32_t *next_writers,
                      hd_arena *arena, hd_blend *out) {
  const hd_task *task = &program->tasks.items[id];
  const hd_view *target = &task->accesses[0].view;
  const hd_reduction *reduction = task->map ? task->map->reduction : NULL;
  hd_view domain = reduction ? (hd_view){.box = reduction->domain} : *target;
  heddle_shape shape = hd_view_shape(&domain);
  hd_blend_reset(out, &shape, reduction);
  for (uint32_t a = 1; a < task->access_count; a++)
    HD_PUSH(arena, out->reads,
            broadcast(&task->accesses[a].view, shape.rank,
                      task->map ? task->map->source_axes : NULL, next_writers[a]));
  if (task->map)
    add_terms(task, id, &domain, arena, out);
  else
    HD_PUSH(arena, out->terms,
            (hd_term){.kind = HD_TERM_LOAD, .type = hd_view_type(program, target)});
  hd_blend_operand store = broadcast(target, shape.rank, NULL, next_writers[0]);
  store.term = out->terms.count - 1;
  store.task = id;
  HD_PUSH(arena, out->stores, store);
}

// ---- To a task

static hd_track track_of(const hd_program *program, const hd_blend_operand *operand) {
  const heddle_shape *shape = &program->buffers.items[operand->view.buffer].shape;
  hd_track track = {0};
  for (uint32_t axis = 0; axis < HEDDLE_MAX_RANK; axis++) {
    if (operand->axes[axis] == HD_STILL) continue;
    track.strides[axis] = 1;
    for (uint32_t inner = operand->axes[axis] + 1U; inner < shape->rank; inner++)
      track.strides[axis] *= shape->extents[inner];
  }
  return track;
}

// The first target's value comes last, so it is repeated where other targets' terms follow it.
static hd_formula make_formula(const hd_blend *blend, hd_arena *arena, hd_track *index_tracks) {
  uint32_t count = blend->terms.count, result = blend->stores.items[0].term;
  uint32_t total = count + (result != count - 1);
  hd_term *terms = HD_NEW_ARRAY(arena, hd_term, total);
  for (uint32_t i = 0; i < total; i++) {
    hd_term *term = &terms[i];
    *term = blend->terms.items[i < count ? i : result];
    if (term->kind == HD_TERM_LOAD) term->id += blend->stores.count;
    if (term->kind == HD_TERM_INDEX) *index_tracks++ = blend->indices.items[term->id];
  }
  return (hd_formula){terms, total};
}

void hd_blend_to_task(const hd_program *program, const hd_blend *blend, hd_arena *arena,
                      hd_task *task) {
  uint32_t store_count = blend->stores.count, count = store_count + blend->reads.count;
  hd_access *accesses = HD_NEW_ARRAY(arena, hd_access, count);
  hd_track *tracks = HD_NEW_ARRAY(arena, hd_track, count + blend->indices.count + 1);
  uint32_t *stored = HD_NEW_ARRAY(arena, uint32_t, store_count - 1);
  for (uint32_t a = 0; a < count; a++) {
    const hd_blend_operand *operand =
        a < store_count ? &blend->stores.items[a] : &blend->reads.items[a - store_count];
    accesses[a] = (hd_access){operand->view, a < store_count ? HD_WRITE : HD_READ};
    tracks[a] = track_of(program, operand);
    if (a > 0 && a < store_count) stored[a - 1] = operand->term;
  }
  hd_map map = {.formula = make_formula(blend, arena, tracks + count),
                .reduction = blend->reduction,
                .tracks = tracks,
                .stored = stored,
                .stored_count = store_count - 1};
  if (task->kind == HD_TASK_COPY) task->kind = HD_TASK_MAP;
  task->map = HD_COPY_ARRAY(arena, hd_map, &map, 1);
  task->accesses = accesses;
  task->access_count = count;
}
