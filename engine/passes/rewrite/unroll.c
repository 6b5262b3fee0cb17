// A graph launch costs the host and the GPU about 2 us each, and nothing overlaps across it.
#include "engine/passes/rewrite/unroll.h"

#include "engine/passes/common/rates.h"

// An unrolled body stops growing at this many steps, each of which takes 4 to 10 us to instantiate,
// or once it runs this long.
enum { MOST_UNROLLED_STEPS = 1024, MOST_IN_A_PLAN = 8 * MOST_UNROLLED_STEPS };
static const double LONGEST_UNROLLED_NS = 1e6;

// An inner block, or a segment.
typedef struct {
  uint32_t block;  // HD_NONE for a segment.
  hd_segment segment;
} entry;

typedef HD_VEC(entry) entries;

typedef struct {
  const hd_plan *original;
  bool unrolls;
  entries *bodies;          // By block.
  uint64_t unrolled_count;  // Of steps, so far.
  hd_plan *plan;
  hd_arena *arena;
} joiner;

static void append(joiner *j, entries *list, const hd_segment *segment) {
  hd_segment *last =
      list->count && HD_LAST(*list).block == HD_NONE ? &HD_LAST(*list).segment : NULL;
  if (!last || last->device != segment->device || last->record != HD_NONE || segment->waits.count) {
    HD_PUSH(j->arena, *list,
            (entry){HD_NONE, {.device = segment->device, .waits = segment->waits}});
    last = &HD_LAST(*list).segment;
  }
  for (uint32_t i = 0; i < segment->pieces.count; i++)
    HD_PUSH(j->arena, last->pieces, segment->pieces.items[i]);
  last->record = segment->record;
}

// Only the last round's record is waited for.
static void append_rounds(joiner *j, entries *list, hd_segment body, uint64_t rounds) {
  uint32_t record = body.record;
  for (uint64_t round = 1; round <= rounds; round++) {
    body.record = round == rounds ? record : HD_NONE;
    append(j, list, &body);
  }
}

static uint64_t count_steps(const hd_plan *plan, const hd_segment *segment) {
  uint64_t count = 0;
  for (uint32_t i = 0; i < segment->pieces.count; i++) {
    const hd_segment *piece = &plan->segments.items[segment->pieces.items[i]];
    count += piece->end - piece->first;
  }
  return count;
}

// How many rounds of the segment one graph should hold.
static uint64_t rounds_in_a_graph(const hd_plan *plan, const hd_segment *body) {
  uint64_t step_count = count_steps(plan, body);
  double total_ns = 0;
  for (uint32_t i = 0; i < body->pieces.count; i++) {
    const hd_segment *piece = &plan->segments.items[body->pieces.items[i]];
    for (const hd_step *step = plan->steps.items + piece->first;
         step < plan->steps.items + piece->end; step++) {
      if (step->waits.count || step->record != HD_NONE) return 1;
      const hd_booking *booking = step->tasks.count ? &plan->bookings[step->tasks.items[0]] : NULL;
      total_ns +=
          booking ? HD_MAX(booking->end_ns - booking->start_ns, HD_LATENCY_NS) : HD_LATENCY_NS;
    }
  }
  if (!step_count || body->waits.count) return 1;
  return HD_MIN(MOST_UNROLLED_STEPS / step_count, (uint64_t)(LONGEST_UNROLLED_NS / total_ns));
}

// The rounds that do not fill a graph follow the loop.
static void add_block(joiner *j, entries *outer, uint32_t id) {
  hd_plan_block *block = &j->plan->blocks[id];
  entries *body = &j->bodies[id];
  bool is_plain = j->unrolls && block->kind == HD_BLOCK_REPEAT && body->count == 1 &&
                  body->items[0].block == HD_NONE;
  uint64_t together = is_plain ? rounds_in_a_graph(j->original, &body->items[0].segment) : 1;
  if (together <= 1 || j->unrolled_count > MOST_IN_A_PLAN) {
    HD_PUSH(j->arena, *outer, (entry){.block = id});
    return;
  }
  hd_segment round = body->items[0].segment;
  uint64_t left_over = block->rounds <= together ? block->rounds : block->rounds % together;
  block->rounds = (block->rounds - left_over) / together;
  *body = (entries){0};
  if (block->rounds) {
    append_rounds(j, body, round, together);
    HD_PUSH(j->arena, *outer, (entry){.block = id});
  }
  append_rounds(j, outer, round, left_over);
  j->unrolled_count +=
      (left_over + (block->rounds ? together : 0)) * count_steps(j->original, &round);
}

static void join_block(joiner *j, uint32_t id) {
  const hd_plan_block *block = &j->original->blocks[id];
  for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
       item++) {
    if (item->is_block) {
      join_block(j, item->id);
      add_block(j, &j->bodies[id], item->id);
      continue;
    }
    hd_segment segment = j->original->segments.items[item->id];
    uint32_t piece = item->id;
    segment.pieces = (hd_ids){&piece, 1, 1};
    append(j, &j->bodies[id], &segment);
  }
}

static void number_segments(joiner *j, uint32_t id) {
  hd_plan *plan = j->plan;
  hd_plan_block *block = &plan->blocks[id];
  block->first = plan->segments.count;
  for (const entry *e = j->bodies[id].items; e < j->bodies[id].items + j->bodies[id].count; e++) {
    bool is_block = e->block != HD_NONE;
    HD_PUSH(j->arena, block->items,
            (hd_item){is_block, is_block ? e->block : plan->segments.count});
    if (is_block)
      number_segments(j, e->block);
    else
      HD_PUSH(j->arena, plan->segments, e->segment);
  }
  block->end = plan->segments.count;
}

void hd_join_segments(const hd_plan *original, bool unrolls, hd_arena *arena, hd_plan *plan) {
  joiner j = {.original = original,
              .unrolls = unrolls,
              .bodies = HD_NEW_ARRAY(arena, entries, original->block_count),
              .plan = plan,
              .arena = arena};
  plan->segments = (hd_segments){0};
  plan->blocks = HD_COPY_ARRAY(arena, hd_plan_block, original->blocks, original->block_count);
  for (uint32_t b = 0; b < original->block_count; b++) {
    plan->blocks[b].items = (hd_items){0};
    plan->blocks[b].first = plan->blocks[b].end = 0;
  }
  join_block(&j, 0);
  number_segments(&j, 0);
}
