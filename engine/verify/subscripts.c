#include "engine/verify/subscripts.h"

#include <string.h>

#include "engine/ir/loop_nest.h"

// ---- Subscripts

hd_subscripts hd_subscripts_identity(const heddle_shape *domain) {
  hd_subscripts same = {.rank = domain->rank};
  for (uint32_t axis = 0; axis < domain->rank; axis++)
    same.along[axis] = domain->extents[axis] > 1 ? (uint8_t)axis : HD_FIXED;
  return same;
}

hd_subscripts hd_subscripts_compose(const hd_subscripts *outer, const hd_subscripts *inner) {
  hd_subscripts both = *outer;
  for (uint32_t axis = 0; axis < outer->rank; axis++) {
    if (outer->along[axis] == HD_FIXED) continue;
    both.first[axis] += inner->first[outer->along[axis]];
    both.along[axis] = inner->along[outer->along[axis]];
  }
  return both;
}

hd_subscripts hd_subscripts_within(const hd_subscripts *in_buffer, const hd_view *target) {
  hd_subscripts within = {0};
  for (uint32_t axis = 0; axis < in_buffer->rank; axis++) {
    if (target->dropped_axes >> axis & 1) continue;
    within.first[within.rank] = in_buffer->first[axis] - target->box.lo[axis];
    within.along[within.rank++] = in_buffer->along[axis];
  }
  return within;
}

bool hd_subscripts_agree(const hd_subscripts *a, const hd_subscripts *b, uint32_t axes) {
  for (uint32_t axis = 0; axis < a->rank; axis++)
    if (axes >> axis & 1 && (a->first[axis] != b->first[axis] || a->along[axis] != b->along[axis]))
      return false;
  return a->rank == b->rank;
}

uint32_t hd_subscripts_sources(const hd_subscripts *subscripts, uint32_t axes) {
  uint32_t sources = 0;
  for (uint32_t axis = 0; axis < subscripts->rank; axis++)
    if (axes >> axis & 1 && subscripts->along[axis] != HD_FIXED)
      sources |= 1U << subscripts->along[axis];
  return sources;
}

// ---- Tasks

static hd_view domain_view(const hd_task *task) {
  return hd_domain_of(task->map, &task->accesses[0].view);
}

heddle_shape hd_task_domain(const hd_task *task) {
  hd_view domain = domain_view(task);
  return hd_view_shape(&domain);
}

hd_formula hd_task_formula(const hd_program *program, const hd_task *task, hd_term *room) {
  if (task->map) return task->map->formula;
  hd_type type = hd_view_type(program, &task->accesses[1].view);
  *room = (hd_term){.kind = HD_TERM_LOAD, .type = type, .id = 1};
  return (hd_formula){room, 1};
}

static hd_subscripts corner_of(const hd_box *box) {
  hd_subscripts corner = {.rank = box->rank};
  memset(corner.along, HD_FIXED, sizeof corner.along);
  memcpy(corner.first, box->lo, sizeof corner.first);
  return corner;
}

// Axes line up from the last.
hd_subscripts hd_broadcast_subscripts(const hd_task *task, uint32_t access, uint32_t domain_rank) {
  const hd_view *view = &task->accesses[access].view;
  const uint32_t *source_axes = hd_source_axes(task->map, access);
  uint32_t rank = hd_view_shape(view).rank;
  hd_subscripts found = corner_of(&view->box);
  for (uint32_t along = 0; along < domain_rank; along++) {
    uint32_t own = source_axes ? source_axes[along] : along + rank - domain_rank;
    if (own >= rank) continue;
    uint32_t axis = hd_view_axis(view, own);
    if (view->box.hi[axis] - view->box.lo[axis] > 1) found.along[axis] = (uint8_t)along;
  }
  return found;
}

// Each axis of the view that has several elements needs one stride of its own, and no other stride
// may move.
bool hd_affine_subscripts(const hd_program *program, const hd_task *task, uint32_t access,
                          const heddle_shape *domain, hd_subscripts *out) {
  const hd_view *view = &task->accesses[access].view;
  const heddle_shape *shape = &program->buffers.items[view->buffer].shape;
  const hd_affine_access *affine = &task->map->affines[access];
  uint32_t moving = 0;
  for (uint32_t axis = 0; axis < domain->rank; axis++)
    moving |= (uint32_t)(domain->extents[axis] > 1 && affine->strides[axis]) << axis;
  *out = corner_of(&view->box);
  int64_t pitch = 1;
  for (uint32_t axis = shape->rank; axis-- > 0; pitch *= shape->extents[axis]) {
    int64_t extent = view->box.hi[axis] - view->box.lo[axis];
    if (extent == 1) continue;
    uint32_t along = 0;
    while (along < domain->rank && !(moving >> along & 1 && affine->strides[along] == pitch))
      along++;
    if (along == domain->rank || domain->extents[along] != extent) return false;
    out->along[axis] = (uint8_t)along;
    moving &= ~(1U << along);
  }
  return !moving && !affine->start;
}

// ---- Terms

hd_affine_access hd_written_index(const hd_task *task, uint32_t along) {
  hd_view domain = domain_view(task);
  return hd_index_access(&task->map->unsplit, &domain, along);
}

bool hd_affines_agree(const hd_affine_access *a, const hd_affine_access *b,
                      const heddle_shape *domain) {
  for (uint32_t axis = 0; axis < domain->rank; axis++)
    if (domain->extents[axis] > 1 && a->strides[axis] != b->strides[axis]) return false;
  return a->start == b->start;
}

static bool is_number(const hd_term *term) {
  return term->kind == HD_TERM_LITERAL || term->kind == HD_TERM_CONSTANT;
}

bool hd_terms_are_alike(const hd_term *a, const hd_term *b) {
  if (a->type != b->type) return false;
  if (is_number(a) && is_number(b))
    return memcmp(a->value.words, b->value.words, sizeof a->value.words) == 0;
  return a->kind == b->kind && (a->kind != HD_TERM_OP || a->op == b->op) &&
         (a->kind != HD_TERM_SCALAR || a->id == b->id);
}
