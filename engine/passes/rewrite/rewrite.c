// Joins and unrolls the segments, groups the steps of each, and turns the groups into steps with
// the edges that they still need. Where a launch then has one successor, which waits for nothing
// else, that one is launched early. Branches are never lined up for this: side by side they are
// faster.
#include "engine/passes/passes.h"
#include "engine/passes/rewrite/batching.h"
#include "engine/passes/rewrite/prune.h"
#include "engine/passes/rewrite/unroll.h"

enum { EARLY_LAUNCH_ARCH = 90, MOST_DIRECT_EDGES = 64, MOST_VARYING_NODES = 8 };

typedef struct {
  const hd_code *code;
  const hd_leeway *leeway;
  hd_rewrites rewrites;
  hd_plan *plan;
  uint32_t *event_stand_ins;  // By event: the one that is recorded in its place, or HD_NONE.
  hd_arena *arena, *scratch;

  // Of the current segment. Its steps are counted from its first.
  uint32_t first;
  hd_step_graph graph;
  hd_grouping grouping;
  uint32_t *groups;  // By vertex.
  hd_ids *ends;      // By group: its step or, for a join that has none, the steps that it joins.
  hd_ancestry *ancestries;
  bool *may_overlap;
} batcher;

static void add_member(batcher *b, const hd_vertex *vertex, bool continues_lane, hd_step *step) {
  const hd_step *part = vertex->step;
  hd_member member = vertex->member;
  member.continues_lane = continues_lane;
  HD_PUSH(b->arena, step->members, member);
  if (!step->obstacle) step->obstacle = vertex->obstacle;
  for (uint32_t i = 0; i < part->waits.count; i++)
    HD_PUSH(b->arena, step->waits, part->waits.items[i]);
  if (step->record == HD_NONE)
    step->record = part->record;
  else if (part->record != HD_NONE)
    b->event_stand_ins[part->record] = step->record;
}

// A step that stands for one keeps all of it but its place in the graph.
static hd_step gather_step(batcher *b, const hd_group *group) {
  const hd_vertex *vertices = b->graph.vertices, *first = &vertices[group->lanes.items[0]];
  hd_step step = {
      .kind = HD_STEP_JOIN, .device = HD_LAST(b->plan->segments).device, .serves = HD_NONE};
  if (first->step) step = *first->step;
  step.waits = (hd_waits){0};
  step.record = HD_NONE;
  for (uint32_t lane = 0; first->step && lane < group->lanes.count; lane++)
    for (uint32_t head = group->lanes.items[lane], v = head; v != HD_NONE; v = b->grouping.next[v])
      add_member(b, &vertices[v], v != head, &step);
  if (step.members.count > 1) step.kind = first->launch ? HD_STEP_BATCH : HD_STEP_MERGED_COPY;
  return step;
}

static void add_sources(const batcher *b, uint32_t vertex, hd_ids *sources) {
  const hd_ids *ends = &b->ends[b->groups[vertex]];
  for (uint32_t i = 0; i < ends->count; i++)
    if (!sources->count || HD_LAST(*sources) != ends->items[i])
      HD_PUSH(b->scratch, *sources, ends->items[i]);
}

static hd_ids find_sources(const batcher *b, const hd_group *group) {
  hd_ids sources = {0};
  for (uint32_t lane = 0; lane < group->lanes.count; lane++) {
    uint32_t head = group->lanes.items[lane];
    HD_FOR_IN(edge, &b->graph.dag, head) add_sources(b, edge->from, &sources);
    if (b->grouping.paces[head] != HD_NONE) add_sources(b, b->grouping.paces[head], &sources);
  }
  return sources;
}

// At least as many as the groups that follow it.
static uint32_t count_followers(const batcher *b, uint32_t vertex) {
  uint32_t count = 0, previous = HD_NONE;
  HD_FOR_OUT(edge, &b->graph.dag, vertex) {
    count += b->groups[edge->to] != previous;
    previous = b->groups[edge->to];
  }
  return count;
}

static bool is_needless_join(const batcher *b, const hd_step *step, uint32_t vertex,
                             uint32_t source_count) {
  return step->kind == HD_STEP_JOIN && !step->waits.count && step->record == HD_NONE &&
         (source_count <= 1 ||
          (uint64_t)source_count * count_followers(b, vertex) <= MOST_DIRECT_EDGES);
}

static void add_step(batcher *b, uint32_t group_id) {
  const hd_group *group = &b->grouping.groups.items[group_id];
  uint32_t id = b->plan->steps.count - b->first, head = group->lanes.items[0];
  hd_step step = gather_step(b, group);
  hd_ids sources = find_sources(b, group);
  b->ancestries[id] = hd_prune(b->ancestries, id, &sources);
  if (is_needless_join(b, &step, head, sources.count)) {
    b->ends[group_id] = sources;
    return;
  }
  step.preds = (hd_ids){0};
  for (uint32_t i = sources.count; i-- > 0;)
    HD_PUSH(b->arena, step.preds, b->first + sources.items[i]);
  b->may_overlap[id] = b->graph.vertices[head].launch != NULL;
  HD_PUSH(b->scratch, b->ends[group_id], id);
  HD_PUSH(b->arena, b->plan->steps, step);
}

static void launch_early(batcher *b) {
  hd_step *steps = b->plan->steps.items + b->first;
  uint32_t count = b->plan->steps.count - b->first;
  uint32_t *successor_counts = HD_NEW_ARRAY(b->scratch, uint32_t, count);
  for (uint32_t s = 0; s < count; s++)
    for (uint32_t i = 0; i < steps[s].preds.count; i++)
      successor_counts[steps[s].preds.items[i] - b->first]++;
  for (uint32_t s = 0; s < count; s++) {
    if (!b->may_overlap[s] || steps[s].preds.count != 1 || steps[s].waits.count) continue;
    uint32_t before = steps[s].preds.items[0] - b->first;
    if (!b->may_overlap[before] || successor_counts[before] != 1 || steps[before].record != HD_NONE)
      continue;
    steps[s].kind = steps[before].kind = HD_STEP_BATCH;
    steps[s].is_early = steps[s].overlaps = steps[before].overlaps = true;
  }
}

// Whether any of the arguments may change between replays.
static bool varies(const hd_program *program, const hd_use *uses, const hd_arg *args,
                   uint32_t count) {
  for (const hd_arg *arg = args; arg < args + count; arg++)
    if (arg->kind == HD_ARG_FORMULA || varies(program, uses, arg->fields, arg->field_count) ||
        (arg->kind == HD_ARG_ADDRESS &&
         program->buffers.items[uses[arg->access].view.buffer].is_callers))
      return true;
  return false;
}

// A batch has its arguments in a table, of which one launch patches any number. That is cheaper
// than setting the arguments of many nodes, so those become batches of one.
static void batch_varying(batcher *b) {
  hd_ids lone = {0};
  for (uint32_t s = b->first; s < b->plan->steps.count; s++) {
    const hd_step *step = &b->plan->steps.items[s];
    if (!b->may_overlap[s - b->first] || step->kind == HD_STEP_BATCH) continue;
    const hd_launch *launch = b->code->steps[step->members.items[0].step];
    if (varies(b->plan->program, step->uses, launch->args, launch->arg_count))
      HD_PUSH(b->scratch, lone, s);
  }
  for (uint32_t i = 0; lone.count > MOST_VARYING_NODES && i < lone.count; i++)
    b->plan->steps.items[lone.items[i]].kind = HD_STEP_BATCH;
}

static void number_groups(batcher *b) {
  b->groups = hd_new_ids(b->scratch, b->graph.dag.vertex_count);
  for (uint32_t g = 0; g < b->grouping.groups.count; g++) {
    const hd_ids *lanes = &b->grouping.groups.items[g].lanes;
    for (uint32_t lane = 0; lane < lanes->count; lane++)
      for (uint32_t v = lanes->items[lane]; v != HD_NONE; v = b->grouping.next[v]) b->groups[v] = g;
  }
}

static void add_segment(batcher *b, hd_segment segment) {
  hd_plan *plan = b->plan;
  b->first = segment.first = plan->steps.count;
  HD_PUSH(b->arena, plan->segments, segment);
  b->graph =
      hd_make_step_graph(plan->original, b->code, b->leeway, &segment, b->rewrites, b->scratch);
  b->grouping = hd_group_steps(&b->graph, b->rewrites, b->scratch);
  number_groups(b);
  uint32_t count = b->grouping.groups.count;
  b->ends = HD_NEW_ARRAY(b->scratch, hd_ids, count);
  b->ancestries = HD_NEW_ARRAY(b->scratch, hd_ancestry, count);
  b->may_overlap = HD_NEW_ARRAY(b->scratch, bool, count);
  for (uint32_t g = 0; g < count; g++) add_step(b, g);
  if (b->rewrites & HD_REWRITE_EARLY && b->graph.device->arch >= EARLY_LAUNCH_ARCH) launch_early(b);
  if (b->rewrites & HD_REWRITE_BATCH) batch_varying(b);
  HD_LAST(plan->segments).end = plan->steps.count;
  hd_arena_clear(b->scratch);
}

static hd_waits redirect(const batcher *b, const hd_waits *waits, uint32_t mark, uint32_t *marks) {
  hd_waits result = {0};
  for (uint32_t i = 0; i < waits->count; i++) {
    hd_wait wait = waits->items[i];
    if (b->event_stand_ins[wait.event] != HD_NONE) wait.event = b->event_stand_ins[wait.event];
    if (marks[wait.event] != mark) HD_PUSH(b->arena, result, wait);
    marks[wait.event] = mark;
  }
  return result;
}

// A step records one event for all its members.
static void settle_events(const batcher *b) {
  hd_plan *plan = b->plan;
  uint32_t *marks = hd_new_ids(b->scratch, plan->event_segments.count), mark = 0;
  for (uint32_t s = 0; s < plan->steps.count; s++)
    plan->steps.items[s].waits = redirect(b, &plan->steps.items[s].waits, mark++, marks);
  uint32_t *holders = hd_new_ids(b->scratch, plan->original->segments.count);
  for (uint32_t id = 0; id < plan->segments.count; id++) {
    hd_segment *segment = &plan->segments.items[id];
    segment->waits = redirect(b, &segment->waits, mark++, marks);
    for (uint32_t i = 0; i < segment->pieces.count; i++) holders[segment->pieces.items[i]] = id;
  }
  plan->event_segments = (hd_ids){0};
  for (uint32_t e = 0; e < plan->original->event_segments.count; e++)
    HD_PUSH(b->arena, plan->event_segments, holders[plan->original->event_segments.items[e]]);
}

const hd_plan *hd_rewrite(const hd_plan *original, const hd_code *code, const hd_leeway *leeway,
                          hd_rewrites rewrites, hd_arena *arena) {
  hd_plan *plan = HD_COPY_ARRAY(arena, hd_plan, original, 1);
  plan->original = original;
  plan->sources = NULL;
  plan->steps = (hd_steps){0};
  hd_join_segments(original, rewrites & HD_REWRITE_UNROLL, arena, plan);
  const hd_segment *joined = plan->segments.items;
  uint32_t count = plan->segments.count;
  plan->segments = (hd_segments){0};
  batcher b = {.code = code,
               .leeway = leeway,
               .rewrites = rewrites,
               .plan = plan,
               .event_stand_ins = hd_new_ids(arena, original->event_segments.count),
               .arena = arena,
               .scratch = hd_arena_child(arena)};
  for (uint32_t id = 0; id < count; id++) add_segment(&b, joined[id]);
  settle_events(&b);
  hd_arena_clear(b.scratch);
  return plan;
}
