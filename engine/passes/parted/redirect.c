// A part has the layout of its buffer, but for shorter slabs. So a stride of q slabs and r elements
// becomes q of the part's slabs and r elements, provided that the r's never add up to a step into
// another slab. Most maps take their strides from their views, and need no change.
#include "engine/passes/parted/redirect.h"

#include "engine/ir/memory.h"

uint32_t hd_first_holder(const hd_program *program, const hd_view *view) {
  const hd_buffer *buffer = &program->buffers.items[view->buffer];
  uint32_t device = 0, axis = buffer->part_axis;
  while (hd_part_box(program, buffer, device).hi[axis] <= view->box.lo[axis]) device++;
  return device;
}

hd_view hd_view_in_part(const hd_program *program, const hd_view *view, uint32_t device) {
  const hd_buffer *buffer = &program->buffers.items[view->buffer];
  int64_t first = hd_part_box(program, buffer, device).lo[buffer->part_axis];
  hd_view moved = *view;
  moved.buffer = buffer->first_part + device;
  moved.box.lo[buffer->part_axis] -= first;
  moved.box.hi[buffer->part_axis] -= first;
  return moved;
}

// A view, and the same in its part.
typedef struct {
  const hd_buffer *whole, *part;
  hd_view from, to;
} move;

static bool find_move(const hd_program *program, const hd_view *view, move *out) {
  hd_view to = hd_view_in_part(program, view, hd_first_holder(program, view));
  *out =
      (move){&program->buffers.items[view->buffer], &program->buffers.items[to.buffer], *view, to};
  return hd_box_contains(&out->part->whole, &to.box);
}

// Whether the view's elements are as far from each other as before.
static bool keeps_distances(const move *m) {
  for (uint32_t axis = 0; axis < m->whole->part_axis; axis++)
    if (m->from.box.hi[axis] - m->from.box.lo[axis] > 1) return m->part->bytes == m->whole->bytes;
  return true;
}

// Whether the view's offset changes by a multiple of that many bytes.
static bool keeps_alignment(const move *m, uint64_t alignment) {
  return (hd_buffer_offset_bytes(m->whole, &m->from.box) -
          hd_buffer_offset_bytes(m->part, &m->to.box)) %
             alignment ==
         0;
}

// ---- Strides

typedef struct {
  int64_t old_slab, new_slab;
  int64_t least, most;  // The positions in an old slab that the strides so far may lead to.
} restrider;

// *start counts from the view's first element.
static restrider start_restriding(const move *m, int64_t *start) {
  restrider r = {.old_slab = hd_slab_volume(&m->whole->shape, m->whole->part_axis),
                 .new_slab = hd_slab_volume(&m->part->shape, m->whole->part_axis)};
  int64_t position = (int64_t)hd_box_offset(&m->whole->whole, &m->from.box) % r.old_slab + *start;
  int64_t slabs = position / r.old_slab - (position % r.old_slab < 0);
  r.least = r.most = position - slabs * r.old_slab;
  *start += slabs * (r.new_slab - r.old_slab);
  return r;
}

static void restride(restrider *r, int64_t count, int64_t *stride) {
  if (count <= 1) return;
  int64_t rest = *stride % r->old_slab;
  *(rest < 0 ? &r->least : &r->most) += (count - 1) * rest;
  *stride = *stride / r->old_slab * r->new_slab + rest;
}

static bool stays_in_slab(const restrider *r) { return r->least >= 0 && r->most < r->old_slab; }

// ---- Irregular maps

static restrider restride_affine(const move *m, const hd_box *domain, hd_affine_access *affine) {
  restrider r = start_restriding(m, &affine->start);
  for (uint32_t axis = 0; axis < domain->rank; axis++)
    restride(&r, domain->hi[axis] - domain->lo[axis], &affine->strides[axis]);
  return r;
}

// The formula has the stride too, as a constant of its own: see expand/frame.c.
static bool restride_displacement(restrider *r, hd_displacement *by, hd_term *terms) {
  int64_t old = by->stride;
  restride(r, by->count, &by->stride);
  if (by->stride == old) return true;
  if (by->term == HD_NONE || terms[by->term].kind != HD_TERM_OP ||
      (terms[by->term].op != HD_OP_MUL && terms[by->term].op != HD_OP_WHERE))
    return false;
  hd_term *constant = &terms[terms[by->term].args[1]];
  if (constant->kind != HD_TERM_CONSTANT ||
      hd_value_integer(constant->type, constant->value) != old)
    return false;
  constant->value = hd_value_of_integer(constant->type, by->stride);
  return true;
}

static bool restride_map(const move *m, uint32_t access, uint32_t access_count, hd_arena *arena,
                         hd_map *map) {
  if (map->reduction && !access) return true;
  const hd_box *domain = map->reduction ? &map->reduction->domain : map->domain;
  hd_affine_access *affines =
      HD_COPY_ARRAY(arena, hd_affine_access, map->affines,
                    access_count + hd_formula_count(&map->formula, HD_TERM_INDEX));
  hd_term *terms = HD_COPY_ARRAY(arena, hd_term, map->formula.terms, map->formula.count);
  hd_offset *offset = HD_COPY_ARRAY(arena, hd_offset, map->offsets,
                                    hd_formula_count(&map->formula, HD_TERM_GATHER) +
                                        hd_formula_count(&map->formula, HD_TERM_SCATTER));
  map->affines = affines;
  map->formula.terms = terms;
  map->offsets = offset;
  restrider r = restride_affine(m, domain, &affines[access]);
  if (!stays_in_slab(&r)) return false;
  for (const hd_term *t = terms; t < terms + map->formula.count; t++) {
    if (t->kind != HD_TERM_GATHER && t->kind != HD_TERM_SCATTER) continue;
    hd_offset *own = offset++;
    if (access != (t->kind == HD_TERM_GATHER ? t->id : 0)) continue;
    own->displacements.items =
        HD_COPY_ARRAY(arena, hd_displacement, own->displacements.items, own->displacements.count);
    r = restride_affine(m, domain, &affines[access_count + own->index]);
    for (uint32_t i = 0; i < own->displacements.count; i++)
      if (!restride_displacement(&r, &own->displacements.items[i], terms)) return false;
    if (!stays_in_slab(&r)) return false;
  }
  return true;
}

static bool redirect_map(const hd_program *program, const move *m, uint32_t access, hd_arena *arena,
                         hd_task *task) {
  hd_map *map = HD_COPY_ARRAY(arena, hd_map, task->map, 1);
  task->map = map;
  if (map->domain)
    return keeps_distances(m) || restride_map(m, access, task->access_count, arena, map);
  if (!access && !map->reduction) {
    map->unsplit.buffer = m->from.buffer;
    map->unsplit = hd_view_in_part(program, &map->unsplit, m->part->home);
  }
  return true;
}

// ---- Library calls

static bool redirect_call(const move *m, uint32_t operand, hd_arena *arena, hd_task *task) {
  if (task->call->kind == HD_CALL_FFT)
    return keeps_distances(m) &&
           keeps_alignment(m, 2 * (uint64_t)hd_type_size(hd_type_part(m->whole->type)));
  if (keeps_distances(m)) return true;
  hd_library_call *call = HD_COPY_ARRAY(arena, hd_library_call, task->call, 1);
  hd_gemm *gemm = &call->gemm;
  task->call = call;
  const int64_t sizes[HD_CALL_OPERANDS][2] = {[HD_GEMM_C] = {gemm->m, gemm->n},
                                              [HD_GEMM_A] = {gemm->m, gemm->k},
                                              [HD_GEMM_B] = {gemm->k, gemm->n}};
  bool is_transposed = gemm->is_transposed[operand];
  int64_t start = 0, step = 1;
  restrider r = start_restriding(m, &start);
  restride(&r, sizes[operand][is_transposed], &gemm->pitches[operand]);
  restride(&r, sizes[operand][!is_transposed], &step);
  restride(&r, call->batch.extent, &call->batch.strides[operand]);
  for (hd_call_axis *loop = call->loops; loop < call->loops + call->loop_count; loop++)
    restride(&r, loop->extent, &loop->strides[operand]);
  return stays_in_slab(&r);
}

// ---- Kernels

// Code that Heddle cannot follow may count on all the alignment that its pointer has had.
static uint64_t needed_alignment(const hd_task *task, const hd_arg *arg, const move *m) {
  if (task->footprint->slice && arg->alignment < HD_ALIGNMENT) return HD_MAX(arg->alignment, 1);
  const hd_view *first = &task->accesses[arg->access].view;
  uint64_t offset =
      (hd_buffer_offset_bytes(m->whole, &first->box) + (uint64_t)arg->shift_bytes) | HD_ALIGNMENT;
  return offset & -offset;
}

// A kernel works out its own addresses, so all that it reaches through a pointer must move as one.
static bool may_move_pointers(const hd_program *program, const hd_task *task, const hd_arg *args,
                              uint32_t count, uint32_t buffer) {
  for (const hd_arg *arg = args; arg < args + count; arg++) {
    if (!may_move_pointers(program, task, arg->fields, arg->field_count, buffer)) return false;
    if (arg->kind != HD_ARG_ADDRESS) continue;
    hd_view all = task->accesses[arg->access].view;
    if (all.buffer != buffer || hd_box_is_empty(&all.box)) continue;
    for (uint32_t a = 1; a <= arg->further_count; a++)
      all.box = hd_box_hull(&all.box, &task->accesses[arg->access + a].view.box);
    move m;
    if (!find_move(program, &all, &m) || !keeps_distances(&m) ||
        !keeps_alignment(&m, needed_alignment(task, arg, &m)))
      return false;
  }
  return true;
}

bool hd_redirect_to_parts(const hd_program *program, uint32_t buffer, hd_arena *arena,
                          hd_task *task) {
  if (task->launch &&
      !may_move_pointers(program, task, task->launch->args, task->launch->arg_count, buffer))
    return false;
  hd_task made = *task;
  hd_access *accesses = HD_COPY_ARRAY(arena, hd_access, task->accesses, task->access_count);
  made.accesses = accesses;
  for (uint32_t a = 0; a < task->access_count; a++) {
    hd_view *view = &accesses[a].view;
    move m;
    if (view->buffer != buffer || hd_box_is_empty(&view->box)) continue;
    if (!find_move(program, view, &m) ||
        (made.map && !redirect_map(program, &m, a, arena, &made)) ||
        (made.call && !redirect_call(&m, a, arena, &made)))
      return false;
    *view = m.to;
  }
  *task = made;
  return true;
}
