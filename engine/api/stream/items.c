// Items on their way through a stream. The static functions are called with its lock held.
#include "engine/api/stream/stream.h"

#include <limits.h>
#include <sched.h>
#include <time.h>

#include "engine/base/clock.h"

// A sleep is a small part of the wait so far, so that it adds as little to it.
enum { SLEEP_DIVISOR = 32, LONGEST_SLEEP_NS = 1000000 };
// Only inside this file: no item is running.
enum { DRAINED = 8 };

static hd_status failure_of(const heddle_stream *s, hd_error *err) {
  if (s->status == HEDDLE_OK) return HEDDLE_OK;
  return HD_FAIL(err, s->status, s->failure.pos, "%s", hd_error_message(&s->failure));
}

// Takes the outcome of a public call on the copy's exec. A refusal has changed nothing; any other
// failure ends the stream.
static hd_status note(heddle_stream *s, hd_graph_copy *copy, hd_status status, heddle_error **made,
                      hd_error *err) {
  hd_adopt_error(status, made, err);
  if (status == HEDDLE_OK || status == HEDDLE_INVALID) return status;
  copy->has_failed = true;
  if (s->status == HEDDLE_OK)
    s->status = HD_FAIL(&s->failure, status, err->pos, "%s", hd_error_message(err));
  return status;
}

static void poll_copy(heddle_stream *s, uint32_t id) {
  hd_graph_copy *copy = &s->copies[id];
  uint64_t finished = copy->finished;
  for (; !copy->has_failed && finished < copy->launched; finished++) {
    heddle_error *made;
    hd_error cause = {0};
    hd_status status = heddle_wait(copy->exec, finished + 1, 0, &made);
    if (status == HEDDLE_OK) continue;
    if (status != HEDDLE_TIMEOUT) note(s, copy, status, &made, &cause);
    hd_error_clear(&cause);
    break;
  }
  if (finished == copy->finished) return;
  uint64_t now_ns = hd_now_ns();
  hd_dispatcher_note_finish(&s->dispatcher, id, (uint32_t)(finished - copy->finished), now_ns);
  for (; copy->finished < finished; copy->finished++) {
    hd_result *result = copy->results[copy->finished % copy->capacity];
    result->latency_ns = now_ns - result->start_ns;
  }
  pthread_cond_broadcast(&s->changed);
}

static bool is_running(const heddle_stream *s) {
  for (uint32_t id = 0; id < s->plans.count; id++)
    if (!s->copies[id].has_failed && s->copies[id].finished < s->copies[id].launched) return true;
  return false;
}

// The copy that has the next result; NULL if none is outstanding.
static hd_graph_copy *next_copy(heddle_stream *s) {
  return s->collected < s->submitted ? &s->copies[s->order[s->collected % s->order_capacity]]
                                     : NULL;
}

// Sets *ready to the wanted events that hold now. Room that it finds is reserved.
static hd_status look(heddle_stream *s, uint32_t wanted, uint32_t *ready, hd_error *err) {
  for (uint32_t id = 0; id < s->plans.count; id++) poll_copy(s, id);
  const hd_graph_copy *next = wanted & HEDDLE_STREAM_RESULT ? next_copy(s) : NULL;
  *ready = next && next->collected < next->finished ? HEDDLE_STREAM_RESULT : 0;
  if (s->status != HEDDLE_OK)
    return *ready || (next && !next->has_failed) ? HEDDLE_OK : failure_of(s, err);
  if (wanted & HEDDLE_STREAM_ROOM) {
    if (s->reserved == HD_NONE)
      s->reserved = hd_dispatcher_choose(&s->dispatcher, s->limit - s->submitted, hd_now_ns());
    if (s->reserved != HD_NONE) *ready |= HEDDLE_STREAM_ROOM;
  }
  if (wanted & DRAINED)
    *ready = is_running(s) ? 0 : DRAINED;
  else if (s->submitted == s->limit && !next)
    *ready = HEDDLE_STREAM_ENDED;
  return HEDDLE_OK;
}

// With nothing running, only another thread's call can change anything.
static void pause_until(heddle_stream *s, uint64_t waited_ns, uint64_t now_ns,
                        uint64_t deadline_ns) {
  if (is_running(s) && waited_ns < s->spin_ns) {
    pthread_mutex_unlock(&s->lock);
    sched_yield();
    pthread_mutex_lock(&s->lock);
    return;
  }
  uint64_t sleep_ns = is_running(s) ? HD_MIN(waited_ns / SLEEP_DIVISOR, LONGEST_SLEEP_NS) : INT_MAX;
  uint64_t until_ns = HD_MIN(deadline_ns, now_ns + sleep_ns);
  struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
  pthread_cond_timedwait(&s->changed, &s->lock, &until);
}

static hd_status await(heddle_stream *s, uint32_t wanted, uint64_t timeout_ns, uint32_t *ready,
                       hd_error *err) {
  uint64_t start_ns = hd_now_ns(), deadline_ns = hd_deadline_ns(timeout_ns);
  for (;;) {
    HD_TRY(look(s, wanted, ready, err));
    if (*ready) return HEDDLE_OK;
    uint64_t now_ns = hd_now_ns();
    if (now_ns >= deadline_ns) return HEDDLE_TIMEOUT;
    pause_until(s, now_ns - start_ns, now_ns, deadline_ns);
  }
}

static hd_status await_item(heddle_stream *s, uint32_t wanted, uint64_t timeout_ns, hd_error *err) {
  uint32_t ready;
  HD_TRY(await(s, wanted, timeout_ns, &ready, err));
  if (ready != HEDDLE_STREAM_ENDED) return HEDDLE_OK;
  return HD_INVALID(err, HD_NOWHERE, "all the items within the stream's limit have been %s",
                    wanted == HEDDLE_STREAM_ROOM ? "submitted" : "collected");
}

// Ends a public call with the status of `work`, which runs under the lock and may fill in `cause`.
#define RETURN_LOCKED(s, err, work) \
  hd_error cause = {0};             \
  pthread_mutex_lock(&(s)->lock);   \
  hd_status status = (work);        \
  pthread_mutex_unlock(&(s)->lock); \
  return hd_report(status, &cause, &(s)->program->source, err)

heddle_status heddle_stream_poll(heddle_stream *stream, uint32_t wanted, uint64_t timeout_ns,
                                 uint32_t *ready, heddle_error **err) {
  if (ready) *ready = 0;
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(ready, err);
  HD_REQUIRE(wanted & HEDDLE_STREAM_ANY && wanted < DRAINED, err, "there is no such event");
  RETURN_LOCKED(stream, err, await(stream, wanted, timeout_ns, ready, &cause));
}

static hd_status limit(heddle_stream *s, uint64_t count, hd_error *err) {
  if (count < s->submitted)
    return HD_INVALID(err, HD_NOWHERE, "more items than that limit have been submitted");
  s->limit = count;
  if (count == s->submitted) s->reserved = HD_NONE, s->is_acquired = false;
  pthread_cond_broadcast(&s->changed);
  return HEDDLE_OK;
}

heddle_status heddle_stream_limit(heddle_stream *stream, uint64_t count, heddle_error **err) {
  HD_ENTER(stream, err);
  RETURN_LOCKED(stream, err, limit(stream, count, &cause));
}

static hd_status acquire(heddle_stream *s, uint64_t timeout_ns, heddle_stream_item *item,
                         hd_error *err) {
  HD_TRY(s->reserved == HD_NONE ? await_item(s, HEDDLE_STREAM_ROOM, timeout_ns, err)
                                : failure_of(s, err));
  const hd_graph_copy *copy = &s->copies[s->reserved];
  heddle_stream_item ours = {.index = s->submitted,
                             .device = s->plans.devices[s->reserved],
                             .data = copy->inputs[copy->launched % s->plans.depth]};
  s->is_acquired = hd_sized_write(item, &ours, sizeof ours);
  return HEDDLE_OK;
}

heddle_status heddle_stream_acquire(heddle_stream *stream, uint64_t timeout_ns,
                                    heddle_stream_item *item, heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(item, err);
  HD_REQUIRE(hd_has_size(item), err, "the item's `size` is not set");
  RETURN_LOCKED(stream, err, acquire(stream, timeout_ns, item, &cause));
}

static hd_status launch(heddle_stream *s, hd_graph_copy *copy, hd_result *result, hd_error *err) {
  heddle_error *made;
  uint32_t slot = (uint32_t)(copy->launched % s->plans.depth);
  for (uint32_t b = 0; b < s->program->listed_buffer_count; b++) {
    size_t bytes = s->program->buffers.items[b].bytes;
    if (result->data[b])
      HD_TRY(note(s, copy, heddle_bind(copy->exec, slot, b, result->data[b], bytes, &made), &made,
                  err));
  }
  result->start_ns = hd_now_ns();
  return note(s, copy, heddle_launch(copy->exec, slot, HEDDLE_NO_STREAM, NULL, &made), &made, err);
}

static hd_status submit(heddle_stream *s, hd_error *err) {
  HD_TRY(failure_of(s, err));
  if (!s->is_acquired) return HD_INVALID(err, HD_NOWHERE, "no item has been acquired");
  pthread_cond_broadcast(&s->changed);
  poll_copy(s, s->reserved);  // A launch that fails takes with it all that is not known to be over.
  hd_graph_copy *copy = &s->copies[s->reserved];
  hd_result *result = copy->free_results[copy->free_count - 1];
  HD_TRY(failure_of(s, err));
  HD_TRY(launch(s, copy, result, err));
  copy->free_count--;
  copy->results[copy->launched++ % copy->capacity] = result;
  s->order[s->submitted++ % s->order_capacity] = (uint8_t)s->reserved;
  hd_dispatcher_note_launch(&s->dispatcher, s->reserved, result->start_ns);
  s->reserved = HD_NONE;
  s->is_acquired = false;
  return HEDDLE_OK;
}

heddle_status heddle_stream_submit(heddle_stream *stream, heddle_error **err) {
  HD_ENTER(stream, err);
  RETURN_LOCKED(stream, err, submit(stream, &cause));
}

static hd_status collect(heddle_stream *s, uint64_t timeout_ns, heddle_stream_item *item,
                         hd_error *err) {
  const hd_graph_copy *next = next_copy(s);
  if (!next || next->collected == next->finished)
    HD_TRY(await_item(s, HEDDLE_STREAM_RESULT, timeout_ns, err));
  hd_graph_copy *lender = &s->copies[s->lender], *copy = next_copy(s);
  if (s->lent) lender->free_results[lender->free_count++] = s->lent;
  s->lender = (uint32_t)(copy - s->copies);
  s->lent = copy->results[copy->collected++ % copy->capacity];
  hd_dispatcher_note_collect(&s->dispatcher, s->lender);
  heddle_stream_item ours = {.index = s->collected++,
                             .device = s->plans.devices[s->lender],
                             .data = s->lent->data,
                             .latency_ns = s->lent->latency_ns};
  hd_sized_write(item, &ours, sizeof ours);
  pthread_cond_broadcast(&s->changed);
  return HEDDLE_OK;
}

heddle_status heddle_stream_collect(heddle_stream *stream, uint64_t timeout_ns,
                                    heddle_stream_item *item, heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(item, err);
  HD_REQUIRE(hd_has_size(item), err, "the item's `size` is not set");
  RETURN_LOCKED(stream, err, collect(stream, timeout_ns, item, &cause));
}

// ---- What all items have in common

static hd_status transfer(heddle_stream *s, uint32_t id, void *data, size_t bytes, bool to_device,
                          hd_error *err) {
  if (id >= s->program->listed_buffer_count)
    return HD_INVALID(err, HD_NOWHERE, "there is no buffer %u", id);
  const hd_buffer *buffer = &s->program->buffers.items[id];
  if (buffer->role != HEDDLE_STATE && !(to_device && buffer->is_shared))
    return HD_INVALID(
        err, HD_NOWHERE, "'%s' cannot be %s can", buffer->name,
        to_device ? "written: only state and inputs that items do not carry" : "read: only state");
  uint32_t ready;
  HD_TRY(await(s, DRAINED, HEDDLE_FOREVER, &ready, err));
  for (hd_graph_copy *copy = s->copies; copy < s->copies + s->plans.count; copy++) {
    heddle_error *made;
    hd_status status = to_device ? heddle_write(copy->exec, 0, id, data, bytes, &made)
                                 : heddle_read(copy->exec, 0, id, data, bytes, &made);
    HD_TRY(note(s, copy, status, &made, err));
  }
  return HEDDLE_OK;
}

heddle_status heddle_stream_write(heddle_stream *stream, uint32_t buffer, const void *data,
                                  size_t bytes, heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(data || !bytes, err);
  RETURN_LOCKED(stream, err, transfer(stream, buffer, (void *)data, bytes, true, &cause));
}

heddle_status heddle_stream_read(heddle_stream *stream, uint32_t buffer, void *data, size_t bytes,
                                 heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(data || !bytes, err);
  RETURN_LOCKED(stream, err, transfer(stream, buffer, data, bytes, false, &cause));
}

static hd_status set(heddle_stream *s, uint32_t scalar, const void *value, size_t bytes,
                     hd_error *err) {
  heddle_error *made;
  HD_TRY(failure_of(s, err));
  for (hd_graph_copy *copy = s->copies; copy < s->copies + s->plans.count; copy++)
    HD_TRY(note(s, copy, heddle_set(copy->exec, scalar, value, bytes, &made), &made, err));
  return HEDDLE_OK;
}

heddle_status heddle_stream_set(heddle_stream *stream, uint32_t scalar, const void *value,
                                size_t bytes, heddle_error **err) {
  HD_ENTER(stream, err);
  HD_REQUIRE_POINTERS(value, err);
  RETURN_LOCKED(stream, err, set(stream, scalar, value, bytes, &cause));
}
