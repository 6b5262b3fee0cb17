// Lets temps take turns in the same memory, a memory range. O(uses), with bounded searches.
//
// Two may share a memory range only if every use of one is ordered before every use of the other;
// their order in a list is not enough, since branches run at once. Only allocations that no other
// device touches are shared. The device's stream then orders all uses in different segments, across
// rounds and replays too, and within a segment a bounded search looks for the edges. Sharing never
// adds one.
#include "engine/passes/pack/ranges.h"
#include "engine/passes/passes.h"

enum { SEARCH_STEPS = 128 };

typedef struct {
  hd_ids users;     // Steps, rising.
  bool is_private;  // A temp that only its own device touches. No other shares a memory range.
  uint32_t first_segment, last_segment;  // Widened to whole loops that it lives through.
} lifetime;

typedef struct {
  hd_plan *plan;
  const hd_crossings *crossings;
  lifetime *lives;    // By allocation.
  uint32_t *tenants;  // By memory range: its latest allocation.
  hd_ids *leaving;    // By step: allocations whose last use it is.
  hd_ids *expiring;   // By segment: allocations that live no longer.
  hd_ids free_ranges[HD_MAX_DEVICES];
  uint32_t expired_end;  // The segments before this have been gone through.
  uint32_t *marks, *reach_counts, *reach_owners, stamp;  // By step.
  hd_ids queue;
  hd_arena *arena, *scratch;
} packer;

static void widen_over_loops(const packer *p, lifetime *life) {
  const hd_plan *plan = p->plan;
  uint32_t first = p->crossings->step_segments[life->users.items[0]];
  uint32_t last = p->crossings->step_segments[HD_LAST(life->users)];
  life->first_segment = first;
  life->last_segment = last;
  const hd_control_block *blocks = plan->program->blocks.items;
  for (uint32_t b = p->crossings->segment_blocks[first]; plan->blocks[b].end <= last;
       b = blocks[b].parent)
    life->first_segment = plan->blocks[b].first - 1;
  for (uint32_t b = p->crossings->segment_blocks[last]; plan->blocks[b].first > first;
       b = blocks[b].parent)
    life->last_segment = plan->blocks[b].end - 1;
}

// A block may assume a replica that none of its steps uses, when a copy finds a better source.
// Or one that no step has written before it, which is a gap.
static void keep_assumed(packer *p) {
  const hd_plan *plan = p->plan;
  for (uint32_t b = 1; b < plan->program->blocks.count; b++) {
    for (uint32_t i = 0; i < plan->blocks[b].assumed.count; i++) {
      lifetime *life = &p->lives[plan->blocks[b].assumed.items[i].address.allocation];
      if (!life->users.items ||
          p->crossings->step_segments[HD_LAST(life->users)] < plan->blocks[b].first ||
          p->crossings->step_segments[life->users.items[0]] >= plan->blocks[b].first)
        life->is_private = false;
    }
  }
}

static void find_lifetimes(packer *p) {
  const hd_plan *plan = p->plan;
  for (uint32_t a = 0; a < plan->allocations.count; a++)
    p->lives[a].is_private =
        plan->program->buffers.items[plan->allocations.items[a].buffer].role == HEDDLE_TEMP;
  for (uint32_t s = 0; s < plan->steps.count; s++) {
    const hd_step *step = &plan->steps.items[s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      if (use->address.allocation == HD_NONE) continue;
      lifetime *life = &p->lives[use->address.allocation];
      life->is_private &= use->place == step->device;
      if (life->is_private && (!life->users.count || HD_LAST(life->users) != s))
        HD_PUSH(p->scratch, life->users, s);
    }
  }
  keep_assumed(p);
  for (uint32_t a = 0; a < plan->allocations.count; a++) {
    lifetime *life = &p->lives[a];
    life->is_private &= life->users.count > 0;
    if (!life->is_private) continue;
    widen_over_loops(p, life);
    HD_PUSH(p->scratch, p->expiring[life->last_segment], a);
    // One that lives through a loop is needed again after its last use in a round.
    uint32_t block =
        p->crossings->segment_blocks[p->crossings->step_segments[HD_LAST(life->users)]];
    if (p->plan->blocks[block].first <= life->first_segment)
      HD_PUSH(p->scratch, p->leaving[HD_LAST(life->users)], a);
  }
}

static void mark_users(packer *p, const lifetime *life) {
  p->stamp++;
  for (uint32_t i = 0; i < life->users.count; i++) p->marks[life->users.items[i]] = p->stamp;
}

// Its users in its first segment that follow no other of its users directly.
static hd_ids first_users(packer *p, const lifetime *life) {
  hd_ids found = {0};
  mark_users(p, life);
  for (uint32_t i = 0; i < life->users.count; i++) {
    uint32_t s = life->users.items[i], before = 0;
    const hd_ids *preds = &p->plan->steps.items[s].preds;
    while (before < preds->count && p->marks[preds->items[before]] != p->stamp) before++;
    if (before == preds->count && p->crossings->step_segments[s] == life->first_segment)
      HD_PUSH(p->scratch, found, s);
  }
  return found;
}

// Leaves in the queue the nearest steps that precede `step`. Each counts how many searches for the
// allocation `owner` have reached it.
static void search_back(packer *p, uint32_t step, uint32_t owner) {
  p->stamp++;
  p->queue.count = 0;
  for (uint32_t head = 0;; step = p->queue.items[head++]) {
    const hd_ids *preds = &p->plan->steps.items[step].preds;
    for (uint32_t i = 0; i < preds->count && p->queue.count < SEARCH_STEPS; i++) {
      uint32_t pred = preds->items[i];
      if (p->marks[pred] == p->stamp) continue;
      p->marks[pred] = p->stamp;
      p->reach_counts[pred] = p->reach_owners[pred] == owner ? p->reach_counts[pred] + 1 : 1;
      p->reach_owners[pred] = owner;
      HD_PUSH(p->scratch, p->queue, pred);
    }
    if (head == p->queue.count) return;
  }
}

// Whether each of its users in the segment was reached by every search, or directly precedes one
// that is over.
static bool is_over(packer *p, const lifetime *life, uint32_t owner, uint32_t searches) {
  p->stamp++;
  for (uint32_t i = life->users.count; i-- > 0;) {
    uint32_t s = life->users.items[i];
    if (p->crossings->step_segments[s] != life->last_segment) break;
    bool is_reached = p->reach_owners[s] == owner && p->reach_counts[s] == searches;
    if (!is_reached && p->marks[s] != p->stamp) return false;
    const hd_ids *preds = &p->plan->steps.items[s].preds;
    for (uint32_t before = 0; before < preds->count; before++)
      p->marks[preds->items[before]] = p->stamp;
  }
  return true;
}

// The best memory range whose last user precedes, within the segment, every first user of the
// allocation.
static uint32_t range_freed_in_segment(packer *p, uint32_t id) {
  const hd_allocation *allocations = p->plan->allocations.items;
  hd_ids firsts = first_users(p, &p->lives[id]);
  for (uint32_t i = 0; i < firsts.count; i++) search_back(p, firsts.items[i], id);
  uint32_t best = HD_NONE;
  for (uint32_t i = 0; firsts.count && i < p->queue.count; i++) {
    const hd_ids *leaving = &p->leaving[p->queue.items[i]];
    for (uint32_t l = 0; l < leaving->count; l++) {
      uint32_t old = leaving->items[l], range = allocations[old].range;
      if (p->tenants[range] == old &&
          hd_range_fits_better(p->plan, range, best, allocations[id].bytes) &&
          is_over(p, &p->lives[old], id, firsts.count))
        best = range;
    }
  }
  return best;
}

static uint32_t find_range(packer *p, uint32_t id) {
  const hd_allocation *allocations = p->plan->allocations.items;
  for (; p->expired_end < p->lives[id].first_segment; p->expired_end++) {
    const hd_ids *expired = &p->expiring[p->expired_end];
    for (uint32_t i = 0; i < expired->count; i++) {
      const hd_allocation *old = &allocations[expired->items[i]];
      if (p->tenants[old->range] == expired->items[i])
        HD_PUSH(p->scratch, p->free_ranges[old->place], old->range);
    }
  }
  return hd_take_free_range(p->plan, range_freed_in_segment(p, id), allocations[id].bytes,
                            &p->free_ranges[allocations[id].place]);
}

static void give_range(packer *p, uint32_t id) {
  hd_allocation *allocation = &p->plan->allocations.items[id];
  hd_give_range(p->lives[id].is_private ? find_range(p, id) : HD_NONE, p->arena, p->plan,
                allocation);
  p->tenants[allocation->range] = id;
}

typedef struct {
  uint32_t segment, step, allocation;
} arrival;

static int compare_arrivals(const void *left, const void *right) {
  const arrival *a = left, *b = right;
  if (a->segment != b->segment) return HD_ORDER(a->segment, b->segment);
  return a->step != b->step ? HD_ORDER(a->step, b->step) : HD_ORDER(a->allocation, b->allocation);
}

void hd_pack(const hd_crossings *crossings, hd_arena *arena, hd_plan *plan) {
  hd_arena *scratch = hd_arena_child(arena);
  uint32_t count = plan->allocations.count, step_count = plan->steps.count;
  packer p = {.plan = plan,
              .crossings = crossings,
              .lives = HD_NEW_ARRAY(scratch, lifetime, count),
              .tenants = hd_new_ids(scratch, count),
              .leaving = HD_NEW_ARRAY(scratch, hd_ids, step_count),
              .expiring = HD_NEW_ARRAY(scratch, hd_ids, plan->segments.count),
              .marks = HD_NEW_ARRAY(scratch, uint32_t, step_count),
              .reach_counts = HD_NEW_ARRAY(scratch, uint32_t, step_count),
              .reach_owners = hd_new_ids(scratch, step_count),
              .arena = arena,
              .scratch = scratch};
  find_lifetimes(&p);
  arrival *arrivals = HD_NEW_ARRAY(scratch, arrival, count);
  for (uint32_t a = 0; a < count; a++)
    arrivals[a] = (arrival){p.lives[a].first_segment,
                            p.lives[a].users.count ? p.lives[a].users.items[0] : 0, a};
  hd_sort(arrivals, count, sizeof *arrivals, compare_arrivals);
  for (uint32_t i = 0; i < count; i++) give_range(&p, arrivals[i].allocation);
  hd_arena_clear(scratch);
  hd_lay_out_pools(arena, plan);
}
