#include "tools/cli/stream/pump.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/cli/network/window.h"
#include "tools/cli/signals.h"
#include "tools/cli/threads.h"

// How long the feeder may go without a look at what the other threads want of it.
enum { PATIENCE_NS = 20000000 };

void give_items(pump *p, range items) {
  add_range(&p->to_feed, items);
  add_range(&p->to_write, items);
  p->claimed_count += items.end - items.first;
  pthread_cond_broadcast(&p->changed);
}

static void give_up(pump *p) {
  pthread_mutex_lock(&p->lock);
  stop_feeding(p, true);
  pthread_mutex_unlock(&p->lock);
}

// ---- The feeder. A stream that has failed says so to the writer too, which tells the user.

// Also takes a snapshot if the checkpointer wants one, since no item is being submitted now.
static bool should_feed(void *object) {
  pump *p = object;
  pthread_mutex_lock(&p->lock);
  if (p->snapshot_state == SNAPSHOT_WANTED) take_snapshot(p);
  bool is_stopping = p->is_stopping || caught_signal();
  pthread_mutex_unlock(&p->lock);
  return !is_stopping;
}

// False where there will be no more. *limit is the number of all that there are, once known.
static bool next_item(pump *p, uint64_t *index, uint64_t *limit) {
  pthread_mutex_lock(&p->lock);
  while (!p->to_feed.count && !p->has_all_claims && !p->is_stopping)
    pthread_cond_wait(&p->changed, &p->lock);
  range next = take_range(&p->to_feed, 1);
  if (p->has_all_claims) *limit = p->claimed_count;
  pthread_mutex_unlock(&p->lock);
  *index = next.first;
  return next.end > next.first;
}

static read_outcome submit_item(const job *j, uint64_t index) {
  heddle_error *err;
  if (j->window) {
    submit_to_window(j->window, index);
    return READ_DONE;
  }
  heddle_status status = heddle_stream_submit(j->stream, &err);
  if (status == HEDDLE_INVALID && !succeeds(status, &err)) return READ_FAILED;
  heddle_error_destroy(err);
  return status == HEDDLE_OK ? READ_DONE : READ_STOPPED;
}

static read_outcome feed_item(pump *p, uint64_t index) {
  job *j = p->job;
  heddle_stream_item item = {.size = sizeof item};
  heddle_status status = HEDDLE_TIMEOUT;
  while (status == HEDDLE_TIMEOUT && should_feed(p))
    status = j->window ? acquire_in_window(j->window, PATIENCE_NS, &item)
                       : heddle_stream_acquire(j->stream, PATIENCE_NS, &item, NULL);
  if (status != HEDDLE_OK) return READ_STOPPED;
  uint64_t hash = j->pipe_hash;
  read_outcome outcome = read_item(j, index, item.data, &hash, should_feed, p);
  if (outcome == READ_DONE) outcome = submit_item(j, index);
  if (outcome != READ_DONE) return outcome;
  j->pipe_hash = hash;
  pthread_mutex_lock(&p->lock);
  p->fed_count++;
  pthread_mutex_unlock(&p->lock);
  return READ_DONE;
}

static void *run_feeder(void *object) {
  pump *p = object;
  heddle_error *err;
  read_outcome outcome = READ_DONE;
  uint64_t index, limit = UINT64_MAX, told_limit = limit;
  while (outcome == READ_DONE && next_item(p, &index, &limit)) {
    if (limit != told_limit) require(heddle_stream_limit(p->job->stream, limit, &err), &err);
    told_limit = limit;
    outcome = feed_item(p, index);
  }
  if (outcome == READ_DONE)
    outcome = p->fed_count == limit ? read_end(p->job, should_feed, p) : READ_STOPPED;
  pthread_mutex_lock(&p->lock);
  p->has_fed_all = outcome == READ_ENDED;
  if (outcome == READ_FAILED) stop_feeding(p, true);
  pthread_mutex_unlock(&p->lock);
  if (p->job->window) end_window(p->job->window, outcome != READ_ENDED);
  require(heddle_stream_limit(p->job->stream, p->fed_count, &err), &err);
  return NULL;
}

// ---- The writer

// Waits for the next result. A failure has been told.
static read_outcome collect_result(const job *j, heddle_stream_item *item) {
  heddle_error *err;
  uint32_t ready;
  if (j->window) {
    if (collect_from_window(j->window, item)) return READ_DONE;
    return has_window_failed(j->window) ? READ_FAILED : READ_ENDED;
  }
  if (!succeeds(heddle_stream_poll(j->stream, HEDDLE_STREAM_RESULT, HEDDLE_FOREVER, &ready, &err),
                &err))
    return READ_FAILED;
  if (ready == HEDDLE_STREAM_ENDED) return READ_ENDED;
  return succeeds(heddle_stream_collect(j->stream, 0, item, &err), &err) ? READ_DONE : READ_FAILED;
}

static bool write_result(pump *p, const heddle_stream_item *item) {
  pthread_mutex_lock(&p->lock);
  range next = take_range(&p->to_write, 1);
  pthread_mutex_unlock(&p->lock);
  if (!write_item(p->job, next.first, item->data, &next.checksum)) return false;
  add_latency(&p->latencies, item->latency_ns);
  pthread_mutex_lock(&p->lock);
  add_range(&p->written, next);
  p->written_count++;
  offer_written(p);
  pthread_mutex_unlock(&p->lock);
  return true;
}

static void *run_writer(void *object) {
  pump *p = object;
  heddle_stream_item item = {.size = sizeof item};
  read_outcome outcome = collect_result(p->job, &item);
  while (outcome == READ_DONE && write_result(p, &item)) outcome = collect_result(p->job, &item);
  if (outcome != READ_ENDED) give_up(p);
  pthread_join(p->feeder, NULL);
  pthread_mutex_lock(&p->lock);
  p->is_drained = true;
  pthread_cond_broadcast(&p->changed);
  pthread_mutex_unlock(&p->lock);
  return NULL;
}

void start_pump(pump *p, job *j) {
  *p = (pump){.job = j, .next_snapshot = allocate(j->snapshot_bytes, 1)};
  init_timed_cond(&p->changed);
  pthread_mutex_init(&p->lock, NULL);
  start_thread(&p->feeder, run_feeder, p);
  start_thread(&p->writer, run_writer, p);
  start_thread(&p->checkpointer, run_checkpointer, p);
}

void stop_pump(pump *p) {
  pthread_mutex_lock(&p->lock);
  p->is_closing = true;
  pthread_cond_broadcast(&p->changed);
  pthread_mutex_unlock(&p->lock);
  pthread_join(p->writer, NULL);
  pthread_join(p->checkpointer, NULL);
  pthread_cond_destroy(&p->changed);
  pthread_mutex_destroy(&p->lock);
  clear_ranges(&p->to_feed);
  clear_ranges(&p->to_write);
  clear_ranges(&p->written);
  clear_ranges(&p->to_sync);
  clear_ranges(&p->to_report);
  free(p->next_snapshot);
}
