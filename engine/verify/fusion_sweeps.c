// Holds a kernel of several sweeps against the two tasks of its loop. Each task reads the other's
// buffer and not its own, so a run of sweeps needs only the old values of the first one's source,
// and the edges around both targets. O(terms).
#include <stdlib.h>

#include "engine/verify/fusion.h"
#include "engine/verify/subscripts.h"

static const hd_view *target_of(const hd_task *task) { return &task->accesses[0].view; }

// The loop's tasks have been proved, so their affines fit their views.
static hd_subscripts subscripts_of(const hd_program *program, const hd_task *task,
                                   uint32_t access) {
  heddle_shape domain = hd_task_domain(task);
  if (!hd_is_fused_map(task)) return hd_broadcast_subscripts(task, access, domain.rank);
  hd_subscripts found;
  hd_affine_subscripts(program, task, access, &domain, &found);
  return found;
}

// ---- The loop

static bool goes_along_target(const hd_program *program, const hd_task *task, uint32_t access) {
  hd_subscripts subscripts = subscripts_of(program, task, access);
  return subscripts.rank == 2 && subscripts.along[0] == 0 && subscripts.along[1] == 1;
}

static bool is_stencil(const hd_program *program, const hd_task *task, const hd_task *other) {
  if (task->map && (task->map->reduction || task->map->stored_count || task->map->sweeps))
    return false;
  for (uint32_t a = 1; a < task->access_count; a++) {
    uint32_t buffer = task->accesses[a].view.buffer;
    if (buffer == target_of(task)->buffer ||
        (buffer == target_of(other)->buffer && !goes_along_target(program, task, a)))
      return false;
  }
  return goes_along_target(program, task, 0);
}

bool hd_are_stencils(const hd_program *program, const hd_task *body) {
  for (uint32_t turn = 0; turn < 2; turn++)
    if (body[turn].kind != HD_TASK_MAP && body[turn].kind != HD_TASK_COPY) return false;
  const hd_buffer *first = &program->buffers.items[target_of(body)->buffer];
  const hd_buffer *second = &program->buffers.items[target_of(body + 1)->buffer];
  return first != second && first->type == second->type &&
         hd_shape_equal(&first->shape, &second->shape) &&
         hd_box_equal(&target_of(body)->box, &target_of(body + 1)->box) &&
         is_stencil(program, body, body + 1) && is_stencil(program, body + 1, body);
}

// ---- A kernel

typedef struct {
  const hd_program *program;
  const hd_task *kernel, *tasks[2];  // The loop's, by the kernel's target.
  const hd_sweeps *sweeps;
  heddle_shape domain;
  bool *is_loaded;  // By access of the kernel.
  const hd_affine_access *next_index;
} prover;

// Whether the access is all of a target, moved by some rows and columns.
static bool is_target(const prover *p, uint32_t access, uint32_t target, int64_t down,
                      int64_t across) {
  const hd_view *own = &p->kernel->accesses[access].view, *wanted = target_of(p->tasks[target]);
  int64_t pitch = p->program->buffers.items[wanted->buffer].shape.extents[1];
  hd_affine_access affine = {down * pitch + across, {pitch, 1}};
  return own->buffer == wanted->buffer && hd_box_equal(&own->box, &wanted->box) &&
         !own->dropped_axes &&
         hd_affines_agree(&p->kernel->map->affines[access], &affine, &p->domain);
}

// Access `own` of the kernel, against the one that the formula for `target` has in its task.
static bool loads_same(const prover *p, uint32_t own, uint32_t target, uint32_t access) {
  const hd_view *view = &p->tasks[target]->accesses[access].view;
  const hd_view *source = target_of(p->tasks[!target]);
  if (own < p->sweeps->first_operand) return false;
  p->is_loaded[own] = true;
  if (view->buffer == source->buffer) {
    int64_t down = view->box.lo[0] - source->box.lo[0],
            across = view->box.lo[1] - source->box.lo[1];
    return is_target(p, own, !target, down, across) &&
           p->kernel->accesses[own].mode == (target ? HD_WRITE : HD_READ) &&
           llabs(down) <= p->sweeps->reach[target][0] &&
           llabs(across) <= p->sweeps->reach[target][1] &&
           hd_box_contains(&p->sweeps->halos[!target], &view->box);
  }
  hd_subscripts found, wanted = subscripts_of(p->program, p->tasks[target], access);
  return p->kernel->accesses[own].view.buffer == view->buffer &&
         p->kernel->accesses[own].mode == HD_READ &&
         hd_affine_subscripts(p->program, p->kernel, own, &p->domain, &found) &&
         hd_subscripts_agree(&found, &wanted, HD_ALL_AXES);
}

// Whether the kernel's terms from `first` to `end` are the formula for `target`, one for one.
static bool has_formula(prover *p, uint32_t target, uint32_t first, uint32_t end) {
  hd_term room;
  const hd_task *task = p->tasks[target];
  hd_formula formula = hd_task_formula(p->program, task, &room);
  if (first + formula.count != end || end > p->kernel->map->formula.count) return false;
  for (uint32_t i = 0, index_affine = task->access_count; i < formula.count; i++) {
    const hd_term *wanted = &formula.terms[i], *own = &p->kernel->map->formula.terms[first + i];
    if (!hd_terms_are_alike(own, wanted)) return false;
    for (uint32_t arg = 0; arg < hd_term_arity(wanted); arg++)
      if (own->args[arg] != first + wanted->args[arg]) return false;
    if (wanted->kind == HD_TERM_LOAD && !loads_same(p, own->id, target, wanted->id)) return false;
    if (wanted->kind != HD_TERM_INDEX) continue;
    hd_affine_access index = hd_is_fused_map(task) ? task->map->affines[index_affine++]
                                                   : hd_written_index(task, wanted->id);
    if (!hd_affines_agree(p->next_index++, &index, &p->domain)) return false;
  }
  return true;
}

// It loads all the halo of target 1, and that of target 0 without the target itself.
static bool declares_halo(const prover *p, uint32_t target, hd_arena *arena) {
  const hd_view *view = target_of(p->tasks[target]);
  const hd_box *halo = &p->sweeps->halos[target];
  if (halo->rank != 2 || !hd_box_contains(halo, &view->box)) return false;
  hd_region missing = {0};
  HD_PUSH(arena, missing, *halo);
  if (!target) hd_region_subtract(&missing, &view->box, arena);
  const hd_access *accesses = p->kernel->accesses;
  for (const hd_access *a = accesses + 2; a < accesses + p->sweeps->first_operand; a++)
    if (a->view.buffer == view->buffer) hd_region_subtract(&missing, &a->view.box, arena);
  return !missing.count;
}

static bool declares_accesses(const prover *p, hd_arena *arena) {
  for (uint32_t a = 0; a < p->kernel->access_count; a++) {
    hd_mode mode = p->kernel->accesses[a].mode;
    bool is_right = a < 2                          ? mode == HD_WRITE && is_target(p, a, a, 0, 0)
                    : a < p->sweeps->first_operand ? mode == HD_READ
                                                   : p->is_loaded[a];
    if (!is_right) return false;
  }
  return declares_halo(p, 0, arena) && declares_halo(p, 1, arena);
}

// Each sweep spoils the rim of a tile by its reach.
static bool leaves_a_middle(const hd_sweeps *sweeps) {
  uint64_t others = sweeps->count / 2, own = sweeps->count - others;
  for (uint32_t axis = 0; axis < 2; axis++)
    if (own * sweeps->reach[0][axis] + others * sweeps->reach[1][axis] >=
        (sweeps->tile[axis] + UINT64_C(1)) / 2)
      return false;
  return true;
}

hd_status hd_prove_sweeps(const hd_program *program, const hd_task *body, uint32_t turn,
                          const hd_task *kernel, hd_arena *arena, hd_error *err) {
  const hd_map *map = kernel->map;
  const hd_sweeps *sweeps = map->sweeps;
  if (kernel->kind != HD_TASK_MAP || map->reduction || map->stored_count ||
      sweeps->count % 2 == 0 || sweeps->first_operand < 2 ||
      sweeps->first_operand > kernel->access_count)
    return HD_OBJECT_TO(err, kernel, "is not a kernel of an odd number of sweeps");
  prover p = {.program = program,
              .kernel = kernel,
              .tasks = {&body[turn], &body[!turn]},
              .sweeps = sweeps,
              .domain = hd_task_domain(body),
              .is_loaded = HD_NEW_ARRAY(arena, bool, kernel->access_count),
              .next_index = map->affines + kernel->access_count};
  if (!has_formula(&p, 1, 0, sweeps->other_terms) ||
      !has_formula(&p, 0, sweeps->other_terms, map->formula.count))
    return HD_OBJECT_TO(err, kernel, "has other sweeps than its loop");
  if (!declares_accesses(&p, arena))
    return HD_OBJECT_TO(err, kernel, "touches other elements than it declares");
  return leaves_a_middle(sweeps) ? HEDDLE_OK
                                 : HD_OBJECT_TO(err, kernel, "has tiles that are all margin");
}
