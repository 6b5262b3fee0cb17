// Launches each block twice over, with the blocks inside it once. A second round shows every way in
// which one round can meet another, and further rounds of an inner block only add order.
//
// Every cell of every replica keeps its last writer and the readers since. Where a step must follow
// many, a witness that follows them all is kept, so that the next step can be checked against that.
#include "engine/ir/partition.h"
#include "engine/verify/happens_before.h"
#include "engine/verify/proofs.h"

// Readers in a list that halves of a cell share.
typedef struct reader {
  struct reader *next, *nested;  // `nested` is a whole list, in place of one instance.
  uint32_t instance;
  uint32_t witness;  // For this one and all after it in the list, or HD_NONE.
} reader;

typedef struct {
  reader *readers;   // Of all of the cell, after every write inside it.
  uint32_t writer;   // Of all of the cell, unless it is divided; or HD_NONE.
  uint32_t witness;  // For the writers of a divided cell, or HD_NONE.
  bool is_divided;
} cell;

// Every user of an allocation follows every user of the one before it in its memory range.
typedef struct {
  uint32_t allocation;
  reader *users, *earlier_users;
} range;

typedef struct {
  const hd_plan *plan;
  range *ranges;
  hd_partition partition;
  hd_cover cover;
  cell *cells;
  hd_ids *task_steps, *task_orders;  // By task: its steps; the tasks that it is ordered after.
  uint32_t *task_marks;
  hd_happens_before *hb;
  uint32_t now;
  uint32_t unordered;  // The first instance found that does not precede `now`, or HD_NONE.
  hd_arena *arena, *block_arena;
  hd_error *err;
} prover;

static uint32_t require(prover *p, uint32_t instance) {
  if (instance == HD_NONE) return HD_NONE;
  uint32_t witness = hd_hb_precedes(p->hb, instance, true);
  if (witness == HD_NONE && p->unordered == HD_NONE) p->unordered = instance;
  return witness;
}

static uint32_t recall(prover *p, uint32_t witness) {
  return witness == HD_NONE ? HD_NONE : hd_hb_precedes(p->hb, witness, false);
}

static uint32_t require_readers(prover *p, reader *list) {
  uint32_t witness = HD_NONE;
  for (reader *r = list; r; r = r->next) {
    uint32_t rest = recall(p, r->witness);
    uint32_t own = rest != HD_NONE ? rest
                   : r->nested     ? require_readers(p, r->nested)
                                   : require(p, r->instance);
    witness = hd_hb_both(p->hb, witness, own);
    if (rest != HD_NONE) break;
  }
  if (list) list->witness = witness;
  return witness;
}

static uint32_t halves_of(const prover *p, uint32_t id) {
  return p->partition.cells.items[id].halves;
}

static uint32_t require_writers(prover *p, uint32_t id) {
  cell *c = &p->cells[id];
  if (!c->is_divided) return require(p, c->writer);
  uint32_t witness = recall(p, c->witness);
  if (witness != HD_NONE) return witness;
  witness = require_writers(p, halves_of(p, id));
  return c->witness = hd_hb_both(p->hb, witness, require_writers(p, halves_of(p, id) + 1));
}

// A reader was checked against the writers before it, so following the reader is enough.
static void require_users(prover *p, uint32_t id, bool has_readers) {
  const cell *c = &p->cells[id];
  require_readers(p, c->readers);
  has_readers |= c->readers != NULL;
  for (uint32_t side = 0; c->is_divided && side < 2; side++)
    require_users(p, halves_of(p, id) + side, has_readers);
  if (!c->is_divided && !has_readers) require(p, c->writer);
}

static void add_reader(prover *p, reader **list, uint32_t instance, reader *nested) {
  reader *added = HD_NEW(p->block_arena, reader);
  *added = (reader){*list, nested, instance, HD_NONE};
  *list = added;
}

static void divide(prover *p, uint32_t id, bool is_written) {
  cell *c = &p->cells[id], *halves = &p->cells[halves_of(p, id)];
  if (!c->is_divided) {
    halves[0] = halves[1] = (cell){.writer = c->writer, .witness = HD_NONE};
    c->is_divided = true;
  }
  if (!is_written) return;
  for (uint32_t side = 0; c->readers && side < 2; side++) {
    if (halves[side].readers)
      add_reader(p, &halves[side].readers, HD_NONE, c->readers);
    else
      halves[side].readers = c->readers;
  }
  c->readers = NULL;
  c->witness = HD_NONE;
}

static range *range_of(const prover *p, const hd_use *use) {
  return &p->ranges[p->plan->allocations.items[use->address.allocation].range];
}

static void use_range(prover *p, const hd_use *use) {
  range *b = range_of(p, use);
  if (b->allocation != use->address.allocation)
    *b = (range){use->address.allocation, NULL, b->users};
  require_readers(p, b->earlier_users);
  add_reader(p, &b->users, p->now, NULL);
}

static void apply_use(prover *p, const hd_use *use) {
  if (use->address.allocation == HD_NONE) return;
  use_range(p, use);
  bool writes = use->mode & HD_WRITE;
  hd_partition_cover(&p->partition, hd_use_replica(p->plan->program, use), &use->view.box, p->arena,
                     &p->cover);
  for (uint32_t i = 0; i < p->cover.above.count; i++) divide(p, p->cover.above.items[i], writes);
  for (uint32_t i = 0; i < p->cover.inside.count; i++) {
    uint32_t id = p->cover.inside.items[i];
    if (writes) {
      require_users(p, id, false);
      p->cells[id] = (cell){.writer = p->now, .witness = HD_NONE};
    } else {
      require_writers(p, id);
      add_reader(p, &p->cells[id].readers, p->now, NULL);
    }
  }
}

static hd_status unordered(const prover *p, const hd_step *step, uint32_t earlier,
                           const char *why) {
  const hd_program *program = p->plan->program;
  return HD_OBJECT(p->err, hd_step_pos(program, step),
                   "'%s' may start before '%s' has ended, although %s",
                   hd_step_name(program, step, p->arena),
                   hd_step_name(program, &p->plan->steps.items[earlier], p->arena), why);
}

// A task with no work may have no step. What it was ordered after then takes its place.
static hd_status check_orders(prover *p, uint32_t step, uint32_t task) {
  hd_ids pending = {0};
  if (p->task_orders[task].count) HD_PUSH(p->block_arena, pending, task);
  while (pending.count) {
    const hd_ids *sources = &p->task_orders[pending.items[--pending.count]];
    for (const uint32_t *source = sources->items; source < sources->items + sources->count;
         source++) {
      if (p->task_marks[*source] == step) continue;
      p->task_marks[*source] = step;
      const hd_ids *steps = &p->task_steps[*source];
      if (!steps->count) HD_PUSH(p->block_arena, pending, *source);
      for (const uint32_t *s = steps->items; s < steps->items + steps->count; s++)
        if (*s > step || require(p, hd_hb_latest_of(p->hb, *s)) == HD_NONE)
          return unordered(p, &p->plan->steps.items[step], *s, "it comes 'after' it");
    }
  }
  return HEDDLE_OK;
}

static hd_status check_step(prover *p, uint32_t id, bool with_orders) {
  const hd_step *step = &p->plan->steps.items[id];
  p->now = hd_hb_add_step(p->hb, id);
  // A map may read what it writes, and its target comes first.
  for (uint32_t i = step->use_count; i-- > 0;) {
    apply_use(p, &step->uses[i]);
    if (p->unordered == HD_NONE) continue;
    const char *name = p->plan->program->buffers.items[step->uses[i].view.buffer].name;
    return unordered(p, step, hd_hb_step_of(p->hb, p->unordered),
                     hd_format(p->arena, "both use the memory of '%s' on %s", name,
                               hd_place_name(step->uses[i].place, p->arena)));
  }
  for (uint32_t i = 0; with_orders && i < step->tasks.count; i++)
    HD_TRY(check_orders(p, id, step->tasks.items[i]));
  return HEDDLE_OK;
}

static void forget_uses(prover *p, const hd_plan_block *block) {
  const hd_plan *plan = p->plan;
  for (uint32_t s = plan->segments.items[block->first].first;
       s < plan->segments.items[block->end - 1].end; s++) {
    const hd_step *step = &plan->steps.items[s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++) {
      uint32_t root = p->partition.roots[hd_use_replica(plan->program, use)].cell;
      if (use->address.allocation == HD_NONE) continue;
      p->cells[root] = (cell){.writer = HD_NONE, .witness = HD_NONE};
      *range_of(p, use) = (range){0};
    }
  }
}

static hd_status check_block(prover *p, uint32_t id) {
  enum { LAPS = 2 };
  const hd_plan_block *block = &p->plan->blocks[id];
  if (block->first == block->end || (id && p->plan->program->blocks.items[id].rounds == 1))
    return HEDDLE_OK;
  hd_arena_clear(p->block_arena);
  hd_hb_restart(p->hb, block, LAPS);
  forget_uses(p, block);
  for (uint32_t lap = 0; lap < LAPS; lap++) {
    for (uint32_t segment = block->first; segment < block->end; segment++) {
      hd_hb_start_segment(p->hb, segment);
      for (uint32_t s = p->plan->segments.items[segment].first;
           s < p->plan->segments.items[segment].end; s++)
        HD_TRY(check_step(p, s, id == 0 && lap == 0));
      hd_hb_end_segment(p->hb);
    }
  }
  return HEDDLE_OK;
}

hd_status hd_prove_order(const hd_plan *plan, hd_arena *arena, hd_error *err) {
  const hd_program *program = plan->program;
  prover p = {.plan = plan,
              .ranges = HD_NEW_ARRAY(arena, range, plan->ranges.count),
              .task_steps = HD_NEW_ARRAY(arena, hd_ids, program->tasks.count),
              .task_orders = HD_NEW_ARRAY(arena, hd_ids, program->tasks.count),
              .task_marks = hd_new_ids(arena, program->tasks.count),
              .hb = hd_hb_create(plan, arena),
              .unordered = HD_NONE,
              .arena = arena,
              .block_arena = hd_arena_child(arena),
              .err = err};
  hd_space_boxes boxes = {0};
  for (uint32_t s = 0; s < plan->steps.count; s++) {
    const hd_step *step = &plan->steps.items[s];
    for (const hd_use *use = step->uses; use < step->uses + step->use_count; use++)
      HD_PUSH(arena, boxes, (hd_space_box){hd_use_replica(program, use), &use->view.box});
    for (uint32_t i = 0; i < step->tasks.count; i++)
      HD_PUSH(arena, p.task_steps[step->tasks.items[i]], s);
  }
  for (uint32_t i = 0; i < program->orders.count; i++)
    HD_PUSH(arena, p.task_orders[program->orders.items[i].to], program->orders.items[i].from);
  p.partition = hd_partition_build(&boxes, hd_replica_count(program), arena);
  p.cells = HD_NEW_ARRAY(arena, cell, p.partition.cells.count);
  for (uint32_t b = 0; b < program->blocks.count; b++) HD_TRY(check_block(&p, b));
  return HEDDLE_OK;
}
