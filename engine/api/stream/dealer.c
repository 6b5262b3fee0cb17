// An item goes to a hand with a free slot, so shares follow speed with no model at all. Measured
// periods only veto a hand, where its result would come so late that the others had run out of
// items, or of room for the results that must wait for it.
#include "engine/api/stream/dealer.h"

#include <math.h>

// A hand that has been passed over for this many of its periods is tried again, since one slow item
// must not condemn it.
enum { RETRY_PERIODS = 16 };
// Like hands must not veto each other on the noise in their periods.
static const double MARGIN = 0.95;
static const double NEWEST_WEIGHT = 0.25;

// An item that is overdue says more than the average does.
static double period_of(const hd_dealer *dealer, const hd_hand *hand, uint64_t now_ns) {
  double usual = hand->period_ns ? hand->period_ns : dealer->unit_ns / hand->speed;
  if (!usual) return 1 / hand->speed;
  return hand->running ? fmax(usual, (double)(now_ns - hand->since_ns)) : usual;
}

// How long its running items will take.
static double busy_of(const hd_dealer *dealer, const hd_hand *hand, uint64_t now_ns) {
  if (!hand->running) return 0;
  double spent = dealer->unit_ns ? (double)(now_ns - hand->since_ns) : 0;
  return hand->running * period_of(dealer, hand, now_ns) - spent;
}

static bool has_room(const hd_hand *hand) {
  return hand->running < hand->depth && hand->running + hand->waiting < hand->depth + hand->backlog;
}

static bool is_too_slow(const hd_dealer *dealer, const hd_hand *hand, uint64_t remaining,
                        uint64_t now_ns) {
  double period = period_of(dealer, hand, now_ns), overtaking = 0;
  double due = MARGIN * (busy_of(dealer, hand, now_ns) + period);
  bool is_retried = !hand->running && (!hand->period_ns ||
                                       (double)(now_ns - hand->since_ns) > RETRY_PERIODS * period);
  for (const hd_hand *other = dealer->hands; other < dealer->hands + dealer->count; other++) {
    if (other == hand) continue;
    double count = floor((due - busy_of(dealer, other, now_ns)) / period_of(dealer, other, now_ns));
    if (count > other->depth + other->backlog && !is_retried) return true;
    overtaking += fmax(count, 0);
  }
  return overtaking >= (double)remaining;
}

// The hand whose result would come first is never vetoed, so a stream cannot stall.
uint32_t hd_dealer_choose(const hd_dealer *dealer, uint64_t remaining, uint64_t now_ns) {
  uint32_t best = HD_NONE;
  double best_free = 0;
  for (uint32_t h = 0; remaining && h < dealer->count; h++) {
    const hd_hand *hand = &dealer->hands[h];
    if (!has_room(hand) || is_too_slow(dealer, hand, remaining, now_ns)) continue;
    double free_in =
        hand->running ? busy_of(dealer, hand, now_ns) : -(double)(now_ns - hand->since_ns);
    if (best != HD_NONE && free_in >= best_free) continue;
    best = h;
    best_free = free_in;
  }
  return best;
}

void hd_dealer_note_launch(hd_dealer *dealer, uint32_t hand, uint64_t now_ns) {
  if (!dealer->hands[hand].running++) dealer->hands[hand].since_ns = now_ns;
}

void hd_dealer_note_finish(hd_dealer *dealer, uint32_t id, uint32_t count, uint64_t now_ns) {
  hd_hand *hand = &dealer->hands[id];
  double sample = fmax((double)(now_ns - hand->since_ns) / count, 1);
  // One that is far below the average shows that the average holds a stall, such as a warm-up.
  bool starts_afresh = !hand->period_ns || sample < hand->period_ns / RETRY_PERIODS;
  hand->period_ns += (sample - hand->period_ns) * (starts_afresh ? 1 : NEWEST_WEIGHT);
  hand->running -= count;
  hand->waiting += count;
  hand->since_ns = now_ns;
  dealer->unit_ns = hand->period_ns * hand->speed;
}

void hd_dealer_note_collect(hd_dealer *dealer, uint32_t hand) { dealer->hands[hand].waiting--; }
