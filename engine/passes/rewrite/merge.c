// Cuts a step graph into units, each as long as the dependences allow, and contracts those that
// gain, and those that go in bands. O(vertices * MOST_MEMBERS).
#include <string.h>

#include "engine/passes/common/rates.h"
#include "engine/passes/rewrite/merging.h"

enum { MOST_MEMBERS = 32, MOST_STATEMENTS = 2048, MOST_ARGUMENT_BYTES = 3584, MOST_BANDS = 16384 };

typedef struct {
  hd_merger *merger;
  const hd_step_graph *graph;
  HD_VEC(hd_unit) units;
  HD_VEC(hd_vertex) vertices;
  uint32_t *ids;  // By the graph's vertex: the one that it is in now.
  uint32_t done;  // Of the graph's vertices.
  bool has_changed;
  hd_arena *arena;
} contractor;

hd_merger *hd_merger_create(const hd_plan *plan, const hd_executable *lowered, hd_rewrites rewrites,
                            hd_arena *arena) {
  hd_merger made = {.lowered = lowered,
                    .rewrites = rewrites,
                    .temp_users = hd_find_temp_users(plan, arena),
                    .distances = HD_NEW(arena, hd_distance_cache),
                    .arena = arena};
  return HD_COPY_ARRAY(arena, hd_merger, &made, 1);
}

// ---- Units

static hd_unit_member make_member(const hd_merger *merger, const hd_vertex *vertex,
                                  const hd_command *step, hd_arena *arena) {
  return (hd_unit_member){vertex,
                          step,
                          &merger->lowered->legality[step->launch->kernel],
                          hd_locate_accesses(merger->lowered, step, arena),
                          step->footprint,
                          false};
}

static bool may_merge(const hd_unit_member *member) {
  return member->accesses.items && member->legality->is_silent && !member->legality->to_chaining;
}

static bool has_room(const hd_unit *unit, const hd_unit_member *added) {
  uint64_t statements = 0, argument_bytes = 0, shared_bytes = 0, dynamic_bytes = 0;
  uint64_t local_bytes = 0, most_local_bytes = HD_PLAIN_LOCAL_BYTES;
  for (uint32_t m = 0; m <= unit->members.count; m++) {
    const hd_unit_member *own = m < unit->members.count ? &unit->members.items[m] : added;
    statements += own->legality->statement_count;
    argument_bytes += own->step->arguments.size;
    shared_bytes += own->legality->shared_bytes;
    dynamic_bytes = HD_MAX(dynamic_bytes, own->step->launch->shared_bytes);
    local_bytes += own->legality->local_bytes;
    most_local_bytes = HD_MAX(most_local_bytes, own->legality->local_bytes);
  }
  return unit->members.count < MOST_MEMBERS && statements <= MOST_STATEMENTS &&
         argument_bytes <= MOST_ARGUMENT_BYTES && local_bytes <= most_local_bytes &&
         shared_bytes + dynamic_bytes <= HD_PLAIN_SHARED_BYTES;
}

// Members may have variables in shared memory in common.
static bool extend(const contractor *c, hd_unit *unit, hd_unit_member member) {
  const hd_vertex *last = HD_LAST(unit->members).vertex, *v = member.vertex;
  const hd_launch *a = hd_unit_launch(unit), *b = member.step->launch;
  if (!hd_is_planned_before(last, v) || !may_merge(unit->members.items) || !may_merge(&member) ||
      last->step->record != HD_NONE || v->step->waits.count ||
      v->waits_before != last->waits_before || memcmp(a->grid, b->grid, sizeof a->grid) != 0 ||
      memcmp(a->block, b->block, sizeof a->block) != 0 || !has_room(unit, &member))
    return false;
  bool is_apart = false;  // A barrier lies between them already.
  member.follows_barrier = !member.legality->is_solitary;
  for (uint32_t m = unit->members.count; m-- > 0;) {
    hd_distances distances =
        hd_find_distances(&unit->members.items[m].accesses, &member.accesses, c->merger->distances);
    hd_dependence_scope scope = hd_scope_of(&distances);
    if (scope == HD_IN_GRID) return false;
    member.follows_barrier |= scope == HD_IN_BLOCK && !is_apart;
    is_apart |= unit->members.items[m].follows_barrier;
  }
  HD_PUSH(c->arena, unit->members, member);
  return true;
}

static hd_unit open_unit(const contractor *c, hd_unit_member member) {
  uint32_t id = (uint32_t)(member.vertex - c->graph->vertices);
  hd_unit unit = {.first = id, .end = id + 1};
  member.follows_barrier = false;
  HD_PUSH(c->arena, unit.members, member);
  return unit;
}

// For one member and no coarsening, which needs no cells.
static void set_branches(hd_unit *unit, bool are_kept, hd_arena *arena) {
  hd_merged_body *body = HD_COPY_ARRAY(arena, hd_merged_body, unit->kernel.bodies, 1);
  body->keeps_branches = are_kept;
  body->accesses = NULL;
  unit->kernel.bodies = body;
  unit->kernel.dead_cells = 0;
}

static void close_unit(contractor *c, hd_unit unit) {
  if (!unit.members.count) return;
  hd_draft_kernel(c->merger, c->arena, &unit);
  hd_shape_unit(c->merger, c->graph, c->arena, &unit);
  if (unit.members.count == 1 && unit.kernel.coarsening == 1) set_branches(&unit, true, c->arena);
  unit.gains = unit.gains && hd_keep_kernel(c->merger, &unit.kernel, c->arena);
  if (unit.gains || unit.members.count == 1) {
    HD_PUSH(c->arena, c->units, unit);
    return;
  }
  for (uint32_t m = 0; m < unit.members.count; m++)
    close_unit(c, open_unit(c, unit.members.items[m]));
}

static void find_units(contractor *c) {
  hd_unit unit = {0};
  for (uint32_t id = 0; id < c->graph->dag.vertex_count; id++) {
    const hd_vertex *v = &c->graph->vertices[id];
    if (hd_is_idle(v)) continue;
    hd_unit_member member = {0};
    if (v->may_rewrite)
      member = make_member(c->merger, v, v->step->reshaped ? v->step->reshaped : v->step, c->arena);
    if (member.footprint && (member.legality->to_rewriting || member.legality->to_batching))
      member.footprint = NULL;
    if (member.footprint && unit.members.count && c->merger->rewrites & HD_REWRITE_MERGE &&
        extend(c, &unit, member)) {
      unit.end = id + 1;
      continue;
    }
    close_unit(c, unit);
    unit = member.footprint ? open_unit(c, member) : (hd_unit){0};
  }
  close_unit(c, unit);
}

// ---- Runs

// NULL if a kernel cannot be afforded.
static const hd_merged_launch *make_run(hd_merger *merger, const hd_unit *units,
                                        const hd_banding *banding, hd_arena *scratch) {
  hd_merged_run *run = HD_NEW(merger->arena, hd_merged_run);
  hd_merged_launch *by_unit = HD_NEW_ARRAY(scratch, hd_merged_launch, banding->unit_count),
                   *launches = HD_NEW_ARRAY(merger->arena, hd_merged_launch, banding->bands.count);
  *run = (hd_merged_run){.command_count = banding->bands.count, .axis = banding->axis};
  for (uint32_t u = 0; u < banding->unit_count; u++) {
    by_unit[u] = (hd_merged_launch){.kernel = hd_keep_kernel(merger, &units[u].kernel, scratch),
                                    .run = run,
                                    .first_member = run->members.count};
    if (!by_unit[u].kernel) return NULL;
    for (uint32_t m = 0; m < units[u].members.count; m++) {
      HD_PUSH(merger->arena, run->members, units[u].members.items[m].vertex->member);
      HD_LAST(run->members).continues_lane = m > 0;
      HD_LAST(run->members).is_reshaped = hd_is_reshaped(&units[u].members.items[m]);
    }
  }
  for (uint32_t b = 0; b < banding->bands.count; b++) {
    launches[b] = by_unit[banding->bands.items[b].unit];
    launches[b].blocks = banding->bands.items[b].blocks;
    launches[b].position = b;
  }
  return launches;
}

static const hd_merged_launch *run_whole(hd_merger *merger, const hd_unit *unit,
                                         hd_arena *scratch) {
  hd_band whole = {0, unit->blocks};
  return make_run(merger, unit, &(hd_banding){.unit_count = 1, .bands = {&whole, 1, 1}}, scratch);
}

const hd_merged_launch *hd_merge_alone(hd_merger *merger, const hd_vertex *vertex,
                                       bool is_predicated, hd_arena *scratch) {
  hd_unit unit = {0};
  HD_PUSH(scratch, unit.members, make_member(merger, vertex, vertex->step, scratch));
  unit.members.items[0].footprint = NULL;
  hd_draft_kernel(merger, scratch, &unit);
  if (is_predicated) set_branches(&unit, false, scratch);
  unit.blocks = hd_choose_blocks(&unit, merger->rewrites);
  return run_whole(merger, &unit, scratch);
}

// ---- Contraction

static void copy_vertices(contractor *c, uint32_t end) {
  for (; c->done < end; c->done++) {
    c->ids[c->done] = c->vertices.count;
    HD_PUSH(c->arena, c->vertices, c->graph->vertices[c->done]);
  }
}

static hd_vertex *contract(contractor *c, uint32_t first, uint32_t end,
                           const hd_merged_launch *run) {
  copy_vertices(c, first + 1);
  hd_vertex *made = &HD_LAST(c->vertices);
  for (; c->done < end; c->done++) {
    c->ids[c->done] = c->vertices.count - 1;
    made->waits_before |= c->graph->vertices[c->done].waits_before;
  }
  made->merged = run;
  made->launch = NULL;
  made->reason = NULL;
  made->is_heavy &= end == first + 1;
  c->has_changed = true;
  return made;
}

// Returns how many of the units it has dealt with.
static uint32_t contract_units(contractor *c, const hd_unit *units, uint32_t count) {
  hd_merger *merger = c->merger;
  hd_banding banding = {.unit_count = 1};
  if (merger->rewrites & HD_REWRITE_BANDS && merger->band_count < MOST_BANDS)
    banding = hd_find_bands(merger, units, count, c->graph, c->arena);
  const hd_merged_launch *run =
      banding.bands.count ? make_run(merger, units, &banding, c->arena) : NULL;
  if (run) {
    hd_vertex *made = contract(c, units->first, units[banding.unit_count - 1].end, run);
    made->duration_ns = banding.duration_ns;
    made->thread_cycles = 0;
    made->work_ns = HD_MAX(banding.duration_ns - HD_LATENCY_NS * banding.bands.count, 0);
    merger->band_count += banding.bands.count;
  }
  for (const hd_unit *unit = units; !run && unit < units + banding.unit_count; unit++) {
    if (!unit->gains) continue;
    hd_vertex *made = contract(c, unit->first, unit->end, run_whole(merger, unit, c->arena));
    made->duration_ns = unit->duration_ns;
    made->work_ns = unit->work_ns;
    made->thread_cycles = unit->thread_cycles;
  }
  return banding.unit_count;
}

bool hd_merge_steps(hd_merger *merger, const hd_step_graph *given, hd_arena *arena,
                    hd_step_graph *out) {
  if (!merger->lowered->program->kernels.count) return false;
  const hd_step_graph gathered = hd_gather_lines(given, arena), *graph = &gathered;
  uint32_t count = graph->dag.vertex_count;
  contractor c = {
      .merger = merger, .graph = graph, .ids = hd_new_ids(arena, count), .arena = arena};
  find_units(&c);
  for (uint32_t u = 0; u < c.units.count;)
    u += contract_units(&c, c.units.items + u, c.units.count - u);
  if (!c.has_changed) return false;
  copy_vertices(&c, count);
  hd_edges edges = {0};
  uint32_t *targets = hd_new_ids(arena, c.vertices.count);  // By source: that of its latest edge.
  for (uint32_t v = 0; v < count; v++) HD_FOR_IN(edge, &graph->dag, v) {
      uint32_t from = c.ids[edge->from], to = c.ids[v];
      if (from == to || targets[from] == to) continue;
      targets[from] = to;
      c.vertices.items[to].waits_before |= c.vertices.items[from].waits_before;
      HD_PUSH(arena, edges, (hd_edge){from, to, 0});
    }
  *out = (hd_step_graph){graph->program, graph->machine, graph->device, c.vertices.items,
                         hd_dag_build(c.vertices.count, &edges, arena)};
  return true;
}
