// Read segment by segment, an executable must launch just what its plan does. Only a `repeat` may
// differ: some of its rounds may be one round of it, and the rest may follow it.
#include "engine/verify/proofs.h"

// A place among the segments and inner blocks of one block of the executable.
typedef struct {
  const hd_plan *plan;
  const hd_executable *exe;
  const hd_control_node *block;
  uint32_t item, segment;
} cursor;

static bool is_at_end(const cursor *c) { return c->item == c->block->items.count; }

// NULL at the end, and at a block.
static const hd_command_buffer *buffer_at(const cursor *c) {
  const hd_item *item = is_at_end(c) ? NULL : &c->block->items.items[c->item];
  return item && !item->is_block ? &c->exe->buffers.items[item->id] : NULL;
}

// The parts that a command buffer was cut into must follow each other.
static bool take_segment(cursor *c, uint32_t segment) {
  const hd_command_buffer *buffer = buffer_at(c),
                          *end = c->exe->buffers.items + c->exe->buffers.count;
  if (!buffer || c->segment == buffer->segments.count ||
      buffer->segments.items[c->segment++] != segment)
    return false;
  if (c->segment < buffer->segments.count) return true;
  for (c->segment = 0, c->item++; ++buffer < end && !buffer->segments.count; c->item++)
    if (buffer_at(c) != buffer) return false;
  return true;
}

static bool take_block(cursor *c, uint32_t block) {
  const hd_item *item = is_at_end(c) ? NULL : &c->block->items.items[c->item];
  if (!item || !item->is_block || item->id != block) return false;
  c->item++;
  return true;
}

static bool take_round(cursor *c, uint32_t block);

static bool take_rounds(cursor *c, uint32_t block) {
  const hd_control_block *before = &c->plan->program->blocks.items[block];
  const hd_control_node *now = &c->exe->blocks[block];
  bool is_fixed = before->kind != HD_BLOCK_REPEAT || !c->plan->blocks[block].items.count;
  uint64_t together = 0;
  if (take_block(c, block)) {
    cursor inside = {c->plan, c->exe, now, 0, 0};
    do {
      if (!take_round(&inside, block)) return false;
      together++;
    } while (!is_fixed && !is_at_end(&inside));
    if (!is_at_end(&inside) || now->kind != before->kind) return false;
  }
  if (is_fixed)
    return together == 1 && now->rounds == before->rounds &&
           now->continues_at_max == before->continues_at_max;
  if (together && now->rounds > before->rounds / together) return false;
  for (uint64_t done = together * now->rounds; done < before->rounds; done++)
    if (!take_round(c, block)) return false;
  return true;
}

static bool take_round(cursor *c, uint32_t block) {
  const hd_items *items = &c->plan->blocks[block].items;
  for (uint32_t i = 0; i < items->count; i++)
    if (!(items->items[i].is_block ? take_rounds : take_segment)(c, items->items[i].id))
      return false;
  return true;
}

hd_status hd_prove_control(const hd_plan *plan, const hd_executable *exe, hd_error *err) {
  cursor c = {plan, exe, &exe->blocks[0], 0, 0};
  if (take_round(&c, 0) && is_at_end(&c)) return HEDDLE_OK;
  return HD_OBJECT(err, HD_NOWHERE, "once lowered, it launches other segments than before");
}
