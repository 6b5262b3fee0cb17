// For when memory is short: temps share a memory range wherever their lifetimes are apart in the
// order of the routed steps. That order is then kept by edges, between devices too, at the cost of
// running less at once. O(uses + temps * log(temps)), with a bounded search.
#include "engine/base/heap.h"
#include "engine/passes/pack/ranges.h"
#include "engine/passes/passes.h"

// In steps. A temp that crosses the border of a block lives through all of that block.
typedef struct {
  uint32_t first, end, allocation;
  const hd_use *first_use;
} lifetime;

typedef struct {
  uint32_t first, end;
} step_range;

static step_range *find_block_steps(const hd_program *program, const hd_outline *outline,
                                    const hd_routing *routing, hd_arena *arena) {
  step_range *ranges = HD_NEW_ARRAY(arena, step_range, program->blocks.count);
  for (uint32_t b = 0; b < program->blocks.count; b++) {
    uint32_t first = outline->first_basic_block[b];
    ranges[b] = (step_range){first ? routing->basic_block_ends[first - 1] : 0,
                             routing->basic_block_ends[outline->last_basic_block[b]]};
  }
  return ranges;
}

static void widen(const hd_program *program, const step_range *blocks, uint32_t innermost,
                  lifetime *life) {
  for (uint32_t b = innermost; life->first < blocks[b].first || life->end > blocks[b].end;
       b = program->blocks.items[b].parent) {
    life->first = HD_MIN(life->first, blocks[b].first);
    life->end = HD_MAX(life->end, blocks[b].end);
  }
}

static void note_uses(const hd_step *step, uint32_t id, lifetime *lives) {
  for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
    if (use->address.allocation == HD_NONE) continue;
    lifetime *life = &lives[use->address.allocation];
    if (!life->first_use) *life = (lifetime){id, id, use->address.allocation, use};
    life->end = id + 1;
  }
}

// One that may not share has no `first_use`.
static lifetime *find_lifetimes(const hd_plan *plan, const hd_outline *outline,
                                const hd_routing *routing, hd_arena *arena) {
  const hd_program *program = plan->program;
  const step_range *blocks = find_block_steps(program, outline, routing, arena);
  lifetime *lives = HD_NEW_ARRAY(arena, lifetime, plan->allocations.count);
  uint32_t *step_blocks = hd_new_ids(arena, routing->steps.count);
  for (uint32_t basic = 0, s = 0; basic < outline->basic_blocks.count; basic++)
    for (; s < routing->basic_block_ends[basic]; s++) {
      step_blocks[s] = outline->basic_blocks.items[basic].block;
      note_uses(&routing->steps.items[s], s, lives);
    }
  // A block may assume what none of its steps uses, or what none has written before it.
  for (uint32_t b = 0; b < program->blocks.count; b++)
    for (uint32_t i = 0; i < routing->assumed[b].count; i++) {
      lifetime *life = &lives[routing->assumed[b].items[i].address.allocation];
      if (life->first >= blocks[b].first || life->end <= blocks[b].first) life->first_use = NULL;
    }
  for (uint32_t a = 0; a < plan->allocations.count; a++) {
    const hd_allocation *allocation = &plan->allocations.items[a];
    if (program->buffers.items[allocation->buffer].role != HEDDLE_TEMP ||
        allocation->place >= HD_HOST)
      lives[a].first_use = NULL;
    lives[a].allocation = a;
    if (!lives[a].first_use) continue;
    uint32_t last_block = step_blocks[lives[a].end - 1];
    widen(program, blocks, step_blocks[lives[a].first], &lives[a]);
    widen(program, blocks, last_block, &lives[a]);
  }
  return lives;
}

static int compare_starts(const void *left, const void *right) {
  const lifetime *a = left, *b = right;
  return a->first != b->first ? HD_ORDER(a->first, b->first)
                              : HD_ORDER(a->allocation, b->allocation);
}

void hd_pack_in_order(const hd_outline *outline, const hd_routing *routing, hd_arena *arena,
                      hd_plan *plan) {
  hd_arena *scratch = hd_arena_child(arena);
  lifetime *lives = find_lifetimes(plan, outline, routing, scratch);
  hd_ids free_ranges[HD_PLACE_COUNT] = {0};
  hd_heap in_use = {0};  // Ranges, by the end of their tenants.
  plan->first_uses = HD_NEW_ARRAY(arena, const hd_use *, plan->allocations.count);
  hd_sort(lives, plan->allocations.count, sizeof *lives, compare_starts);
  for (const lifetime *life = lives; life < lives + plan->allocations.count; life++) {
    hd_allocation *own = &plan->allocations.items[life->allocation];
    while (in_use.count && in_use.items[0].key <= life->first) {
      uint32_t range = hd_heap_pop(&in_use);
      HD_PUSH(scratch, free_ranges[plan->ranges.items[range].place], range);
    }
    uint32_t range = life->first_use
                         ? hd_take_free_range(plan, HD_NONE, own->bytes, &free_ranges[own->place])
                         : HD_NONE;
    hd_give_range(range, arena, plan, own);
    plan->first_uses[life->allocation] = life->first_use;
    if (life->first_use) hd_heap_push(&in_use, life->end, own->range, scratch);
  }
  hd_arena_clear(scratch);
  hd_lay_out_pools(arena, plan);
}
