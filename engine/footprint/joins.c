// Joins paths where they meet. Threads are taken to end, so all the paths of a fork together stand
// for just the threads of the path that forked, whatever decided between them.
#include "engine/footprint/machine.h"

enum { MOST_PATHS = 96, MOST_SHARED_STORES = 16 };

typedef HD_VEC(hd_path *) path_list;

// ---- Values

static bool form_has_later_index(const hd_symbolic_machine *m, const hd_affine *form,
                                 uint32_t symbol_count) {
  for (uint32_t k = form->count; k-- > 0 && form->symbols[k] >= symbol_count;) {
    const hd_symbol *symbol = &m->symbols.all.items[form->symbols[k]];
    if (symbol->kind == HD_INDEX || (symbol->quotient && symbol->kind != HD_DATA)) return true;
  }
  return false;
}

// Whether it has an index, or a quotient of one, whose meaning would be lost with the constraints
// since a fork.
static bool has_later_index(const hd_symbolic_machine *m, const hd_symbolic *value,
                            uint32_t symbol_count) {
  return value->test ? value->test->symbol_count > symbol_count
                     : form_has_later_index(m, &value->form, symbol_count);
}

static hd_affine common_terms(const hd_symbolic *const *values, uint32_t count,
                              uint32_t symbol_count) {
  const hd_affine *first = NULL;
  hd_affine common = {0};
  for (uint32_t v = 0; !first; v++) first = values[v] ? &values[v]->form : NULL;
  for (uint32_t k = 0; k < first->count && first->symbols[k] < symbol_count; k++) {
    bool is_common = true;
    for (uint32_t v = 0; v < count; v++)
      is_common &=
          !values[v] || hd_affine_factor(&values[v]->form, first->symbols[k]) == first->factors[k];
    common.symbols[common.count] = first->symbols[k];
    common.factors[common.count] = first->factors[k];
    common.count += is_common;
  }
  return common;
}

const hd_symbolic *hd_join_values(hd_symbolic_machine *m, const hd_symbolic *const *values,
                                  hd_path *const *paths, uint32_t count, uint32_t symbol_count) {
  uint64_t pointers = 0;
  for (uint32_t v = 0; v < count; v++) {
    if (values[v] && values[v]->test) return hd_make_value(m, hd_any_number(m, 1), 0);
    if (values[v]) pointers |= values[v]->pointers;
  }
  hd_affine common = common_terms(values, count, symbol_count);
  hd_range range = {HD_ENDLESS, -HD_ENDLESS};
  hd_symbol_kind kind = HD_BOUNDED;
  for (uint32_t v = 0; v < count; v++) {
    if (!values[v]) continue;
    if (pointers && !values[v]->pointers) {
      pointers |= HD_OTHER_POINTER;
      continue;
    }
    hd_affine rest = values[v]->form;
    hd_affine_drop(&rest, &common);
    range = hd_range_hull(range, hd_range_of(&m->symbols, &paths[v]->condition, &rest));
    if (hd_kind_of(&m->symbols, &rest) == HD_DATA) kind = HD_DATA;
  }
  if (!hd_range_is_within(range, (hd_range){INT64_MIN, INT64_MAX}))
    return hd_make_value(m, hd_any_number(m, 64), pointers);
  hd_affine joined = hd_new_symbol(&m->symbols, range, kind);
  return hd_make_value(m, hd_affine_add(&joined, &common, 1) ? joined : hd_any_number(m, 64),
                       pointers);
}

// ---- Joins

// Whether all the paths have one value for the slot, which means the same after the join.
static bool agree_on(const hd_symbolic_machine *m, const path_list *paths, const hd_fork *fork,
                     uint32_t slot, const hd_symbolic **out) {
  *out = NULL;
  for (uint32_t p = 0; p < paths->count; p++) {
    const hd_symbolic *own = paths->items[p]->registers[slot];
    if (*out && own && !hd_same_value(*out, own)) return false;
    if (own) *out = own;
  }
  return !*out || !has_later_index(m, *out, fork->symbol_count);
}

// Paths that data has chosen between are exact only once they are one again.
static bool are_better_apart(const hd_symbolic_machine *m, const path_list *paths,
                             const hd_fork *fork) {
  const hd_ids *live = &m->slice->blocks.items[paths->items[0]->block].live;
  const hd_symbolic *value;
  if (!m->is_thorough || m->path_count >= HD_MOST_FORKS_BY_CHOICE) return false;
  hd_symbol_kind before = hd_condition_kind(&m->symbols, &fork->condition);
  for (uint32_t p = 0; p < paths->count; p++)
    if (hd_condition_kind(&m->symbols, &paths->items[p]->condition) > before) return false;
  for (uint32_t k = 0; k < live->count; k++)
    if (!agree_on(m, paths, fork, live->items[k], &value)) return true;
  return false;
}

// `y[i]` is written if each side of an `if` writes it.
static void share_stores(hd_symbolic_machine *m, const path_list *paths, const hd_fork *fork) {
  uint32_t left = MOST_SHARED_STORES;
  for (const hd_made_access *store = paths->items[0]->stores; store != fork->stores && left--;
       store = store->earlier) {
    bool is_shared = !has_later_index(m, &store->address, fork->symbol_count);
    for (uint32_t p = 1; is_shared && p < paths->count; p++)
      is_shared = hd_has_accessed(paths->items[p]->stores, fork->stores, store);
    if (is_shared) hd_note_store(m, store);
  }
}

// `is_whole` says that they are all the paths of the fork.
static hd_path *join(hd_symbolic_machine *m, const path_list *paths, const hd_fork *fork,
                     bool is_whole) {
  hd_path *joined = m->path = hd_copy_path(m, paths->items[0]);
  const hd_ids *live = &m->slice->blocks.items[joined->block].live;
  const hd_symbolic **values = HD_NEW_ARRAY(m->arena, const hd_symbolic *, paths->count);
  joined->condition = fork->condition;
  joined->condition.is_exact &= is_whole;
  joined->loads = fork->loads;
  joined->stores = fork->stores;
  joined->fork = is_whole ? fork->parent : fork;
  if (!is_whole) hd_open_fork(m, joined, HD_NONE);
  for (const uint32_t *slot = live->items; slot < live->items + live->count; slot++) {
    if (agree_on(m, paths, fork, *slot, &joined->registers[*slot])) continue;
    for (uint32_t p = 0; p < paths->count; p++) values[p] = paths->items[p]->registers[*slot];
    joined->registers[*slot] =
        hd_join_values(m, values, paths->items, paths->count, fork->symbol_count);
  }
  for (uint32_t p = 1; p < paths->count; p++) {
    joined->weight += paths->items[p]->weight;
    joined->cycles = HD_MAX(joined->cycles, paths->items[p]->cycles);
  }
  if (is_whole) share_stores(m, paths, fork);
  m->path_count -= paths->count - 1;
  m->fuel -= paths->count * (int64_t)live->count / 4;
  return joined;
}

static hd_path *join_all(hd_symbolic_machine *m, const path_list *paths) {
  const hd_fork *common = paths->items[0]->fork;
  for (uint32_t p = 1; p < paths->count; p++)
    for (const hd_fork *own = paths->items[p]->fork; own != common;)
      if (own->depth > common->depth)
        own = own->parent;
      else
        common = common->parent;
  return join(m, paths, common, false);
}

static int compare_depths(const void *left, const void *right) {
  const hd_fork *a = (*(hd_path *const *)left)->fork, *b = (*(hd_path *const *)right)->fork;
  return HD_ORDER(b->depth, a->depth);
}

// The deepest fork goes first, as its join may complete its parent.
static bool join_one_fork(hd_symbolic_machine *m, path_list *all, uint32_t first, path_list *kin) {
  const hd_fork *fork = all->items[first]->fork;
  kin->count = 0;
  for (uint32_t p = first; p < all->count && all->items[p]->fork->depth == fork->depth; p++)
    if (all->items[p]->fork == fork) HD_PUSH(m->arena, *kin, all->items[p]);
  if (kin->count != fork->path_count || are_better_apart(m, kin, fork)) return false;
  hd_path *joined = join(m, kin, fork, true);
  uint32_t kept = first;
  for (uint32_t p = first; p < all->count; p++)
    if (all->items[p]->fork != fork) all->items[kept++] = all->items[p];
  all->count = kept + 1;
  for (; kept > first && all->items[kept - 1]->fork->depth < joined->fork->depth; kept--)
    all->items[kept] = all->items[kept - 1];
  all->items[kept] = joined;
  return true;
}

hd_path *hd_join_paths(hd_symbolic_machine *m, hd_path *paths) {
  m->path_count = paths != NULL;
  if (!paths || (!paths->next && paths->fork->path_count > 1)) return paths;
  path_list all = {0}, kin = {0};
  for (; paths; paths = paths->next) HD_PUSH(m->arena, all, paths);
  m->path_count = all.count;
  hd_sort(all.items, all.count, sizeof(hd_path *), compare_depths);
  for (uint32_t p = 0; p < all.count && !hd_has_given_up(m);) p += !join_one_fork(m, &all, p, &kin);
  if (all.count > MOST_PATHS) return join_all(m, &all);
  for (uint32_t p = 0; p < all.count; p++)
    all.items[p]->next = p + 1 < all.count ? all.items[p + 1] : NULL;
  return all.items[0];
}
