// A graph launch costs the host and the GPU about 2 us each, and nothing overlaps across it.
#include "engine/passes/common/rates.h"
#include "engine/passes/rewrite/batching.h"

// An unrolled body stops growing at this many steps, each of which takes 4 to 10 us to instantiate,
// or once it runs this long.
enum { MOST_UNROLLED_STEPS = 1024, MOST_IN_A_PLAN = 8 * MOST_UNROLLED_STEPS };
static const double LONGEST_UNROLLED_NS = 1e6;
// But bands need some launches to go through, however long those are.
enum { BANDED_STEPS = 48 };

// An inner block, or a command buffer.
typedef struct {
  uint32_t block;  // HD_NONE for a command buffer.
  hd_command_buffer buffer;
} entry;

typedef HD_VEC(entry) entries;

typedef struct {
  const hd_plan *plan;
  const hd_executable *lowered;
  hd_rewrites rewrites;
  entries *bodies;          // By block.
  uint64_t unrolled_count;  // Of steps, so far.
  hd_executable *exe;
  hd_arena *arena;
} joiner;

static void append(joiner *j, entries *list, const hd_command_buffer *buffer) {
  hd_command_buffer *last =
      list->count && HD_LAST(*list).block == HD_NONE ? &HD_LAST(*list).buffer : NULL;
  if (!last || last->device != buffer->device || last->record != HD_NONE || buffer->waits.count) {
    HD_PUSH(j->arena, *list,
            (entry){HD_NONE, {.device = buffer->device, .waits = buffer->waits, .graph = HD_NONE}});
    last = &HD_LAST(*list).buffer;
  }
  for (uint32_t i = 0; i < buffer->segments.count; i++)
    HD_PUSH(j->arena, last->segments, buffer->segments.items[i]);
  last->record = buffer->record;
}

// Only the last round's record is waited for.
static void append_rounds(joiner *j, entries *list, hd_command_buffer body, uint64_t rounds) {
  uint32_t record = body.record;
  for (uint64_t round = 1; round <= rounds; round++) {
    body.record = round == rounds ? record : HD_NONE;
    append(j, list, &body);
  }
}

static uint64_t count_steps(const hd_plan *plan, const hd_command_buffer *buffer) {
  uint64_t count = 0;
  for (uint32_t i = 0; i < buffer->segments.count; i++) {
    const hd_segment *own = &plan->segments.items[buffer->segments.items[i]];
    count += own->end - own->first;
  }
  return count;
}

// How many rounds of the body one graph should hold.
static uint64_t rounds_in_a_graph(const joiner *j, const hd_command_buffer *body) {
  const hd_plan *plan = j->plan;
  bool may_band = j->rewrites & HD_REWRITE_BANDS;
  uint64_t step_count = count_steps(plan, body);
  double total_ns = 0;
  for (uint32_t i = 0; i < body->segments.count; i++) {
    const hd_segment *own = &plan->segments.items[body->segments.items[i]];
    for (const hd_step *step = plan->steps.items + own->first; step < plan->steps.items + own->end;
         step++) {
      if (step->waits.count || step->record != HD_NONE) return 1;
      const hd_assignment *assignment =
          step->tasks.count ? &plan->assignments[step->tasks.items[0]] : NULL;
      const hd_command *command = &j->lowered->steps.items[step - plan->steps.items];
      may_band &= command->kind == HD_COMMAND_JOIN || command->reshaped ||
                  (command->footprint && command->footprint->functions);
      total_ns += assignment ? HD_MAX(assignment->end_ns - assignment->start_ns, HD_LATENCY_NS)
                             : HD_LATENCY_NS;
    }
  }
  if (!step_count || body->waits.count) return 1;
  uint64_t rounds =
      HD_MIN(MOST_UNROLLED_STEPS / step_count, (uint64_t)(LONGEST_UNROLLED_NS / total_ns));
  return HD_MAX(rounds, may_band ? BANDED_STEPS / step_count : 0);
}

// The rounds that do not fill a graph follow the loop.
static void add_block(joiner *j, entries *outer, uint32_t id) {
  hd_control_node *block = &j->exe->blocks[id];
  entries *body = &j->bodies[id];
  bool is_plain = j->rewrites & HD_REWRITE_UNROLL && block->kind == HD_BLOCK_REPEAT &&
                  body->count == 1 && body->items[0].block == HD_NONE;
  uint64_t together = is_plain ? rounds_in_a_graph(j, &body->items[0].buffer) : 1;
  if (together <= 1 || j->unrolled_count > MOST_IN_A_PLAN) {
    HD_PUSH(j->arena, *outer, (entry){.block = id});
    return;
  }
  hd_command_buffer round = body->items[0].buffer;
  uint64_t left_over = block->rounds <= together ? block->rounds : block->rounds % together;
  block->rounds = (block->rounds - left_over) / together;
  *body = (entries){0};
  if (block->rounds) {
    append_rounds(j, body, round, together);
    HD_PUSH(j->arena, *outer, (entry){.block = id});
  }
  append_rounds(j, outer, round, left_over);
  j->unrolled_count += (left_over + (block->rounds ? together : 0)) * count_steps(j->plan, &round);
}

static void join_block(joiner *j, uint32_t id) {
  const hd_plan_block *block = &j->plan->blocks[id];
  for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
       item++) {
    if (item->is_block) {
      join_block(j, item->id);
      add_block(j, &j->bodies[id], item->id);
      continue;
    }
    append(j, &j->bodies[id], &j->lowered->buffers.items[item->id]);
  }
}

static void number_buffers(joiner *j, uint32_t id) {
  hd_command_buffers *buffers = &j->exe->buffers;
  hd_control_node *block = &j->exe->blocks[id];
  block->first = buffers->count;
  for (const entry *e = j->bodies[id].items; e < j->bodies[id].items + j->bodies[id].count; e++) {
    bool is_block = e->block != HD_NONE;
    HD_PUSH(j->arena, block->items, (hd_item){is_block, is_block ? e->block : buffers->count});
    if (is_block)
      number_buffers(j, e->block);
    else
      HD_PUSH(j->arena, *buffers, e->buffer);
  }
  block->end = buffers->count;
}

void hd_join_segments(const hd_plan *plan, const hd_executable *lowered, hd_rewrites rewrites,
                      hd_arena *arena, hd_executable *exe) {
  joiner j = {plan, lowered, rewrites, HD_NEW_ARRAY(arena, entries, plan->block_count),
              0,    exe,     arena};
  exe->buffers = (hd_command_buffers){0};
  exe->blocks = HD_COPY_ARRAY(arena, hd_control_node, lowered->blocks, plan->block_count);
  for (uint32_t b = 0; b < plan->block_count; b++) {
    exe->blocks[b].items = (hd_items){0};
    exe->blocks[b].first = exe->blocks[b].end = 0;
  }
  join_block(&j, 0);
  number_buffers(&j, 0);
}
