// A rank sends the leader a report and waits for the answer, one at a time, so no two sends can
// block each other. It asks for more items before it runs out, and for as many as it does in a
// moment, so a slow rank takes few. The leader reports to itself by a call.
#include "tools/cli/stream/claims.h"

#include <math.h>
#include <stdlib.h>

#include "tools/cli/signals.h"
#include "tools/cli/stream/progress.h"
#include "tools/cli/timing.h"

enum { REPORTED_RANGES = 64 };
// A claim is for CLAIM_MS of work. A rank reports every REPORT_MS, and asks again RETRY_MS after it
// was given nothing.
static const double CLAIM_MS = 100, REPORT_MS = 100, RETRY_MS = 5, POLL_MS = 1, SOLO_POLL_MS = 50;
// Like ranks must not be refused items on the noise in their rates.
static const double RATE_MARGIN = 0.9;

typedef struct {
  uint64_t wanted;         // How many more items it asks for.
  uint64_t held, written;  // Claimed and not yet written; and written in this run.
  double items_per_ms;     // 0 before the first.
  int32_t signal;
  bool has_failed, is_last;
  uint32_t range_count;
  range ranges[REPORTED_RANGES];  // On disk since the last report.
} report;

typedef struct {
  range items;
  bool has_no_more, must_stop;
} answer;

// One rank's side of the exchange.
typedef struct {
  pump *pump;
  double busy_ms, looked_ms;  // For how long it has held items, and when that was last counted.
  double reported_ms;
  bool is_waiting;   // For an answer.
  bool was_refused;  // The last answer had no items.
  bool has_left;     // Its last report has been made.

  // The leader's.
  range_set unclaimed;
  report *latest;     // By rank.
  int present_count;  // Of the ranks that have not left.
  ending ending;
} member;

// ---- The leader

// No more than would keep the rank busy for half of what is left of the run; and none if the others
// would finish all that remains before it had finished one more.
static uint64_t fair_count(const member *m, const report *own) {
  int size = m->pump->job->communicator.size;
  if (size == 1 || !own->items_per_ms) return own->wanted;
  double remaining = (double)count_items(&m->unclaimed), rate = 0, overtaking = 0;
  double due_ms = RATE_MARGIN * (double)(own->held + 1) / own->items_per_ms;
  for (const report *r = m->latest; r < m->latest + size; r++) {
    if (r->is_last) continue;
    rate += r->items_per_ms ? r->items_per_ms : own->items_per_ms;
    if (r != own) overtaking += fmax(floor(due_ms * r->items_per_ms - (double)r->held), 0);
  }
  if (overtaking >= remaining) return 0;
  return (uint64_t)fmin((double)own->wanted, ceil(remaining * own->items_per_ms / rate / 2));
}

static answer serve(member *m, int rank, const report *r) {
  report *own = &m->latest[rank];
  *own = *r;
  add_ranges(&m->pump->job->done, &(range_set){own->ranges, own->range_count, 0});
  m->pump->has_unrecorded |= r->range_count > 0;
  m->present_count -= r->is_last;
  m->ending.has_failed |= r->has_failed;
  if (r->signal) m->ending.signal = r->signal;
  answer a = {.must_stop = m->ending.has_failed || m->ending.signal};
  if (r->wanted && !a.must_stop) a.items = take_range(&m->unclaimed, fair_count(m, own));
  own->held += a.items.end - a.items.first;
  a.has_no_more = !m->unclaimed.count;
  return a;
}

static uint64_t written_by_all(const member *m) {
  uint64_t count = m->pump->written_count;
  for (int rank = 1; rank < m->pump->job->communicator.size; rank++)
    count += m->latest[rank].written;
  return count;
}

// ---- Every rank

// Until its rate is known, a rank takes two items for each device.
static uint64_t count_wanted(const member *m, const report *r) {
  const pump *p = m->pump;
  if (p->has_all_claims || p->is_stopping) return 0;
  if (p->job->communicator.size == 1) return UINT64_MAX;
  if (!r->items_per_ms) return r->held ? 0 : 2 * (uint64_t)p->job->info.device_count;
  double count = fmax(r->items_per_ms * CLAIM_MS, 1);
  return (double)(p->claimed_count - p->fed_count) < count / 2 + 1 ? (uint64_t)count : 0;
}

// False if there is nothing to say yet.
static bool compose_report(member *m, double now, report *r) {
  pump *p = m->pump;
  *r = (report){.held = p->claimed_count - p->written_count,
                .written = p->written_count,
                .items_per_ms = m->busy_ms ? (double)p->written_count / m->busy_ms : 0,
                .signal = caught_signal(),
                .has_failed = p->has_failed};
  r->wanted = count_wanted(m, r);
  double silence_ms = r->wanted ? m->was_refused * RETRY_MS : REPORT_MS;
  if (!p->is_settled && !p->to_report.count && now < m->reported_ms + silence_ms) return false;
  while (p->to_report.count && r->range_count < REPORTED_RANGES)
    r->ranges[r->range_count++] = take_range(&p->to_report, UINT64_MAX);
  m->has_left = r->is_last = p->is_settled && !p->to_report.count;
  m->reported_ms = now;
  return true;
}

static void take_answer(member *m, const answer *a) {
  pump *p = m->pump;
  m->is_waiting = false;
  m->was_refused = a->items.first == a->items.end;
  bool is_news = !m->was_refused || a->has_no_more != p->has_all_claims;
  p->has_all_claims = a->has_no_more;
  if (is_news) give_items(p, a->items);
  if (a->must_stop && !p->is_stopping) stop_feeding(p, false);
}

// The lock is released around the calls of the communicator, which may take a while.
static void send_unlocked(pump *p, int rank, const void *data, size_t bytes) {
  pthread_mutex_unlock(&p->lock);
  send_message(rank, data, bytes);
  pthread_mutex_lock(&p->lock);
}

static bool receive_unlocked(pump *p, int *rank, void *data, size_t bytes) {
  pthread_mutex_unlock(&p->lock);
  bool has_come = receive_message(rank, data, bytes);
  pthread_mutex_lock(&p->lock);
  return has_come;
}

static void lead(member *m, double now) {
  report r;
  if (!m->has_left && compose_report(m, now, &r)) {
    answer a = serve(m, 0, &r);
    take_answer(m, &a);
  }
  for (int rank; receive_unlocked(m->pump, &rank, &r, sizeof r);) {
    answer a = serve(m, rank, &r);
    if (!r.is_last) send_unlocked(m->pump, rank, &a, sizeof a);
  }
}

static void follow(member *m, double now) {
  int rank;
  answer a;
  report r;
  if (m->is_waiting && receive_unlocked(m->pump, &rank, &a, sizeof a)) take_answer(m, &a);
  if (m->is_waiting || !compose_report(m, now, &r)) return;
  send_unlocked(m->pump, 0, &r, sizeof r);
  m->is_waiting = true;
}

static void catch_up(member *m, double now) {
  pump *p = m->pump;
  if (p->claimed_count > p->written_count) m->busy_ms += now - m->looked_ms;
  m->looked_ms = now;
  if (caught_signal() && !p->is_stopping) stop_feeding(p, false);
}

ending claim_until_settled(pump *p) {
  job *j = p->job;
  member m = {.pump = p,
              .looked_ms = now_ms(),
              .unclaimed = complement(&j->done, j->items),
              .latest = allocate((size_t)j->communicator.size, sizeof(report)),
              .present_count = j->communicator.size};
  progress bar = start_progress(j, count_items(&j->done));
  pthread_mutex_lock(&p->lock);
  for (;;) {
    double now = now_ms();
    catch_up(&m, now);
    (j->communicator.rank ? follow : lead)(&m, now);
    if (j->communicator.rank ? m.has_left : !m.present_count) break;
    show_progress(&bar, written_by_all(&m), p->is_stopping);
    bool is_quiet = j->communicator.size == 1 && p->has_all_claims;
    if (!is_quiet || !p->is_settled) wait_for_change(p, is_quiet ? SOLO_POLL_MS : POLL_MS);
  }
  end_progress(&bar, written_by_all(&m));
  pthread_mutex_unlock(&p->lock);
  clear_ranges(&m.unclaimed);
  free(m.latest);
  return m.ending;
}
