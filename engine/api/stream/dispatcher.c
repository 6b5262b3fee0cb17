// An item goes to a copy with a free slot, so shares follow speed with no model at all. Measured
// periods only veto a copy, where its result would come so late that the others had run out of
// items, or of room for the results that must wait for it.
#include "engine/api/stream/dispatcher.h"

#include <math.h>

// A copy that has been passed over for this many of its periods is tried again, since one slow item
// must not condemn it.
enum { RETRY_PERIODS = 16 };
// Like copies must not veto each other on the noise in their periods.
static const double MARGIN = 0.95;
static const double NEWEST_WEIGHT = 0.25;

// An item that is overdue says more than the average does.
static double period_of(const hd_dispatcher *dispatcher, const hd_load *load, uint64_t now_ns) {
  double usual = load->period_ns ? load->period_ns : dispatcher->unit_ns / load->speed;
  if (!usual) return 1 / load->speed;
  return load->running ? fmax(usual, (double)(now_ns - load->since_ns)) : usual;
}

// How long its running items will take.
static double busy_of(const hd_dispatcher *dispatcher, const hd_load *load, uint64_t now_ns) {
  if (!load->running) return 0;
  double spent = dispatcher->unit_ns ? (double)(now_ns - load->since_ns) : 0;
  return load->running * period_of(dispatcher, load, now_ns) - spent;
}

static bool has_room(const hd_load *load) {
  return load->running < load->depth && load->running + load->waiting < load->depth + load->backlog;
}

static bool is_too_slow(const hd_dispatcher *dispatcher, const hd_load *load, uint64_t remaining,
                        uint64_t now_ns) {
  double period = period_of(dispatcher, load, now_ns), overtaking = 0;
  double due = MARGIN * (busy_of(dispatcher, load, now_ns) + period);
  bool is_retried = !load->running && (!load->period_ns ||
                                       (double)(now_ns - load->since_ns) > RETRY_PERIODS * period);
  for (const hd_load *other = dispatcher->loads; other < dispatcher->loads + dispatcher->count;
       other++) {
    if (other == load) continue;
    double count =
        floor((due - busy_of(dispatcher, other, now_ns)) / period_of(dispatcher, other, now_ns));
    if (count > other->depth + other->backlog && !is_retried) return true;
    overtaking += fmax(count, 0);
  }
  return overtaking >= (double)remaining;
}

// The copy whose result would come first is never vetoed, so a stream cannot stall.
uint32_t hd_dispatcher_choose(const hd_dispatcher *dispatcher, uint64_t remaining,
                              uint64_t now_ns) {
  uint32_t best = HD_NONE;
  double best_free = 0;
  for (uint32_t h = 0; remaining && h < dispatcher->count; h++) {
    const hd_load *load = &dispatcher->loads[h];
    if (!has_room(load) || is_too_slow(dispatcher, load, remaining, now_ns)) continue;
    double free_in =
        load->running ? busy_of(dispatcher, load, now_ns) : -(double)(now_ns - load->since_ns);
    if (best != HD_NONE && free_in >= best_free) continue;
    best = h;
    best_free = free_in;
  }
  return best;
}

void hd_dispatcher_note_launch(hd_dispatcher *dispatcher, uint32_t load, uint64_t now_ns) {
  if (!dispatcher->loads[load].running++) dispatcher->loads[load].since_ns = now_ns;
}

void hd_dispatcher_note_finish(hd_dispatcher *dispatcher, uint32_t id, uint32_t count,
                               uint64_t now_ns) {
  hd_load *load = &dispatcher->loads[id];
  double sample = fmax((double)(now_ns - load->since_ns) / count, 1);
  // One that is far below the average shows that the average holds a stall, such as a warm-up.
  bool starts_afresh = !load->period_ns || sample < load->period_ns / RETRY_PERIODS;
  load->period_ns += (sample - load->period_ns) * (starts_afresh ? 1 : NEWEST_WEIGHT);
  load->running -= count;
  load->waiting += count;
  load->since_ns = now_ns;
  dispatcher->unit_ns = load->period_ns * load->speed;
}

void hd_dispatcher_note_collect(hd_dispatcher *dispatcher, uint32_t load) {
  dispatcher->loads[load].waiting--;
}
