// The ways in which threads wait for each other: in a warp, at a block's barriers, and at a
// cluster's. As on a GPU since Volta, lanes may wait for each other at different instructions, and
// one that has exited is not waited for.
#include "engine/interpreter/state.h"
#include "engine/ptx/evaluate.h"

// ---- In a warp

typedef struct {
  const hd_uop *uops[HD_LANES];  // Where each lane waits.
  uint32_t members[HD_LANES];
  uint64_t values[HD_LANES];  // Its first source.
} meeting;

static void shuffle(const hd_warp *w, const meeting *m, uint32_t lane, uint64_t *out) {
  const hd_uop *u = m->uops[lane];
  int b = (int)(hd_get(w, u->sources[1], lane) & 31),
      c = (int)(hd_get(w, u->sources[2], lane) & 0xffff), own = (int)lane;
  int segment = c >> 8 & 31, lowest = own & segment, bound = lowest | (c & 31 & ~segment);
  hd_ptx_mode mode = u->i->mode;
  int source = mode == HD_DOT_UP     ? own - b
               : mode == HD_DOT_DOWN ? own + b
               : mode == HD_DOT_BFLY ? own ^ b
                                     : lowest | (b & ~segment);
  out[1] = mode == HD_DOT_UP ? source >= bound : source <= bound;
  if (!out[1]) source = own;
  // What a lane that takes no part gives is undefined, but real reductions add it in.
  out[0] = m->members[lane] >> source & 1 ? m->values[source] : 0;
}

static uint32_t lanes_with(const meeting *m, uint32_t lanes, uint64_t value) {
  uint32_t found = 0;
  HD_FOR_LANES(lane, lanes) found |= (uint32_t)(m->values[lane] == value) << lane;
  return found;
}

static void compute_jointly(const hd_warp *w, const meeting *m, uint32_t lane, uint64_t *out) {
  const hd_ptx_instruction *i = m->uops[lane]->i;
  uint32_t members = m->members[lane], leader = (uint32_t)__builtin_ctz(members);
  uint32_t alike = i->op == HD_PTX_VOTE || i->op == HD_PTX_MATCH
                       ? lanes_with(m, members, i->op == HD_PTX_VOTE ? 1 : m->values[lane])
                       : 0;
  if (i->op == HD_PTX_SHFL) {
    shuffle(w, m, lane, out);
  } else if (i->op == HD_PTX_VOTE) {
    out[0] = i->mode == HD_DOT_BALLOT ? alike
             : i->mode == HD_DOT_ANY  ? alike != 0
                                      : alike == members || (i->mode == HD_DOT_UNI && !alike);
  } else if (i->op == HD_PTX_MATCH) {
    out[1] = alike == members;
    out[0] = i->mode == HD_DOT_ANY || out[1] ? alike : 0;
  } else if (i->op == HD_PTX_REDUX) {
    out[0] = m->values[leader];
    HD_FOR_LANES(other, members & (members - 1))
    out[0] = hd_ptx_combine(i, true, out[0], m->values[other], 0);
  } else {
    out[0] = leader;
    out[1] = lane == leader;
  }
}

// Lets those lanes go on whose members all wait at the same kind of instruction.
static void meet(hd_warp *w) {
  meeting m;
  uint32_t waiting[HD_PTX_SYNCWARP - HD_PTX_SHFL + 1] = {0}, all = 0, ready = 0;
  for (const hd_lane_group *group = w->groups; group < w->groups + w->group_count; group++) {
    if (group->state != HD_AT_WARP_SYNC) continue;
    const hd_uop *u = group->at;
    waiting[u->i->op - HD_PTX_SHFL] |= group->lanes;
    all |= group->lanes;
    HD_FOR_LANES(lane, group->lanes) {
      m.uops[lane] = u;
      m.members[lane] =
          ((uint32_t)hd_get(w, u->sources[u->i->source_count - 1], lane) & w->live) | 1U << lane;
      m.values[lane] = hd_get(w, u->sources[0], lane);
    }
  }
  HD_FOR_LANES(lane, all)
  ready |= (uint32_t) !(m.members[lane] & ~waiting[m.uops[lane]->i->op - HD_PTX_SHFL]) << lane;
  uint64_t results[HD_LANES][2] = {{0}}, time = ready ? hd_checker_tick(w->grid->checker) : 0;
  HD_FOR_LANES(lane, ready) compute_jointly(w, &m, lane, results[lane]);
  HD_FOR_LANES(lane, ready) {
    for (uint32_t k = 0; k < m.uops[lane]->i->result_count; k++)
      hd_put(w, m.uops[lane]->results[k], lane, results[lane][k]);
    w->sync_times[lane] = time;
  }
  hd_release(w, ready);
}

HD_HANDLER(hd_do_warp_sync) {
  hd_park(w, mask, u, HD_AT_WARP_SYNC);
  meet(w);
  return u + 1;
}

// ---- In a block

static void complete_barrier(const hd_grid *g, hd_cluster *cluster, hd_block *block, uint32_t id) {
  hd_barrier *barrier = &block->barriers[id];
  if (barrier->warp_count < (barrier->expected ? barrier->expected : block->live_count)) return;
  for (hd_warp *w = block->warps; w < block->warps + g->warp_count; w++) {
    if (w->barrier != id) continue;
    for (const hd_lane_group *group = w->groups; group < w->groups + w->group_count; group++) {
      hd_ptx_mode mode = group->at->i->mode;
      HD_FOR_LANES(lane,
                   group->state == HD_AT_BARRIER && group->at->i->result_count ? group->lanes : 0)
      hd_put(w, group->at->results[0], lane,
             mode == HD_DOT_POPC ? barrier->true_count
             : mode == HD_DOT_OR ? barrier->true_count != 0
                                 : barrier->true_count == barrier->thread_count);
    }
    w->barrier = HD_NONE;
    hd_release(w, hd_lanes_in(w, HD_AT_BARRIER));
  }
  *barrier = (hd_barrier){0};
  block->pending &= ~(1U << id);
  block->barrier_time = hd_checker_tick(g->checker);
  cluster->has_released = true;
}

static uint32_t operand_of(const hd_warp *w, const hd_lane_group *group, uint32_t index) {
  return (uint32_t)hd_get(w, group->at->sources[index], (uint32_t)__builtin_ctz(group->lanes));
}

// A warp arrives once all its live lanes wait at one barrier.
static void arrive(hd_warp *w) {
  if (!w->live || w->barrier != HD_NONE || hd_lanes_in(w, HD_AT_BARRIER) != w->live) return;
  uint32_t id = operand_of(w, w->groups, 0) % HD_BARRIER_COUNT, passing = 0;
  for (uint32_t k = 1; k < w->group_count; k++)
    if (operand_of(w, &w->groups[k], 0) % HD_BARRIER_COUNT != id) return;
  hd_barrier *barrier = &w->block->barriers[id];
  for (const hd_lane_group *group = w->groups; group < w->groups + w->group_count; group++) {
    const hd_ptx_instruction *i = group->at->i;
    if (i->source_count - i->result_count > 1)
      barrier->expected = (operand_of(w, group, 1) + HD_LANES - 1) / HD_LANES;
    if (hd_ptx_with(i, HD_DOT_ARRIVE)) passing |= group->lanes;
    HD_FOR_LANES(lane, i->result_count ? group->lanes : 0) {
      barrier->thread_count++;
      barrier->true_count += hd_get(w, group->at->sources[i->source_count - 1], lane) & 1;
    }
  }
  barrier->warp_count++;
  w->block->pending |= 1U << id;
  if (passing == w->live)
    hd_release(w, passing);
  else
    w->barrier = id;
  complete_barrier(w->grid, w->cluster, w->block, id);
}

HD_HANDLER(hd_do_barrier) {
  hd_park(w, mask, u, HD_AT_BARRIER);
  arrive(w);
  return u + 1;
}

// ---- In a cluster

static void complete_cluster_barrier(const hd_grid *g, hd_cluster *cluster) {
  hd_warp *first = cluster->blocks->warps, *end = first + (size_t)g->block_count * g->warp_count;
  for (const hd_warp *w = end; w-- > first;)
    if (w->live & ~w->cluster_arrived) return;
  for (hd_warp *w = first; w < end; w++) {
    uint32_t waiting = hd_lanes_in(w, HD_AT_CLUSTER_BARRIER);
    w->cluster_passed = w->cluster_arrived & ~waiting;
    w->cluster_arrived = 0;
    hd_release(w, waiting);
  }
  cluster->barrier_time = hd_checker_tick(g->checker);
  cluster->has_arrivals = false;
  cluster->has_released = true;
}

HD_HANDLER(hd_do_cluster_barrier) {
  if (hd_ptx_with(u->i, HD_DOT_ARRIVE)) {
    w->cluster_arrived |= mask;
    w->cluster->has_arrivals = true;
    complete_cluster_barrier(w->grid, w->cluster);
    return u + 1;
  }
  if (mask & ~w->cluster_passed) hd_park(w, mask & ~w->cluster_passed, u, HD_AT_CLUSTER_BARRIER);
  w->cluster_passed &= ~mask;
  return u + 1;
}

HD_HANDLER(hd_do_exit) {
  w->live &= ~mask;
  w->active &= ~mask;
  if (!w->active) w->yield_rank = 0;
  if (hd_lanes_in(w, HD_AT_WARP_SYNC)) meet(w);
  arrive(w);
  w->block->live_count -= !w->live;
  HD_FOR_LANES(id, w->live ? 0 : w->block->pending)
  complete_barrier(w->grid, w->cluster, w->block, id);
  if (w->cluster->has_arrivals) complete_cluster_barrier(w->grid, w->cluster);
  w->cluster->has_progressed = true;
  return w->active ? u + 1 : u;
}
