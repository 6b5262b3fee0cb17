// Forks a path where its threads disagree.
#include "engine/footprint/machine.h"

hd_path *hd_copy_path(hd_symbolic_machine *m, const hd_path *path) {
  hd_path *copy = HD_COPY_ARRAY(m->arena, hd_path, path, 1);
  copy->next = NULL;
  copy->registers =
      HD_COPY_ARRAY(m->arena, const hd_symbolic *, path->registers, m->slice->slot_count);
  m->fuel -= 1 + m->slice->slot_count / 32;
  return copy;
}

hd_fork *hd_open_fork(hd_symbolic_machine *m, hd_path *path, uint32_t path_count) {
  hd_fork fork = {.parent = path->fork,
                  .depth = path->fork ? path->fork->depth + 1 : 0,
                  .path_count = path_count,
                  .symbol_count = m->symbols.all.count,
                  .condition = path->condition,
                  .loads = path->loads,
                  .stores = path->stores};
  hd_fork *made = HD_COPY_ARRAY(m->arena, hd_fork, &fork, 1);
  path->fork = made;
  return made;
}

static bool fork_on(hd_symbolic_machine *m, const hd_affine *form, hd_wide least, hd_range range) {
  hd_path *path = m->path;
  hd_condition above = path->condition, below = path->condition;
  bool may_hold = hd_constrain(&m->symbols, &above, form, (hd_range){least, range.hi});
  if (hd_constrain(&m->symbols, &below, form, (hd_range){range.lo, least - 1}) && may_hold) {
    hd_open_fork(m, path, 2);
    hd_path *other = hd_copy_path(m, path);
    other->condition = below;
    other->weight *= hd_kind_of(&m->symbols, form) == HD_DATA
                         ? 0.5
                         : (double)(least - range.lo) / (double)(range.hi - range.lo + 1);
    other->next = m->forked;
    m->forked = other;
    m->path_count++;
    path->weight -= other->weight;
  }
  path->condition = may_hold ? above : below;
  return may_hold;
}

bool hd_decide(hd_symbolic_machine *m, const hd_affine *form, hd_wide least) {
  hd_range range = hd_range_here(m, form);
  bool holds = range.lo >= least || (range.hi >= least && fork_on(m, form, least, range));
  hd_affine excess = hd_affine_constant(holds ? -least : least - 1);
  if (m->decided && form->count && hd_affine_add(&excess, form, holds ? 1 : -1))
    HD_PUSH(m->arena, *m->decided, excess);
  return holds;
}

bool hd_may_fork_on(const hd_symbolic_machine *m, const hd_affine *form) {
  return m->is_thorough && m->path_count < HD_MOST_FORKS_BY_CHOICE &&
         hd_kind_of(&m->symbols, form) == HD_INDEX;
}
