// A ring of slots. A slot has its inputs until its first result comes, and then has that. Only the
// listener's thread frees inputs, so it may read them without the lock.
#include "tools/cli/network/window.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "tools/cli/stream/ranges.h"
#include "tools/cli/threads.h"
#include "tools/cli/timing.h"

static const double USUAL_BYTES = 1 << 30, FEWEST_SLOTS = 4, MOST_SLOTS = 1 << 16;

typedef struct {
  char *inputs, *result;
  uint64_t index;
  unsigned loan_count, fault_count;
  double submitted_ms, lent_ms, finished_ms;
} slot;

struct window {
  const layout *layouts;
  uint32_t capacity;
  int event_fd;
  char *acquired, *collected;  // The feeder's block, and the writer's...
  void **inputs, **outputs;    // ...and the buffers in them, by id.

  pthread_mutex_t lock;  // Over what follows.
  pthread_cond_t has_room, has_result;
  slot *slots;
  uint64_t first, end;  // The numbers of the items in the ring.
  range_set waiting;    // For a worker.
  uint64_t demand;
  bool is_signalled, has_ended, is_early, is_closed, has_failed;
};

window *create_window(const layout layouts[BLOCK_COUNT], uint32_t buffer_count, uint32_t capacity) {
  double bytes = fmax((double)layouts[ITEM_BLOCK].bytes, (double)layouts[RESULT_BLOCK].bytes);
  if (!capacity)
    capacity = (uint32_t)fmin(fmax(USUAL_BYTES / fmax(bytes, 1), FEWEST_SLOTS), MOST_SLOTS);
  window *w = allocate(1, sizeof *w);
  *w = (window){.layouts = layouts,
                .capacity = capacity,
                .inputs = allocate(buffer_count, sizeof(void *)),
                .outputs = allocate(buffer_count, sizeof(void *)),
                .slots = allocate(capacity, sizeof(slot)),
                .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  if (w->event_fd < 0) fail("cannot make an eventfd: %s", strerror(errno));
  init_timed_cond(&w->has_room);
  init_timed_cond(&w->has_result);
  pthread_mutex_init(&w->lock, NULL);
  return w;
}

static slot *slot_of(const window *w, uint64_t number) { return &w->slots[number % w->capacity]; }

// NULL once the item has its result.
static slot *find_unfinished(const window *w, uint64_t number) {
  return number >= w->first && slot_of(w, number)->inputs ? slot_of(w, number) : NULL;
}

void destroy_window(window *w) {
  for (uint64_t number = w->first; number < w->end; number++) {
    free(slot_of(w, number)->inputs);
    free(slot_of(w, number)->result);
  }
  pthread_cond_destroy(&w->has_room);
  pthread_cond_destroy(&w->has_result);
  pthread_mutex_destroy(&w->lock);
  close(w->event_fd);
  clear_ranges(&w->waiting);
  free(w->acquired);
  free(w->collected);
  free(w->inputs);
  free(w->outputs);
  free(w->slots);
  free(w);
}

static void add_waiting(window *w, uint64_t number) {
  add_range(&w->waiting, (range){number, .end = number + 1});
}

static bool has_room(const window *w) {
  return w->end - w->first < w->capacity && count_items(&w->waiting) <= w->demand;
}

static void offer_room(window *w) {
  if (has_room(w)) pthread_cond_signal(&w->has_room);
}

// ---- The feeder

heddle_status acquire_in_window(window *w, uint64_t timeout_ns, heddle_stream_item *item) {
  struct timespec until = time_after(timeout_ns);
  pthread_mutex_lock(&w->lock);
  if (!has_room(w) && !w->is_closed) pthread_cond_timedwait(&w->has_room, &w->lock, &until);
  heddle_status status = w->is_closed  ? HEDDLE_UNAVAILABLE
                         : has_room(w) ? HEDDLE_OK
                                       : HEDDLE_TIMEOUT;
  pthread_mutex_unlock(&w->lock);
  if (status != HEDDLE_OK) return status;
  if (!w->acquired) w->acquired = allocate(w->layouts[ITEM_BLOCK].bytes, 1);
  point_into_block(&w->layouts[ITEM_BLOCK], w->acquired, w->inputs);
  item->data = w->inputs;
  return HEDDLE_OK;
}

void submit_to_window(window *w, uint64_t index) {
  pthread_mutex_lock(&w->lock);
  *slot_of(w, w->end) = (slot){.inputs = w->acquired, .index = index, .submitted_ms = now_ms()};
  add_waiting(w, w->end++);
  if (!w->is_signalled) eventfd_write(w->event_fd, 1);
  w->is_signalled = true;
  pthread_mutex_unlock(&w->lock);
  w->acquired = NULL;
}

void end_window(window *w, bool is_early) {
  pthread_mutex_lock(&w->lock);
  w->has_ended = true;
  w->is_early = is_early;
  pthread_cond_signal(&w->has_result);
  pthread_mutex_unlock(&w->lock);
}

// ---- The writer

bool collect_from_window(window *w, heddle_stream_item *item) {
  free(w->collected);
  pthread_mutex_lock(&w->lock);
  slot *next = slot_of(w, w->first);
  while (!next->result && !w->is_closed && !(w->has_ended && w->first == w->end))
    pthread_cond_wait(&w->has_result, &w->lock);
  w->collected = next->result;
  if (w->collected) {
    item->latency_ns = (uint64_t)((next->finished_ms - next->submitted_ms) * 1e6);
    *next = (slot){0};
    w->first++;
    offer_room(w);
  }
  pthread_mutex_unlock(&w->lock);
  if (!w->collected) return false;
  point_into_block(&w->layouts[RESULT_BLOCK], w->collected, w->outputs);
  item->data = w->outputs;
  return true;
}

static bool read_flag(window *w, const bool *flag) {
  pthread_mutex_lock(&w->lock);
  bool value = *flag;
  pthread_mutex_unlock(&w->lock);
  return value;
}

bool has_window_failed(window *w) { return read_flag(w, &w->has_failed); }

// ---- The listener's thread

bool has_ended_early(window *w) { return read_flag(w, &w->is_early); }

int window_event_fd(const window *w) { return w->event_fd; }

void set_demand(window *w, uint64_t count) {
  pthread_mutex_lock(&w->lock);
  if (w->is_signalled) eventfd_read(w->event_fd, &(eventfd_t){0});
  w->is_signalled = false;
  w->demand = count;
  offer_room(w);
  pthread_mutex_unlock(&w->lock);
}

static void lend(slot *s) {
  s->loan_count++;
  s->lent_ms = now_ms();
}

bool lend_item(window *w, uint64_t *number) {
  pthread_mutex_lock(&w->lock);
  bool is_found = w->waiting.count && !w->is_closed;
  if (is_found) {
    *number = take_range(&w->waiting, 1).first;
    lend(slot_of(w, *number));
    offer_room(w);
  }
  pthread_mutex_unlock(&w->lock);
  return is_found;
}

bool lend_overdue_item(window *w, double patience_ms, uint64_t *number) {
  double now = now_ms();
  bool is_found = false;
  pthread_mutex_lock(&w->lock);
  for (uint64_t n = w->first; n < w->end && !is_found && !w->is_closed; n++) {
    slot *s = find_unfinished(w, n);
    is_found = s && s->loan_count && now - s->lent_ms > patience_ms * s->loan_count;
    if (!is_found) continue;
    lend(s);
    *number = n;
  }
  pthread_mutex_unlock(&w->lock);
  return is_found;
}

const char *inputs_of(window *w, uint64_t number) {
  pthread_mutex_lock(&w->lock);
  const slot *s = find_unfinished(w, number);
  const char *inputs = s ? s->inputs : NULL;
  pthread_mutex_unlock(&w->lock);
  return inputs;
}

void deliver_result(window *w, uint64_t number, char **result) {
  pthread_mutex_lock(&w->lock);
  slot *s = w->is_closed ? NULL : find_unfinished(w, number);
  if (s) {
    free(s->inputs);
    s->inputs = NULL;
    s->result = *result;
    s->finished_ms = now_ms();
    *result = NULL;
    if (number == w->first) pthread_cond_signal(&w->has_result);
  }
  pthread_mutex_unlock(&w->lock);
}

void return_item(window *w, uint64_t number) {
  pthread_mutex_lock(&w->lock);
  slot *s = find_unfinished(w, number);
  if (s && !--s->loan_count) add_waiting(w, number);
  pthread_mutex_unlock(&w->lock);
}

unsigned count_fault(window *w, uint64_t number, uint64_t *index) {
  pthread_mutex_lock(&w->lock);
  slot *s = find_unfinished(w, number);
  unsigned count = s ? ++s->fault_count : 0;
  if (s) *index = s->index;
  pthread_mutex_unlock(&w->lock);
  return count;
}

void close_window(window *w, bool has_failed) {
  pthread_mutex_lock(&w->lock);
  w->is_closed = true;
  w->has_failed |= has_failed;
  pthread_cond_signal(&w->has_room);
  pthread_cond_signal(&w->has_result);
  pthread_mutex_unlock(&w->lock);
}
