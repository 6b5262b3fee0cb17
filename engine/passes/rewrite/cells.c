// Forwards stores to loads, sinks the stores so that the assembler may move loads up, and drops
// those that nothing reads. O(accesses^2).
#include "engine/passes/rewrite/merging.h"

enum { MOST_CELL_WORDS = 96, ADDRESS_WORDS = 2, SM_REGISTERS = 65536, OTHER_REGISTERS = 40 };

// ---- Temps

typedef struct {
  const hd_use *definition;
  uint32_t segment;
  bool is_ruled_out;
} temp;

static void note_step(const hd_step *step, uint32_t id, uint32_t segment, temp *temps,
                      hd_arena *arena, hd_ids *users) {
  for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
    temp *t = &temps[use->view.buffer];
    if (use->address.allocation == HD_NONE) continue;
    if (!t->definition) *t = (temp){use, segment, use->mode != HD_WRITE};
    bool is_first_step = t->definition >= step->uses && t->definition < use;
    t->is_ruled_out |= t->segment != segment || (is_first_step && use->mode != HD_WRITE) ||
                       !hd_box_contains(&t->definition->view.box, &use->view.box) ||
                       t->definition->address.allocation != use->address.allocation;
    if (!t->is_ruled_out) HD_PUSH(arena, users[use->view.buffer], id);
  }
}

hd_ids *hd_find_temp_users(const hd_plan *plan, hd_arena *arena) {
  uint32_t count = plan->program->buffers.count;
  hd_ids *users = HD_NEW_ARRAY(arena, hd_ids, count);
  temp *temps = HD_NEW_ARRAY(arena, temp, count);
  for (uint32_t g = 0; plan->program->kernels.count && g < plan->segments.count; g++)
    for (uint32_t s = plan->segments.items[g].first; s < plan->segments.items[g].end; s++)
      note_step(&plan->steps.items[s], s, g, temps, arena, users);
  for (uint32_t b = 0; b < count; b++)
    if (temps[b].is_ruled_out || plan->program->buffers.items[b].role != HEDDLE_TEMP)
      users[b].count = 0;
  return users;
}

bool hd_dies_in_unit(const hd_merger *merger, const hd_unit *unit, uint32_t member,
                     uint32_t buffer) {
  const hd_ids *users = &merger->temp_users[buffer];
  hd_member own = unit->members.items[member].vertex->member;
  uint32_t left = users->count;
  for (uint32_t m = unit->members.count; m-- > member;) {
    hd_member user = unit->members.items[m].vertex->member;
    while (left && user.segment == own.segment && users->items[left - 1] == user.step) left--;
  }
  return users->count && (!left || users->items[left - 1] < own.step);
}

// ---- Cells

typedef HD_VEC(const hd_located_access *) access_list;

typedef struct {
  const hd_merger *merger;
  hd_unit *unit;
  access_list stores[HD_MOST_CELLS], site;
  uint32_t cell_count, most_words, loaded_words, peak_words;
  uint64_t open, live;  // A bit for each cell that is not flushed, and for each that is not dead.
  hd_arena *arena;
} assigner;

static uint32_t alias_with(const assigner *a, uint32_t cell) {
  uint32_t alias = 0;
  for (uint32_t s = 0; s < a->stores[cell].count; s++)
    for (uint32_t i = 0; i < a->site.count; i++)
      alias |= hd_alias_in_thread(a->stores[cell].items[s], a->site.items[i]);
  return alias;
}

static uint32_t count_words(const assigner *a, uint64_t cells) {
  uint32_t words = 0;
  for (; cells; cells &= cells - 1)
    words += ADDRESS_WORDS + a->stores[__builtin_ctzll(cells)].items[0]->function->bytes / 4;
  return words;
}

static void add_store(assigner *a, uint32_t member, hd_merged_access *made) {
  for (uint32_t i = 0; i < a->site.count; i++)
    if (!a->site.items[i]->function->lane_count || a->site.items[i]->range == HD_NONE) return;
  if (made->cell == HD_NONE && a->cell_count == HD_MOST_CELLS) return;
  if (made->cell == HD_NONE) made->cell = a->cell_count++;
  uint64_t bit = UINT64_C(1) << made->cell;
  for (uint32_t i = 0; i < a->site.count; i++) {
    HD_PUSH(a->arena, a->stores[made->cell], a->site.items[i]);
    if (!hd_dies_in_unit(a->merger, a->unit, member, a->site.items[i]->buffer)) a->live |= bit;
  }
  a->open |= bit;
  for (uint64_t others; (others = a->open & a->live & ~made->flushed & ~bit) &&
                        count_words(a, others | bit) > a->most_words;)
    made->flushed |= others & -others;
}

static hd_merged_access assign_site(assigner *a, uint32_t member, uint32_t site) {
  const hd_located_accesses *all = &a->unit->members.items[member].accesses;
  hd_merged_access made = {site, HD_NONE, 0};
  a->site.count = 0;
  for (uint32_t i = 0; i < all->count; i++)
    if (all->items[i].function->site == site) HD_PUSH(a->arena, a->site, &all->items[i]);
  if (!a->site.count) return made;
  for (uint64_t left = a->open; left; left &= left - 1) {
    uint32_t cell = (uint32_t)__builtin_ctzll(left), alias = alias_with(a, cell);
    if (alias == HD_SAME_BYTES && made.cell == HD_NONE)
      made.cell = cell;
    else if (alias & (HD_SAME_BYTES | HD_SOME_BYTES))
      made.flushed |= left & -left;
  }
  if (a->site.items[0]->function->mode & HD_WRITE)
    add_store(a, member, &made);
  else if (made.cell == HD_NONE)
    a->loaded_words += HD_MAX(a->site.items[0]->function->bytes / 4, 1);
  a->open &= ~made.flushed;
  a->peak_words = HD_MAX(a->peak_words, count_words(a, a->open & a->live));
  return made;
}

void hd_assign_cells(const hd_merger *merger, hd_merged_body *bodies, hd_arena *arena,
                     hd_unit *unit) {
  uint32_t registers = SM_REGISTERS / hd_launch_thread_count(hd_unit_launch(unit));
  assigner a = {.merger = merger,
                .unit = unit,
                .most_words = HD_MIN(registers - OTHER_REGISTERS, MOST_CELL_WORDS),
                .arena = arena};
  for (uint32_t m = 0; m < unit->members.count; m++) {
    const hd_ids *sites = &unit->members.items[m].legality->sites;
    if (bodies[m].follows_barrier || bodies[m].keeps_branches) a.open = 0;
    // At a barrier of its own, other threads may look at its stores.
    if (bodies[m].keeps_branches || !unit->members.items[m].accesses.items ||
        !unit->members.items[m].legality->is_solitary) {
      a.loaded_words += 2 * sites->count;
      continue;
    }
    hd_merged_access *accesses = HD_NEW_ARRAY(arena, hd_merged_access, sites->count);
    for (uint32_t s = 0; s < sites->count; s++) accesses[s] = assign_site(&a, m, sites->items[s]);
    bodies[m].accesses = accesses;
  }
  unit->kernel.dead_cells = a.open & ~a.live;
  unit->live_words = a.loaded_words + a.peak_words;
}
