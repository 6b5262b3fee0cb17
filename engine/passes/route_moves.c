// The steps that move data. The device that holds the data pushes it: the copy then sits in the
// producer's segment, and the consumer waits for one event.
#include "engine/passes/router.h"

static uint32_t best_holder(const hd_router *r, uint32_t buffer, const hd_piece *piece,
                            uint32_t device) {
  if (piece->holders & hd_holder(device)) return device;
  if (piece->holders & hd_holder(HD_INITIAL)) return HD_INITIAL;
  uint64_t bytes =
      hd_box_volume(&piece->box) * hd_type_size(r->program->buffers.items[buffer].type);
  uint32_t best = HD_NONE;
  for (uint32_t d = 0; d < r->machine->device_count; d++) {
    if (!(piece->holders & hd_holder(d))) continue;
    if (best == HD_NONE || hd_crossing_ns(r->machine, d, device, bytes) <
                               hd_crossing_ns(r->machine, best, device, bytes))
      best = d;
  }
  return best;
}

// Fills r->sorted with the pieces, by the holder that each is best taken from.
static void sort_by_holder(hd_router *r, uint32_t buffer, const hd_pieces *pieces,
                           uint32_t device) {
  for (uint32_t holder = 0; holder <= HD_INITIAL; holder++) r->sorted[holder].count = 0;
  for (uint32_t i = 0; i < pieces->count; i++) {
    uint32_t holder = best_holder(r, buffer, &pieces->items[i], device);
    // A piece with no holder would be our bug, and the verifier would report the read.
    if (holder != HD_NONE) HD_PUSH(r->scratch, r->sorted[holder], pieces->items[i].box);
  }
  for (uint32_t holder = 0; holder <= HD_INITIAL; holder++) hd_region_merge(&r->sorted[holder]);
}

hd_step hd_fill_step(hd_router *r, const hd_use *target, uint32_t serves) {
  const hd_buffer *buffer = &r->program->buffers.items[target->view.buffer];
  hd_map map = {buffer->init, {.buffer = target->view.buffer, .box = buffer->whole}};
  hd_use use = hd_use_of(target->view.buffer, &target->view.box, target->device, HD_WRITE);
  return (hd_step){.kind = HD_STEP_FILL,
                   .device = target->device,
                   .serves = serves,
                   .uses = HD_COPY_ARRAY(r->arena, hd_use, &use, 1),
                   .use_count = 1,
                   .map = HD_COPY_ARRAY(r->arena, hd_map, &map, 1),
                   .record = HD_NONE};
}

static hd_step move_step(hd_router *r, hd_step_kind kind, hd_use to, hd_use from, uint32_t serves) {
  hd_use uses[] = {to, from};
  return (hd_step){.kind = kind,
                   .device = from.device,
                   .serves = serves,
                   .uses = HD_COPY_ARRAY(r->arena, hd_use, uses, 2),
                   .use_count = 2,
                   .record = HD_NONE};
}

static void deliver_box(hd_router *r, hd_use to, uint32_t holder, uint32_t serves) {
  hd_use from = hd_use_of(to.view.buffer, &to.view.box, holder, HD_READ);
  HD_PUSH(r->arena, r->routing.steps,
          holder == HD_INITIAL ? hd_fill_step(r, &to, serves)
                               : move_step(r, HD_STEP_TRANSFER, to, from, serves));
  hd_holdings_add(r->valid, to.view.buffer, &to.view.box, hd_holder(to.device));
}

void hd_deliver(hd_router *r, uint32_t buffer, const hd_box *box, uint32_t device,
                uint32_t serves) {
  const hd_pieces *missing = hd_holdings_find(r->valid, buffer, box, hd_holder(device));
  if (!missing->count) return;
  sort_by_holder(r, buffer, missing, device);
  for (uint32_t holder = 0; holder <= HD_INITIAL; holder++)
    for (uint32_t i = 0; i < r->sorted[holder].count; i++)
      deliver_box(r, hd_use_of(buffer, &r->sorted[holder].items[i], device, HD_WRITE), holder,
                  serves);
}

void hd_route_copy(hd_router *r, uint32_t task, uint32_t device) {
  const hd_access *accesses = r->program->tasks.items[task].accesses;
  const hd_view *target = &accesses[0].view, *source = &accesses[1].view;
  sort_by_holder(r, source->buffer, hd_holdings_find(r->valid, source->buffer, &source->box, 0),
                 device);
  for (uint32_t holder = 0; holder <= HD_INITIAL; holder++) {
    for (uint32_t i = 0; i < r->sorted[holder].count; i++) {
      const hd_box *piece = &r->sorted[holder].items[i];
      hd_use to = {hd_view_matching(target, source, piece), HD_WRITE, device, {HD_NONE, 0}};
      hd_use from = {*source, HD_READ, holder == HD_INITIAL ? device : holder, {HD_NONE, 0}};
      from.view.box = *piece;
      if (holder == HD_INITIAL) deliver_box(r, from, HD_INITIAL, task);
      hd_step step = move_step(r, HD_STEP_COPY, to, from, HD_NONE);
      HD_PUSH(r->arena, step.tasks, task);
      HD_PUSH(r->arena, r->routing.steps, step);
    }
  }
}
