// Inside a run of merged kernels, order comes from blocks and threads and not from edges. So each
// two members are held against their dependence distances, which are worked out from their
// footprints and their addresses. O(members^2 + commands * members) for each run.
#include <string.h>

#include "engine/ir/merged.h"
#include "engine/verify/proofs.h"

typedef struct {
  const hd_command *step;
  hd_located_accesses accesses;
  hd_block_box needed;
  hd_block_box done;               // It has no end before its first command.
  const hd_merged_launch *launch;  // Its first.
} member;

typedef struct {
  const hd_plan *plan;
  const hd_executable *exe;
  hd_ids *users;       // By buffer: its steps. NULL until it is needed.
  uint32_t *segments;  // By step.
  hd_distance_cache *cache;
  hd_arena *arena, *scratch;
  hd_error *err;

  const hd_merged_run *run;
  member *members;
  hd_distances *distances;  // [later * count + earlier]: of the earlier one's threads.
} prover;

static hd_status object(const prover *p, const member *m, const char *fault) {
  return HD_OBJECT(p->err, m->step->pos, "once merged, '%s' %s", m->step->name, fault);
}

static const hd_legality *legality_of(const prover *p, const member *m) {
  return &p->exe->legality[m->step->launch->kernel];
}

static const hd_distances *distances_of(const prover *p, uint32_t earlier, uint32_t later) {
  return &p->distances[later * p->run->members.count + earlier];
}

// ---- Dead temps

static void list_users(prover *p) {
  const hd_plan *plan = p->plan;
  p->users = HD_NEW_ARRAY(p->arena, hd_ids, plan->program->buffers.count);
  p->segments = hd_new_ids(p->arena, plan->steps.count);
  for (uint32_t g = 0; g < plan->segments.count; g++)
    for (uint32_t s = plan->segments.items[g].first; s < plan->segments.items[g].end; s++) {
      p->segments[s] = g;
      for (uint32_t u = 0; u < plan->steps.items[s].use_count; u++)
        if (plan->steps.items[s].uses[u].address.allocation != HD_NONE)
          HD_PUSH(p->arena, p->users[plan->steps.items[s].uses[u].view.buffer], s);
    }
}

// Whether the first of the temp's steps writes all that any uses, before any reads it.
static bool is_redefined(const prover *p, uint32_t buffer) {
  const hd_ids *users = &p->users[buffer];
  const hd_use *whole = NULL;
  for (const uint32_t *s = users->items; s < users->items + users->count; s++) {
    const hd_step *step = &p->plan->steps.items[*s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      if (use->view.buffer != buffer || use->address.allocation == HD_NONE) continue;
      if (!whole) whole = use;
      if ((*s == users->items[0] && use->mode != HD_WRITE) ||
          p->segments[*s] != p->segments[users->items[0]] ||
          use->address.allocation != whole->address.allocation ||
          !hd_box_contains(&whole->view.box, &use->view.box))
        return false;
    }
  }
  return true;
}

// Whether only the command itself can read what its member stores in the buffer.
static bool is_dead(prover *p, const hd_command *command, uint32_t storer, uint32_t buffer) {
  if (!p->users) list_users(p);
  const hd_member *m = command->members.items + storer,
                  *end = command->members.items + command->members.count;
  const hd_ids *users = &p->users[buffer];
  for (uint32_t u = users->count; u-- > 0 && users->items[u] > m->step;) {
    const hd_member *user = m;
    while (user < end && (user->segment != m->segment || user->step != users->items[u])) user++;
    if (user == end) return false;
  }
  return p->plan->program->buffers.items[buffer].role == HEDDLE_TEMP && is_redefined(p, buffer);
}

// ---- Cells

typedef struct {
  const hd_located_access *access;
  uint32_t cell, member;
} held_store;

typedef struct {
  HD_VEC(held_store) stores;  // In the cells that are open.
  uint64_t open, used;
} cell_state;

static void flush(cell_state *cells, uint64_t flushed) {
  uint32_t kept = 0;
  for (uint32_t s = 0; s < cells->stores.count; s++)
    if (!(flushed >> cells->stores.items[s].cell & 1))
      cells->stores.items[kept++] = cells->stores.items[s];
  cells->stores.count = kept;
  cells->open &= ~flushed;
}

// It must be of just the bytes of its own cell, and of none that another holds.
static bool fits_cells(const cell_state *cells, uint32_t held_count,
                       const hd_located_access *access, uint32_t cell) {
  for (const held_store *s = cells->stores.items; s < cells->stores.items + held_count; s++)
    if (hd_alias_in_thread(s->access, access) & ~(s->cell == cell ? HD_SAME_BYTES : HD_OTHER_BYTES))
      return false;
  if (cell == HD_NONE) return true;
  if (cell >= HD_MOST_CELLS) return false;
  return cells->open >> cell & 1 || (access->function->mode == HD_WRITE &&
                                     access->function->lane_count && !(cells->used >> cell & 1));
}

static bool run_access(const prover *p, const hd_merged_access *planned, const member *m,
                       uint32_t index, cell_state *cells) {
  flush(cells, planned->flushed);
  uint32_t held_count = cells->stores.count;
  for (const hd_located_access *a = m->accesses.items; a < m->accesses.items + m->accesses.count;
       a++) {
    if (a->function->site != planned->site) continue;
    if (!fits_cells(cells, held_count, a, planned->cell)) return false;
    if (planned->cell != HD_NONE && a->function->mode == HD_WRITE)
      HD_PUSH(p->scratch, cells->stores, (held_store){a, planned->cell, index});
  }
  if (planned->cell == HD_NONE) return true;
  if (cells->stores.count > held_count) cells->used |= cells->open |= UINT64_C(1) << planned->cell;
  return planned->cell < HD_MOST_CELLS && cells->open >> planned->cell & 1;
}

static hd_status prove_cells(prover *p, const hd_command *command) {
  const hd_merged_kernel *kernel = command->merged->kernel;
  const member *members = p->members + command->merged->first_member;
  cell_state cells = {0};
  for (uint32_t m = 0; m < kernel->body_count; m++) {
    const hd_merged_body *body = &kernel->bodies[m];
    const hd_ids *sites = &legality_of(p, &members[m])->sites;
    if (body->follows_barrier || body->keeps_branches) flush(&cells, UINT64_MAX);
    bool is_right = body->accesses ? members[m].accesses.items && !body->keeps_branches &&
                                         legality_of(p, &members[m])->is_solitary
                                   : !cells.open;
    for (uint32_t s = 0; is_right && body->accesses && s < sites->count; s++)
      is_right = body->accesses[s].site == sites->items[s] &&
                 run_access(p, &body->accesses[s], &members[m], m, &cells);
    if (!is_right) return object(p, &members[m], "may miss a store that is held in registers");
  }
  for (const held_store *s = cells.stores.items; s < cells.stores.items + cells.stores.count; s++)
    if (kernel->dead_cells >> s->cell & 1 && !is_dead(p, command, s->member, s->access->buffer))
      return object(p, &members[s->member], "loses a store that may be read");
  return HEDDLE_OK;
}

// ---- One kernel

static bool suits_kernel(const prover *p, const hd_merged_kernel *kernel, const member *members,
                         uint32_t m) {
  const hd_launch *launch = members[m].step->launch;
  const hd_legality *legality = legality_of(p, &members[m]);
  const hd_merged_body *body = &kernel->bodies[m];
  return body->function == launch->kernel && !legality->to_rewriting &&
         !memcmp(launch->block, kernel->block, sizeof kernel->block) &&
         !memcmp(launch->grid, members->step->launch->grid, sizeof launch->grid) &&
         (body->keeps_branches ? kernel->coarsening == 1 : legality->is_straight) &&
         (kernel->packing == 1 || (legality->is_solitary && launch->block[2] == 1)) &&
         (kernel->body_count == 1 || !(legality->to_chaining || legality->to_batching)) &&
         (!m || legality->is_solitary || body->follows_barrier);
}

static hd_status prove_kernel(prover *p, const hd_command *command) {
  const hd_merged_kernel *kernel = command->merged->kernel;
  uint32_t first = command->merged->first_member;
  for (uint32_t m = 0, fenced_end = 0; m < kernel->body_count; m++) {
    if (!suits_kernel(p, kernel, p->members + first, m))
      return object(p, &p->members[first + m], "does not suit its kernel");
    if (kernel->bodies[m].follows_barrier) fenced_end = m;
    for (uint32_t earlier = 0; earlier < m; earlier++)
      if (hd_scope_of(distances_of(p, first + earlier, first + m)) >
          (earlier < fenced_end ? HD_IN_BLOCK : HD_IN_THREAD))
        return object(p, &p->members[first + m],
                      "may depend on a thread that it does not wait for");
  }
  return prove_cells(p, command);
}

// ---- Blocks

static bool holds(const hd_block_box *outer, const hd_block_box *inner) {
  for (uint32_t k = 0; k < 3; k++)
    if (inner->first[k] < outer->first[k] || inner->end[k] > outer->end[k] ||
        inner->first[k] >= inner->end[k])
      return false;
  return true;
}

static hd_block_box grid_of(const member *m) {
  const uint32_t *grid = m->step->launch->grid;
  return (hd_block_box){{0}, {grid[0], grid[1], grid[2]}};
}

// A member's bands must follow each other.
static bool add_blocks(const prover *p, const hd_merged_launch *launch, member *m) {
  hd_block_box grid = grid_of(m), next = m->done;
  uint32_t axis = p->run->axis;
  if (!holds(&grid, &launch->blocks)) return false;
  if (!m->launch) {
    m->launch = launch;
    m->done = launch->blocks;
    return true;
  }
  next.first[axis] = m->done.end[axis];
  next.end[axis] = m->done.end[axis] = launch->blocks.end[axis];
  return m->launch->kernel == launch->kernel && m->launch->first_member == launch->first_member &&
         !legality_of(p, m)->to_batching && !memcmp(&next, &launch->blocks, sizeof next);
}

// The blocks of earlier members that those of this one depend on must have run.
static bool is_ready(const prover *p, const hd_merged_launch *launch, uint32_t m) {
  uint32_t axis = p->run->axis;
  for (uint32_t e = 0; e < launch->first_member; e++) {
    const member *earlier = &p->members[e];
    const hd_distances *distances = distances_of(p, e, m);
    int64_t done = earlier->launch ? earlier->done.end[axis] : earlier->needed.first[axis];
    if (distances->exists && done < earlier->needed.end[axis] &&
        launch->blocks.end[axis] + distances->blocks[axis].hi > done)
      return false;
  }
  return true;
}

// ---- Runs

static bool is_in_place(const prover *p, uint32_t first, uint32_t position) {
  const hd_command *command = &p->exe->commands.items[first + position];
  const hd_merged_launch *launch = command->merged;
  if (command->kind != HD_COMMAND_MERGED || launch->run != p->run || launch->position != position ||
      command->members.items != p->run->members.items + launch->first_member ||
      command->members.count != launch->kernel->body_count ||
      launch->first_member + command->members.count > p->run->members.count)
    return false;
  return p->run->command_count == 1 ||
         (!command->waits.count && command->record == HD_NONE &&
          (!position ||
           (command->preds.count == 1 && command->preds.items[0] == first + position - 1)));
}

static hd_status open_run(prover *p) {
  const hd_member *given = p->run->members.items;
  uint32_t count = p->run->members.count;
  p->members = HD_NEW_ARRAY(p->scratch, member, count);
  p->distances = HD_NEW_ARRAY(p->scratch, hd_distances, (size_t)count * count);
  for (uint32_t m = 0; m < count; m++) {
    member *own = &p->members[m];
    own->step = &p->exe->steps.items[given[m].step];
    if (!own->step->launch || (given[m].is_reshaped && !own->step->reshaped))
      return object(p, own, "is out of place");
    own->step = hd_member_step(p->exe, given[m]);
    own->accesses = hd_locate_accesses(p->exe, own->step, p->scratch);
    const hd_legality *legality = legality_of(p, own);
    own->needed = own->accesses.items && legality->is_silent && !legality->to_batching
                      ? hd_writing_blocks(&own->accesses)
                      : grid_of(own);
    if (count > 1 && !own->accesses.items) return object(p, own, "touches what is not known");
    if (m && (given[m].segment == given[m - 1].segment ? given[m].step <= given[m - 1].step
                                                       : given[m].segment < given[m - 1].segment))
      return object(p, own, "is out of place");
    for (uint32_t e = 0; e < m; e++)
      p->distances[m * count + e] =
          hd_find_distances(&p->members[e].accesses, &own->accesses, p->cache);
  }
  return HEDDLE_OK;
}

static hd_status prove_run(prover *p, uint32_t first) {
  HD_TRY(open_run(p));
  for (uint32_t position = 0; position < p->run->command_count; position++) {
    if (first + position == p->exe->commands.count || !is_in_place(p, first, position))
      return HD_OBJECT(p->err, HD_NOWHERE, "command %u is badly linked", first + position);
    const hd_command *command = &p->exe->commands.items[first + position];
    const hd_merged_launch *launch = command->merged;
    if (!p->members[launch->first_member].launch) HD_TRY(prove_kernel(p, command));
    for (uint32_t m = launch->first_member; m < launch->first_member + command->members.count;
         m++) {
      if (!add_blocks(p, launch, &p->members[m]))
        return object(p, &p->members[m], "runs the wrong blocks");
      if (!is_ready(p, launch, m))
        return object(p, &p->members[m], "may run ahead of blocks that it depends on");
    }
  }
  for (const member *m = p->members; m < p->members + p->run->members.count; m++)
    if (!m->launch || !holds(&m->done, &m->needed)) return object(p, m, "leaves out blocks");
  return HEDDLE_OK;
}

hd_status hd_prove_merges(const hd_plan *plan, const hd_executable *exe, hd_arena *arena,
                          hd_error *err) {
  prover p = {.plan = plan,
              .exe = exe,
              .cache = HD_NEW(arena, hd_distance_cache),
              .arena = arena,
              .scratch = hd_arena_child(arena),
              .err = err};
  for (uint32_t id = 0; id < exe->commands.count;
       id += hd_command_run_length(&exe->commands.items[id])) {
    if (exe->commands.items[id].kind != HD_COMMAND_MERGED) continue;
    p.run = exe->commands.items[id].merged->run;
    if (!p.run->command_count) return HD_OBJECT(err, HD_NOWHERE, "command %u is badly linked", id);
    HD_TRY(prove_run(&p, id));
    hd_arena_clear(p.scratch);
  }
  return HEDDLE_OK;
}
