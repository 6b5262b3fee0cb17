// A worker holds enough items to keep it busy, and as many more as it did in the last heartbeat, so
// a slow one holds few. They go back when it leaves, falls silent or breaks the protocol. One that
// is heard keeps its items however long they take, but an idle worker gets a copy of one that is
// overdue, like MapReduce's backup tasks. So a device that hangs does not hold up the run.
#include "tools/cli/network/listener.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tools/cli/network/terms.h"
#include "tools/cli/network/window.h"
#include "tools/cli/signals.h"
#include "tools/cli/threads.h"
#include "tools/cli/timing.h"

enum { MOST_WORKERS = 1000, MOST_FAULTS = 2, BATCH = 256, IDLE_MS = 20, BLOCKED_MS = 1 };
// An item is overdue after OVERDUE_FACTOR times what the idle worker takes for one.
static const double OVERDUE_FACTOR = 3, LEAST_OVERDUE_MS = 1000, FAREWELL_MS = 1000;

typedef struct {
  uint64_t number;
  double lent_ms;
} loan;

typedef struct {
  route route;
  worker_tally tally;
  // While it compiles it is silent, and holds nothing.
  enum { COMPILING, TAKING_SHARED, WORKING, DISMISSED, GONE } stage;
  bool is_cut_off;  // Its last messages may still be unread.
  uint32_t slot_count, credit, recent_count;
  double heard_ms, latency_ms, look_ms;  // The last is when to look for overdue items again.
  loan loans[MOST_HELD];                 // A ring, in the order of sending.
  uint32_t first_loan, loan_count;
  bool is_sending;  // The last loan, of which...
  size_t sent;      // ...so many bytes have gone; or as many of the shared inputs.
  char *result;     // Of the first loan, of which...
  size_t received;  // ...so many have come.
} peer;

struct listener {
  channel *channel;
  window *window;
  layout layouts[BLOCK_COUNT];
  json_t *fingerprint;
  char *job_text, *shared;
  double timeout_ms, beat_ms;
  pthread_t thread;
  _Atomic enum { RUNNING, STOPPED, COMPLETE } outcome;
  peer *peers[MOST_WORKERS];
  size_t peer_count, turn;  // The second is the peer that the next item is offered to first.
  worker_tallies tallies;
  offer first_offer;
  bool has_mixed_backends;
};

static message text_message(message_kind kind, const char *text) {
  return (message){kind, .data = text, .bytes = strlen(text)};
}

static loan *loan_at(peer *p, uint32_t i) { return &p->loans[(p->first_loan + i) % MOST_HELD]; }

static bool is_active(const peer *p) { return p->stage == TAKING_SHARED || p->stage == WORKING; }

// ---- Leaving

static void add_tally(worker_tallies *all, const worker_tally *more) {
  for (size_t i = 0; i < all->count; i++) {
    if (!equal(all->items[i].name, more->name)) continue;
    all->items[i].items += more->items;
    return;
  }
  all->items = reallocate(all->items, all->count + 1, sizeof *more);
  all->items[all->count++] = *more;
}

// `how` may be NULL.
static void drop(listener *l, peer *p, const char *how) {
  if (how && p->stage != DISMISSED && p->loan_count)
    note("worker %s %s; its %u item%s will go to others", p->tally.name, how, p->loan_count,
         p->loan_count == 1 ? "" : "s");
  else if (how && p->stage != DISMISSED)
    note("worker %s %s", p->tally.name, how);
  for (; p->loan_count; p->loan_count--)
    return_item(l->window, loan_at(p, p->loan_count - 1)->number);
  if (p->tally.items) add_tally(&l->tallies, &p->tally);
  p->stage = GONE;
}

static void expel(listener *l, peer *p, const char *reason) {
  char how[160];
  snprintf(how, sizeof how, "is refused: %s", reason);
  send_on_channel(l->channel, &p->route, text_message(REFUSAL, reason));
  drop(l, p, how);
}

static void forget_gone(listener *l) {
  size_t kept = 0;
  for (size_t i = 0; i < l->peer_count; i++) {
    peer *p = l->peers[i];
    if (p->stage != GONE) {
      l->peers[kept++] = p;
      continue;
    }
    free(p->result);
    free(p);
  }
  l->peer_count = kept;
}

static bool send_to(listener *l, peer *p, message m) {
  send_outcome outcome = send_on_channel(l->channel, &p->route, m);
  p->is_cut_off |= outcome == PEER_GONE;
  return outcome == SENT;
}

// ---- Receiving. Those that return a bool give false for a message that breaks the protocol.

static void greet(listener *l, const route *from, const message *m) {
  const char *reason = m->kind == MALFORMED            ? "it does not speak this release's protocol"
                       : l->peer_count == MOST_WORKERS ? "the listener has no room for more workers"
                                                       : NULL;
  if (m->kind == LEAVE) return;
  if (reason || m->kind != HELLO) {
    send_on_channel(l->channel, from,
                    reason ? text_message(REFUSAL, reason) : (message){.kind = RESET});
    return;
  }
  peer *p = l->peers[l->peer_count++] = allocate(1, sizeof *p);
  p->route = *from;
  copy_printable(p->tally.name, sizeof p->tally.name, m->data, m->bytes);
  send_to(l, p, text_message(JOB, l->job_text));
}

static bool take_ready(listener *l, peer *p, const message *m) {
  offer o;
  if (p->stage != COMPILING) return false;
  const char *reason = parse_ready(m, l->fingerprint, &o);
  if (reason) {
    expel(l, p, reason);
    return true;
  }
  p->stage = TAKING_SHARED;
  p->credit = p->slot_count = o.slot_count;
  memcpy(p->tally.devices, o.devices, sizeof o.devices);
  note("worker %s has joined, with %s", p->tally.name, o.devices);
  if (!l->first_offer.slot_count) l->first_offer = o;
  if (!l->has_mixed_backends && (l->has_mixed_backends = !equal(o.backend, l->first_offer.backend)))
    note("some workers have GPUs and some have cpu devices, whose results may differ in rounding");
  return true;
}

static bool take_result(listener *l, peer *p, const message *m) {
  size_t bytes = l->layouts[RESULT_BLOCK].bytes;
  if (p->loan_count == p->is_sending || m->number != loan_at(p, 0)->number ||
      !is_next_piece(m, bytes, p->received))
    return false;
  if (!p->result) p->result = allocate(bytes, 1);
  memcpy(p->result + p->received, m->data, m->bytes);
  if ((p->received += m->bytes) < bytes) return true;
  deliver_result(l->window, m->number, &p->result);
  p->tally.items += !p->result;
  p->latency_ms = p->heard_ms - loan_at(p, 0)->lent_ms;
  p->received = 0;
  p->first_loan++;
  p->loan_count--;
  p->recent_count++;
  return true;
}

// The fault may be the worker's or the item's, so another worker tries, if there is one.
static bool take_fault(listener *l, peer *p, const message *m) {
  char text[1024];
  uint32_t at = 0;
  uint64_t index;
  while (at < p->loan_count && loan_at(p, at)->number != m->number) at++;
  if (at == p->loan_count) return false;
  copy_printable(text, sizeof text, m->data, m->bytes);
  unsigned count = count_fault(l->window, m->number, &index);
  bool is_alone = true;
  for (size_t i = 0; i < l->peer_count; i++)
    is_alone &= l->peers[i] == p || l->peers[i]->stage == GONE;
  bool is_fatal = count >= MOST_FAULTS || (count && is_alone);
  if (count)
    (is_fatal ? complain : note)("item %" PRIu64 " failed on worker %s: %s", index, p->tally.name,
                                 text);
  if (is_fatal) close_window(l->window, true);
  drop(l, p, is_fatal ? NULL : "has failed");
  return true;
}

static bool take_message(listener *l, peer *p, const message *m) {
  p->heard_ms = now_ms();
  if (m->kind == LEAVE) drop(l, p, "has left");
  if (m->kind == LEAVE || m->kind == HEARTBEAT || p->stage == DISMISSED) return true;
  return m->kind == READY    ? take_ready(l, p, m)
         : m->kind == RESULT ? take_result(l, p, m)
                             : m->kind == FAULT && take_fault(l, p, m);
}

static peer *find_peer(const listener *l, const route *r) {
  for (size_t i = 0; i < l->peer_count; i++) {
    peer *p = l->peers[i];
    if (p->stage != GONE && p->route.bytes == r->bytes && !memcmp(p->route.id, r->id, r->bytes))
      return p;
  }
  return NULL;
}

static void drop_cut_off(listener *l) {
  for (size_t i = 0; i < l->peer_count; i++)
    if (l->peers[i]->is_cut_off && l->peers[i]->stage != GONE)
      drop(l, l->peers[i],
           l->peers[i]->stage == COMPILING ? "has gone before it was ready"
                                           : "has lost its connection");
}

static void receive_some(listener *l) {
  route from;
  message m;
  for (size_t i = 0; i < BATCH + l->peer_count; i++) {
    if (!receive_on_channel(l->channel, &from, &m)) {
      drop_cut_off(l);
      return;
    }
    peer *p = find_peer(l, &from);
    if (!p)
      greet(l, &from, &m);
    else if (!take_message(l, p, &m))
      expel(l, p, "it sent a malformed message");
  }
}

// ---- Sending

// Goes on from p->sent. False if the rest must wait.
static bool send_block(listener *l, peer *p, message m, const char *block, size_t bytes) {
  do {
    m.offset = p->sent;
    m.data = block + p->sent;
    m.bytes = piece_bytes(bytes, p->sent);
    if (!send_to(l, p, m)) return false;
  } while ((p->sent += m.bytes) < bytes);
  return true;
}

static bool lend_overdue(listener *l, peer *p, uint64_t *number) {
  if (p->loan_count || now_ms() < p->look_ms) return false;
  if (lend_overdue_item(l->window, fmax(OVERDUE_FACTOR * p->latency_ms, LEAST_OVERDUE_MS), number))
    return true;
  p->look_ms = now_ms() + HEARTBEAT_MS;
  return false;
}

static bool start_loan(listener *l, peer *p) {
  uint64_t number;
  if (p->loan_count >= p->credit ||
      (!lend_item(l->window, &number) && !lend_overdue(l, p, &number)))
    return false;
  *loan_at(p, p->loan_count++) = (loan){number, now_ms()};
  p->sent = 0;
  return p->is_sending = true;
}

// Whether one more item has gone to the worker, or has turned out not to be needed.
static bool send_item(listener *l, peer *p) {
  if (p->stage == TAKING_SHARED &&
      send_block(l, p, (message){.kind = SHARED}, l->shared, l->layouts[SHARED_BLOCK].bytes))
    p->stage = WORKING;
  if (p->stage != WORKING || (!p->is_sending && !start_loan(l, p))) return false;
  message m = {ITEM, .number = loan_at(p, p->loan_count - 1)->number};
  const char *inputs = inputs_of(l->window, m.number);
  if (inputs && !send_block(l, p, m, inputs, l->layouts[ITEM_BLOCK].bytes)) return false;
  p->loan_count -= !inputs;
  p->is_sending = false;
  return true;
}

// An item at a time to each worker in turn, so that a few items are spread over all.
static void send_items(listener *l) {
  for (size_t passed = 0; passed < l->peer_count;) {
    size_t next = (l->turn + passed++) % l->peer_count;
    if (!send_item(l, l->peers[next])) continue;
    l->turn = next + 1;
    passed = 0;
  }
}

// A heartbeat also finds a connection that has closed, long before its silence would tell.
static void beat(listener *l) {
  double now = now_ms();
  if (now < l->beat_ms) return;
  l->beat_ms = now + HEARTBEAT_MS;
  for (size_t i = 0; i < l->peer_count; i++) {
    peer *p = l->peers[i];
    p->credit = (uint32_t)fmin(p->slot_count + p->recent_count, MOST_HELD);
    p->recent_count = 0;
    if (is_active(p) && now - p->heard_ms > l->timeout_ms) drop(l, p, "has fallen silent");
    if (p->stage != GONE) send_to(l, p, (message){.kind = HEARTBEAT});
  }
}

// ---- The thread

static uint64_t total_credit(const listener *l) {
  uint64_t credit = 0;
  for (size_t i = 0; i < l->peer_count; i++) credit += l->peers[i]->credit;
  return credit;
}

// A ROUTER socket cannot wait for room in one worker's queue.
static void wait_for_news(listener *l) {
  bool is_blocked = false;
  for (size_t i = 0; i < l->peer_count; i++)
    is_blocked |= l->peers[i]->is_sending || l->peers[i]->stage == TAKING_SHARED;
  wait_on_channel(l->channel, (wish){.message = true, .fd = window_event_fd(l->window)},
                  is_blocked ? BLOCKED_MS : IDLE_MS);
}

// A socket that closes with messages unread may lose those that it has sent, so it waits for LEAVE.
static void dismiss_workers(listener *l) {
  for (double until_ms = now_ms() + FAREWELL_MS; l->peer_count && now_ms() < until_ms;) {
    for (size_t i = 0; i < l->peer_count; i++) {
      peer *p = l->peers[i];
      if (p->stage != DISMISSED && send_to(l, p, (message){.kind = END})) p->stage = DISMISSED;
    }
    wait_on_channel(l->channel, (wish){.message = true, .fd = -1}, IDLE_MS);
    receive_some(l);
    forget_gone(l);
  }
}

static void *run_listener(void *object) {
  listener *l = object;
  while (l->outcome == RUNNING) {
    set_demand(l->window, total_credit(l));
    receive_some(l);
    beat(l);
    send_items(l);
    forget_gone(l);
    if (!total_credit(l) && (caught_signal() || has_ended_early(l->window)))
      close_window(l->window, false);
    wait_for_news(l);
  }
  for (size_t i = 0; l->outcome == STOPPED && i < l->peer_count; i++)
    send_to(l, l->peers[i], (message){.kind = RESET});
  if (l->outcome == COMPLETE) dismiss_workers(l);
  return NULL;
}

listener *create_listener(channel *c, job *j, const heddle_options *options) {
  listener *l = allocate(1, sizeof *l);
  l->channel = c;
  l->timeout_ms = j->args->timeout_ns ? (double)j->args->timeout_ns / 1e6 : USUAL_TIMEOUT_MS;
  json_t *job_json = compose_job(j, options, l->timeout_ms);
  l->fingerprint = apply_job(job_json, j->args, j->stream, l->layouts);
  l->job_text = json_dumps(job_json, JSON_COMPACT);
  json_decref(job_json);
  if (!l->job_text || !l->fingerprint) fail("out of host memory");
  if (strlen(l->job_text) > PIECE_BYTES)
    refuse("the --set options are too long for workers, which take %d KiB", PIECE_BYTES >> 10);
  uint32_t buffer_count = heddle_plan_buffer_count(heddle_stream_plan(j->stream));
  void **values = allocate(buffer_count, sizeof *values);
  for (const source *s = j->sources; s < j->sources + j->source_count; s++)
    values[s->id] = s->value;
  l->shared = allocate(l->layouts[SHARED_BLOCK].bytes, 1);
  pack_block(&l->layouts[SHARED_BLOCK], values, l->shared);
  free(values);
  j->window = l->window = create_window(l->layouts, buffer_count, j->args->window);
  bind_channel(c);
  return l;
}

void start_listener(listener *l) {
  note("listening for workers on %s", channel_address(l->channel));
  start_thread(&l->thread, run_listener, l);
}

worker_tallies finish_listener(listener *l, bool is_complete) {
  l->outcome = is_complete ? COMPLETE : STOPPED;
  pthread_join(l->thread, NULL);
  for (size_t i = 0; i < l->peer_count; i++) drop(l, l->peers[i], NULL);
  forget_gone(l);
  worker_tallies tallies = l->tallies;
  destroy_channel(l->channel);
  destroy_window(l->window);
  clear_layouts(l->layouts);
  json_decref(l->fingerprint);
  free(l->job_text);
  free(l->shared);
  free(l);
  return tallies;
}
