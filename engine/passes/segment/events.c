// Turns edges between devices into records and waits, leaving out those that others imply.
//
// The edges from one round of a block to the next, and from one replay to the next, come from
// going through the block twice. Two steps that conflict across rounds also conflict within one,
// so such an edge is either implied or goes to a segment launched earlier: just the case in which
// a wait binds to the round before.
//
// A branch may be skipped, so no event crosses its border or its choice's: an empty segment just
// outside records or waits instead. An edge may also have been left out because a chain through the
// branch implies it. A bypass keeps such chains whole.
#include <string.h>

#include "engine/passes/common/hazards.h"
#include "engine/passes/stages.h"

// A step that needs more steps of one segment than this waits for the whole segment.
enum { MOST_WAITS_ON_A_SEGMENT = 4 };

// Segment `segment`, or just its step `step`, has to end first.
typedef struct {
  uint32_t segment, step;
} need;

typedef HD_VEC(need) needs;

// By device: how many of the segment launches of a trace are known to be over. A device runs its
// segments in order, so the number of the latest says it all.
typedef uint32_t *clock;

typedef struct {
  hd_plan *plan;
  const hd_crossings *crossings;
  needs *step_needs, *segment_needs;
  hd_ids event_steps;  // By event: the step that records it, or HD_NONE for a segment.
  uint32_t *step_clocks, *segment_clocks;  // At the end of the latest launch of each.
  uint32_t first, launched_end;            // The segments that the current trace has launched.
  bool *has_crossing;                      // By block: between two steps inside it.
  hd_arena *arena, *scratch;
} planner;

static clock step_clock(const planner *p, uint32_t step) {
  return p->step_clocks + (size_t)step * p->plan->machine.device_count;
}

static clock segment_clock(const planner *p, uint32_t segment) {
  return p->segment_clocks + (size_t)segment * p->plan->machine.device_count;
}

static void advance(const planner *p, clock now, const uint32_t *other) {
  for (uint32_t d = 0; d < p->plan->machine.device_count; d++) now[d] = HD_MAX(now[d], other[d]);
}

static void apply_wait(const planner *p, hd_wait wait, clock now) {
  uint32_t segment = p->plan->event_segments.items[wait.event];
  if (wait.event >= p->event_steps.count || segment < p->first || segment >= p->launched_end)
    return;
  uint32_t step = p->event_steps.items[wait.event];
  advance(p, now, step == HD_NONE ? segment_clock(p, segment) : step_clock(p, step));
}

static uint32_t event_for(planner *p, need source) {
  hd_plan *plan = p->plan;
  uint32_t *record = source.step == HD_NONE ? &plan->segments.items[source.segment].record
                                            : &plan->steps.items[source.step].record;
  if (*record == HD_NONE) {
    *record = plan->event_segments.count;
    HD_PUSH(p->arena, plan->event_segments, source.segment);
    HD_PUSH(p->scratch, p->event_steps, source.step);
  }
  return *record;
}

// Latest first, and a whole segment before its steps: those are likeliest to imply the others.
static int compare_needs(const void *left, const void *right) {
  const need *a = left, *b = right;
  return a->segment != b->segment ? HD_ORDER(b->segment, a->segment) : HD_ORDER(b->step, a->step);
}

// Applies the waits that there are, then adds those that `pending` still calls for. It may be NULL.
static void settle(planner *p, uint32_t segment, needs *pending, hd_waits *waits, clock now) {
  for (uint32_t i = 0; i < waits->count; i++) apply_wait(p, waits->items[i], now);
  if (!pending) return;
  hd_sort(pending->items, pending->count, sizeof(need), compare_needs);
  for (uint32_t i = 0; i < pending->count; i++) {
    need source = pending->items[i];
    if (now[p->plan->segments.items[source.segment].device] > source.segment - p->first) continue;
    uint32_t later = i + MOST_WAITS_ON_A_SEGMENT;
    if (later < pending->count && pending->items[later].segment == source.segment)
      source.step = HD_NONE;
    HD_PUSH(p->arena, *waits, (hd_wait){event_for(p, source), source.segment > segment});
    apply_wait(p, HD_LAST(*waits), now);
  }
  pending->count = 0;
}

// `now` is the device's clock, before and after.
static void launch_segment(planner *p, uint32_t id, uint32_t number, bool settles, clock now) {
  hd_segment *segment = &p->plan->segments.items[id];
  size_t clock_bytes = p->plan->machine.device_count * sizeof *now;
  settle(p, id, settles ? &p->segment_needs[id] : NULL, &segment->waits, now);
  for (uint32_t s = segment->first; s < segment->end; s++) {
    hd_step *step = &p->plan->steps.items[s];
    clock at_step = memcpy(step_clock(p, s), now, clock_bytes);
    for (uint32_t i = 0; i < step->preds.count; i++)
      advance(p, at_step, step_clock(p, step->preds.items[i]));
    settle(p, id, settles ? &p->step_needs[s] : NULL, &step->waits, at_step);
  }
  for (uint32_t s = segment->first; s < segment->end; s++) advance(p, now, step_clock(p, s));
  now[segment->device] = number;
  memcpy(segment_clock(p, id), now, clock_bytes);
  p->launched_end = HD_MAX(p->launched_end, id + 1);
}

// The state of a trace.
typedef struct {
  uint32_t *clocks;  // By device, one after another.
  uint32_t number;   // Of the latest launch.
  bool settles;
  hd_arena *arena;
} lap;

static void launch_round(planner *p, const hd_plan_block *block, lap *l);

// What the devices learn in a branch does not count after it.
static void launch_block(planner *p, const hd_plan_block *block, lap *l) {
  size_t count = (size_t)p->plan->machine.device_count * p->plan->machine.device_count;
  uint32_t *outer = l->clocks;
  if (hd_is_branch(block->kind)) l->clocks = HD_COPY_ARRAY(l->arena, uint32_t, outer, count);
  launch_round(p, block, l);
  l->clocks = outer;
}

static void launch_round(planner *p, const hd_plan_block *block, lap *l) {
  for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
       item++) {
    if (item->is_block) {
      launch_block(p, &p->plan->blocks[item->id], l);
      continue;
    }
    size_t device = p->plan->segments.items[item->id].device;
    launch_segment(p, item->id, ++l->number, l->settles,
                   l->clocks + device * p->plan->machine.device_count);
  }
}

// Goes through the block's segments `laps` times, and on the last meets the needs, which are for
// the first.
static void trace(planner *p, const hd_plan_block *block, uint32_t laps, hd_arena *brief) {
  uint32_t clocks[HD_MAX_DEVICES * HD_MAX_DEVICES] = {0};
  lap l = {.clocks = clocks, .arena = brief};
  p->first = p->launched_end = block->first;
  for (uint32_t turn = 1; turn <= laps; turn++) {
    l.settles = turn == laps;
    launch_round(p, block, &l);
  }
  hd_arena_clear(brief);
}

// By step: whether all of its segment has ended when it has.
static bool *find_last_steps(const hd_plan *plan, hd_arena *arena) {
  bool *has_successor = HD_NEW_ARRAY(arena, bool, plan->steps.count);
  bool *is_last = HD_NEW_ARRAY(arena, bool, plan->steps.count);
  for (uint32_t s = 0; s < plan->steps.count; s++)
    for (uint32_t i = 0; i < plan->steps.items[s].preds.count; i++)
      has_successor[plan->steps.items[s].preds.items[i]] = true;
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    const hd_segment *segment = &plan->segments.items[id];
    uint32_t s = segment->first;
    while (s < segment->end && has_successor[s]) s++;
    if (s + 1 == segment->end) is_last[s] = true;
  }
  return is_last;
}

// The outermost choice or branch between the step and the block `around` it, or HD_NONE.
static uint32_t outermost_border(const planner *p, uint32_t step, uint32_t around) {
  const hd_block *blocks = p->plan->program->blocks.items;
  uint32_t found = HD_NONE;
  for (uint32_t b = p->crossings->segment_blocks[p->crossings->step_segments[step]]; b != around;
       b = blocks[b].parent)
    if (blocks[b].kind != HD_BLOCK_REPEAT) found = b;
  return found;
}

// The segment whose end stands for the step's, in the block `around` it.
static uint32_t source_segment(const planner *p, uint32_t step, uint32_t around) {
  uint32_t left = outermost_border(p, step, around);
  return left == HD_NONE ? p->crossings->step_segments[step]
                         : p->crossings->exit_segments[left] + p->plan->steps.items[step].device;
}

// Where to note what the step needs of the round before, in the block `around` it.
static needs *carried_needs(const planner *p, uint32_t step, uint32_t around) {
  uint32_t entered = outermost_border(p, step, around);
  if (entered == HD_NONE) return &p->step_needs[step];
  uint32_t entry = p->crossings->entry_segments[entered] + p->plan->steps.items[step].device;
  return &p->segment_needs[entry];
}

// An edge that enters a block is waited for once, before the block.
static void note_crossing(planner *p, const hd_edge *edge, const bool *is_last) {
  const hd_plan *plan = p->plan;
  const hd_crossings *crossings = p->crossings;
  need source = {crossings->step_segments[edge->from], HD_NONE};
  uint32_t block = crossings->segment_blocks[crossings->step_segments[edge->to]], entered = HD_NONE;
  for (; source.segment < plan->blocks[block].first;
       block = plan->program->blocks.items[block].parent)
    entered = block;
  p->has_crossing[block] = true;
  source.segment = source_segment(p, edge->from, block);
  if (entered != HD_NONE) {
    uint32_t entry = crossings->entry_segments[entered] + plan->steps.items[edge->to].device;
    HD_PUSH(p->scratch, p->segment_needs[entry], source);
    return;
  }
  if (!is_last[edge->from] &&
      crossings->segment_blocks[crossings->step_segments[edge->from]] == block)
    source.step = edge->from;
  HD_PUSH(p->scratch, p->step_needs[edge->to], source);
}

// One of the branch's devices waits for the others just before it, and they for that one just
// after. So all that came before on any of them is over for each, whether the branch is taken or
// not.
static void note_bypass(planner *p, uint32_t branch) {
  const hd_plan_block *block = &p->plan->blocks[branch];
  hd_segment *segments = p->plan->segments.items;
  uint32_t devices = 0, hub = block->first - 1;
  for (uint32_t id = block->first; id < block->end; id++)
    if (segments[id].first < segments[id].end) devices |= UINT32_C(1) << segments[id].device;
  segments[hub].device = (uint32_t)__builtin_ctz(devices);
  while (devices &= devices - 1) {
    uint32_t d = (uint32_t)__builtin_ctz(devices);
    HD_PUSH(p->scratch, p->segment_needs[hub],
            (need){p->crossings->entry_segments[branch] + d, HD_NONE});
    HD_PUSH(p->scratch, p->segment_needs[p->crossings->exit_segments[branch] + d],
            (need){hub, HD_NONE});
  }
}

static void note_bypasses(planner *p) {
  const hd_block *blocks = p->plan->program->blocks.items;
  for (uint32_t b = p->plan->block_count; b-- > 1;) {
    p->has_crossing[blocks[b].parent] |= p->has_crossing[b];
    if (p->has_crossing[b] && hd_is_branch(blocks[b].kind)) note_bypass(p, b);
  }
}

// Keeps only the latest segment of each device.
static void note_latest(const planner *p, uint32_t segment, hd_arena *arena, needs *list) {
  const hd_segment *segments = p->plan->segments.items;
  for (need *known = list->items; known < list->items + list->count; known++) {
    if (segments[known->segment].device != segments[segment].device) continue;
    known->segment = HD_MAX(known->segment, segment);
    return;
  }
  HD_PUSH(arena, *list, (need){segment, HD_NONE});
}

static void note_carried(planner *p, hd_hazards *hazards, uint32_t id, hd_arena *brief) {
  const hd_plan_block *block = &p->plan->blocks[id];
  const hd_segment *segments = p->plan->segments.items;
  uint32_t first = segments[block->first].first, length = segments[block->end - 1].end - first;
  hd_hazard_graph laps = hd_hazards_scan(hazards, first, first + length, 2, brief);
  needs *behind_join = HD_NEW_ARRAY(brief, needs, laps.joins.count);
  for (const hd_edge *edge = laps.edges.items; edge < laps.edges.items + laps.edges.count; edge++) {
    bool is_from_join = edge->from >= laps.item_count, is_to_join = edge->to >= laps.item_count;
    if (edge->to < length || (edge->from >= length && !is_from_join)) continue;
    needs *list = is_to_join ? &behind_join[edge->to - laps.item_count]
                             : carried_needs(p, first + edge->to - length, id);
    hd_arena *arena = is_to_join ? brief : p->scratch;
    if (!is_from_join) note_latest(p, source_segment(p, first + edge->from, id), arena, list);
    for (uint32_t i = 0; is_from_join && i < behind_join[edge->from - laps.item_count].count; i++)
      note_latest(p, behind_join[edge->from - laps.item_count].items[i].segment, arena, list);
  }
  hd_arena_clear(brief);
}

void hd_add_events(const hd_crossings *crossings, hd_arena *arena, hd_plan *plan) {
  // Steps that conflict across rounds conflict within one, so there would be an edge.
  if (!crossings->edges.count) return;
  hd_arena *scratch = hd_arena_child(arena), *brief = hd_arena_child(scratch);
  size_t device_count = plan->machine.device_count;
  planner p = {
      .plan = plan,
      .crossings = crossings,
      .step_needs = HD_NEW_ARRAY(scratch, needs, plan->steps.count),
      .segment_needs = HD_NEW_ARRAY(scratch, needs, plan->segments.count),
      .step_clocks = HD_NEW_ARRAY(scratch, uint32_t, plan->steps.count * device_count),
      .segment_clocks = HD_NEW_ARRAY(scratch, uint32_t, plan->segments.count * device_count),
      .has_crossing = HD_NEW_ARRAY(scratch, bool, plan->block_count),
      .arena = arena,
      .scratch = scratch};
  const bool *is_last = find_last_steps(plan, scratch);
  for (uint32_t i = 0; i < crossings->edges.count; i++)
    note_crossing(&p, &crossings->edges.items[i], is_last);
  note_bypasses(&p);
  trace(&p, &plan->blocks[0], 1, brief);

  hd_hazards *hazards = hd_hazards_of_steps(plan->program, &plan->steps, scratch);
  for (uint32_t b = plan->program->blocks.count; b-- > 0;) {
    const hd_plan_block *block = &plan->blocks[b];
    if (block->first == block->end || (b && plan->program->blocks.items[b].rounds == 1)) continue;
    note_carried(&p, hazards, b, brief);
    trace(&p, block, 2, brief);
  }
  hd_arena_clear(scratch);
}
