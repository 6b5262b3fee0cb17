// Runs one warp: picks the group of lanes that goes next, and follows its branches.
#include <stdarg.h>
#include <string.h>

#include "engine/interpreter/state.h"

// So a loop that polls yields after some dozens of rounds. Any other does in the end, as it may
// poll in a way that does not show.
enum { BUDGET = 4096, POLL_COST = 128, MOST_BUDGETS = 64 };

void hd_park(hd_warp *w, uint32_t lanes, const hd_uop *at, hd_group_state state) {
  w->groups[w->group_count++] = (hd_lane_group){at, lanes, state};
  w->active &= ~lanes;
  if (!w->active) w->yield_rank = 0;
  if (state == HD_READY) w->yield_rank = HD_MIN(w->yield_rank, at->rank);
}

void hd_release(hd_warp *w, uint32_t lanes) {
  for (uint32_t k = w->group_count; k-- > 0;) {
    hd_lane_group group = w->groups[k];
    if (!(group.lanes & lanes)) continue;
    if (!(w->groups[k].lanes &= ~lanes)) w->groups[k] = w->groups[--w->group_count];
    hd_park(w, group.lanes & lanes, group.at + 1, HD_READY);
  }
}

uint32_t hd_lanes_in(const hd_warp *w, hd_group_state state) {
  uint32_t lanes = 0;
  for (uint32_t k = 0; k < w->group_count; k++)
    lanes |= w->groups[k].state == state ? w->groups[k].lanes : 0;
  return lanes;
}

// Makes the ready lanes at the lowest rank the active ones. NULL if none is ready.
static const hd_uop *activate(hd_warp *w) {
  const hd_uop *at = NULL;
  for (uint32_t k = 0; k < w->group_count; k++)
    if (w->groups[k].state == HD_READY && (!at || w->groups[k].at->rank < at->rank))
      at = w->groups[k].at;
  w->yield_rank = UINT32_MAX;
  for (uint32_t k = w->group_count; k-- > 0;) {
    if (w->groups[k].state != HD_READY) continue;
    if (w->groups[k].at != at) {
      w->yield_rank = HD_MIN(w->yield_rank, w->groups[k].at->rank);
      continue;
    }
    w->active |= w->groups[k].lanes;
    w->groups[k] = w->groups[--w->group_count];
  }
  return at;
}

// A handler that leaves no lane active may return any uop, and sets `yield_rank` to 0.
void hd_run_warp(hd_warp *w) {
  const char *registers = w->rows[0];
  for (const hd_uop *u; !w->cluster->has_stopped && (u = activate(w));) {
    do {
      uint32_t mask = w->active & (*(const uint32_t *)(registers + u->guard) ^ u->guard_flip);
      u = mask ? u->run(u, w, mask) : u + 1;
    } while (u->rank < w->yield_rank);
    if (w->active) hd_park(w, w->active, u, HD_READY);
  }
}

static void stop(hd_warp *w) {
  w->cluster->has_stopped = true;
  w->active = w->yield_rank = 0;
}

bool hd_spend(hd_warp *w) {
  if (--w->budget > 0) return false;
  bool has_polled = w->has_polled || ++w->budget_count % MOST_BUDGETS == 0;
  w->budget = BUDGET;
  w->has_polled = false;
  if (!hd_look_up(w->cluster->runner, w->grid, w->cluster->index)) return has_polled;
  stop(w);
  return false;
}

void hd_note_poll(hd_warp *w) {
  w->has_polled = true;
  if (w->budget > 0) w->budget -= POLL_COST;
}

HD_HANDLER(hd_do_branch) {
  bool yields = u->target->rank <= u->rank && hd_spend(w);
  if (!w->active || (mask == w->active && !yields)) return u->target;
  hd_park(w, mask, u->target, yields ? HD_YIELDED : HD_READY);
  return w->active ? u + 1 : u;
}

HD_HANDLER(hd_do_indexed_branch) {
  const hd_threaded_code *code = w->grid->code;
  const hd_ids *targets = &code->kernel->target_lists.items[u->i->target];
  HD_FOR_LANES(lane, mask) {
    uint32_t index = (uint32_t)hd_get(w, u->sources[0], lane);
    if (index >= targets->count)
      return hd_fault(u, w, lane, "jumps to target %u of %u", index, targets->count);
  }
  bool yields = hd_spend(w);
  HD_FOR_LANES(lane, mask & w->active)
  hd_park(w, 1U << lane, &code->uops[targets->items[(uint32_t)hd_get(w, u->sources[0], lane)]],
          yields ? HD_YIELDED : HD_READY);
  return u + 1;
}

HD_HANDLER(hd_do_trap) { return hd_fault(u, w, (uint32_t)__builtin_ctz(mask), "traps"); }

const hd_uop *hd_fault(const hd_uop *u, hd_warp *w, uint32_t lane, const char *format, ...) {
  const hd_threaded_code *code = w->grid->code;
  hd_kernel_fault *fault = &w->cluster->runner->fault;
  va_list args;
  va_start(args, format);
  hd_print(fault->text, sizeof fault->text, format, args);
  va_end(args);
  fault->where = u->i->token;
  memcpy(fault->block, w->block->id, sizeof fault->block);
  for (uint32_t axis = 0; axis < 3; axis++) fault->thread[axis] = w->tids[axis][lane];
  for (uint32_t k = 0; k < HD_WATCHED_COUNT; k++)
    if ((fault->is_known[k] = code->is_watched[k]))
      fault->watched[k] = hd_get(w, code->watched[k], lane);
  hd_keep_fault(w->cluster->runner, w->grid, w->cluster->index);
  stop(w);
  return u;
}
