// A plan orders the uses of its own buffers, but knows nothing of the caller's memory: one replay's
// output may be the next one's input. So each launch is held against the recent replays that may
// still be running, and follows the latest that it has memory in common with.
#include "engine/api/exec/bindings.h"

#include <string.h>

hd_bindings hd_bindings_make(const hd_layout *layout, hd_arena *arena) {
  uint32_t count = layout->ports.count;
  hd_bindings all = {.layout = layout, .slots = HD_NEW_ARRAY(arena, hd_slot, layout->slot_count)};
  hd_binding *bindings = HD_NEW_ARRAY(arena, hd_binding, (size_t)count * layout->slot_count);
  for (uint32_t s = 0; s < layout->slot_count; s++)
    all.slots[s] = (hd_slot){.bindings = bindings + (size_t)s * count,
                             .lacks_value = HD_NEW_ARRAY(arena, bool, count)};
  for (uint32_t i = 0; i < HD_RECENT_COUNT; i++)
    all.recent[i] = HD_NEW_ARRAY(arena, hd_binding, count);
  return all;
}

static uint64_t slots_of(const hd_bindings *all, uint32_t slot, uint32_t port) {
  return all->layout->ports.items[port].is_per_slot ? UINT64_C(1) << slot
                                                    : (UINT64_C(1) << all->layout->slot_count) - 1;
}

void hd_bindings_set(hd_bindings *all, uint32_t slot, uint32_t port, hd_binding binding) {
  HD_FOR_BITS (s, slots_of(all, slot, port)) {
    all->slots[s].bindings[port] = binding;
    all->slots[s].is_checked = false;
  }
}

void hd_bindings_set_lacking(hd_bindings *all, uint32_t slot, uint32_t port, bool lacks_value) {
  HD_FOR_BITS (s, slots_of(all, slot, port)) all->slots[s].lacks_value[port] = lacks_value;
}

// Whether two ports, bound so, have bytes in common that one of them writes.
static bool clash(const hd_port *a, const hd_binding *at_a, const hd_port *b,
                  const hd_binding *at_b) {
  uintptr_t first_a = (uintptr_t)at_a->memory, first_b = (uintptr_t)at_b->memory;
  return first_a && first_b && first_a < first_b + b->buffer->bytes &&
         first_b < first_a + a->buffer->bytes &&
         (a->buffer->role != HEDDLE_INPUT || b->buffer->role != HEDDLE_INPUT ||
          a->buffer->may_change || b->buffer->may_change);
}

static hd_status check_port(const hd_layout *layout, const hd_slot *slot, uint32_t id,
                            const char *where, hd_error *err) {
  const hd_port *ports = layout->ports.items;
  const hd_buffer *buffer = ports[id].buffer;
  if (!slot->bindings[id].memory && ports[id].allocation != HD_NONE)
    return HD_INVALID(err, buffer->pos, "'%s' is used in place, but has no memory bound to it%s",
                      buffer->name, where);
  if (!slot->bindings[id].memory && slot->lacks_value[id])
    return HD_INVALID(err, buffer->pos, "input '%s' has been given no value%s", buffer->name,
                      where);
  for (uint32_t other = 0; slot->bindings[id].memory && other < id; other++)
    if (clash(&ports[id], &slot->bindings[id], &ports[other], &slot->bindings[other]))
      return HD_INVALID(err, buffer->pos,
                        "the memory that is bound to '%s' overlaps that of '%s'%s", buffer->name,
                        ports[other].buffer->name, where);
  return HEDDLE_OK;
}

static void count_copies(const hd_port *port, hd_binding_kind kind, hd_slot *slot) {
  const hd_host_copies *copies = hd_port_copies(port);
  uint64_t *bytes = port->buffer->role == HEDDLE_INPUT ? &slot->bytes_in : &slot->bytes_out;
  for (uint32_t i = 0; i < copies->count; i++)
    *bytes += copies->items[i].nest.volume * copies->items[i].element_bytes;
  if (hd_is_staged(port, kind)) slot->bytes_staged += port->buffer->bytes;
  slot->has_copies = true;
}

static hd_status check_slot(const hd_layout *layout, hd_slot *slot, hd_error *err) {
  slot->has_bindings = slot->has_copies = false;
  slot->bytes_in = slot->bytes_out = slot->bytes_staged = 0;
  for (uint32_t id = 0; id < layout->ports.count; id++) {
    HD_TRY(check_port(layout, slot, id, layout->slot_count > 1 ? " in this slot" : "", err));
    const hd_binding *binding = &slot->bindings[id];
    slot->has_bindings |= binding->memory != NULL;
    if (hd_binding_is_copied(binding)) count_copies(&layout->ports.items[id], binding->kind, slot);
  }
  slot->is_checked = true;
  return HEDDLE_OK;
}

// A buffer that stays where it is needs nothing: the plan, or its stream of copies, orders that.
static bool must_follow(const hd_layout *layout, const hd_binding *now, const hd_binding *earlier) {
  const hd_port *ports = layout->ports.items;
  for (uint32_t a = 0; a < layout->ports.count; a++)
    for (uint32_t b = 0; now[a].memory && b < layout->ports.count; b++)
      if ((a != b || now[a].memory != earlier[b].memory) &&
          clash(&ports[a], &now[a], &ports[b], &earlier[b]))
        return true;
  return false;
}

static bool are_alike(const hd_layout *layout, const hd_binding *a, const hd_binding *b) {
  for (uint32_t id = 0; id < layout->ports.count; id++)
    if (a[id].memory != b[id].memory || a[id].kind != b[id].kind) return false;
  return true;
}

// A replay that is bound as the one before it comes after all that that one came after. One that is
// too old to be remembered is followed in any case.
static uint64_t latest_rival(const hd_bindings *all, const hd_submission *submission,
                             uint64_t finished) {
  uint64_t replay = submission->replay - 1;
  if (!submission->bindings || !all->has_recent || replay <= finished ||
      are_alike(all->layout, submission->bindings, all->recent[replay % HD_RECENT_COUNT]))
    return 0;
  for (; replay > finished; replay--)
    if (replay + HD_RECENT_COUNT == submission->replay ||
        must_follow(all->layout, submission->bindings, all->recent[replay % HD_RECENT_COUNT]))
      return replay;
  return 0;
}

hd_status hd_bindings_fill_submission(hd_bindings *all, uint64_t finished,
                                      hd_submission *submission, hd_error *err) {
  hd_slot *slot = &all->slots[submission->slot];
  if (!slot->is_checked) HD_TRY(check_slot(all->layout, slot, err));
  submission->bindings = slot->has_bindings ? slot->bindings : NULL;
  submission->all_bindings = all->slots->bindings;
  submission->has_copies = slot->has_copies;
  submission->follows = latest_rival(all, submission, finished);
  // The plan knows nothing of the copies to and from the slot's own buffers either.
  if ((slot->has_copies || slot->had_copies) &&
      slot->latest > HD_MAX(finished, submission->follows))
    submission->follows = slot->latest + HD_RECENT_COUNT < submission->replay
                              ? submission->replay - HD_RECENT_COUNT
                              : slot->latest;
  return HEDDLE_OK;
}

void hd_bindings_note_launch(hd_bindings *all, const hd_submission *submission) {
  hd_slot *slot = &all->slots[submission->slot];
  slot->latest = submission->replay;
  slot->had_copies = submission->has_copies;
  all->has_recent |= slot->has_bindings;
  for (uint32_t id = 0; all->has_recent && id < all->layout->ports.count; id++) {
    all->recent[submission->replay % HD_RECENT_COUNT][id] = slot->bindings[id];
    if (slot->bindings[id].memory) slot->lacks_value[id] = false;
  }
}
