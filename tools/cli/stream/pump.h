// A pump is the three threads that move one rank's items from the inputs, through the stream, onto
// the disk. See job.h.
#ifndef HEDDLE_STREAM_PUMP_H
#define HEDDLE_STREAM_PUMP_H

#include <pthread.h>

#include "tools/cli/stream/job.h"
#include "tools/cli/stream/summary.h"

typedef struct {
  job *job;
  pthread_t feeder, writer, checkpointer;
  latencies latencies;  // The writer's.
  char *next_snapshot;  // Becomes job->snapshot once its items are on disk.

  pthread_mutex_t lock;  // Over what follows, and job->done.
  pthread_cond_t changed;
  // A claimed item is in `to_feed` until it is read, and in `to_write` until it moves to `written`.
  // It moves on to `to_sync` once it can be recorded. When it is synced it moves to job->done on
  // the leader, and to `to_report` on any other rank.
  range_set to_feed, to_write, written, to_sync, to_report;
  uint64_t claimed_count, fed_count, written_count;
  bool has_all_claims;  // The leader has no more items to give.
  bool is_stopping;     // Submits no more.
  bool has_failed;      // And has complained.
  bool has_lost_data;   // A sync failed or an input changed: nothing since the last is trusted.
  bool has_fed_all;     // And a pipe has ended where it should.
  bool is_drained;      // The feeder and the writer have ended.
  bool is_settled;      // And all that they wrote has been synced.
  bool is_closing;      // Every rank has settled, so the checkpointer makes its last record.
  bool has_unrecorded;  // job->done is ahead of the journal.
  enum { NO_SNAPSHOT, SNAPSHOT_WANTED, SNAPSHOT_TAKEN } snapshot_state;
  uint64_t snapshot_count;  // Of the items that had been fed.
  double snapshot_ms;       // How long that held up the feeder.
} pump;

void start_pump(pump *p, job *j);
// For a pump that has settled. Makes the last record.
void stop_pump(pump *p);

// Called with the lock held.
void give_items(pump *p, range items);

// ---- checkpointer.c

void *run_checkpointer(void *object);
// These are called with the lock held.
void stop_feeding(pump *p, bool has_failed);
// Moves the written items to `to_sync`, if a record may end after them.
void offer_written(pump *p);
void wait_for_change(pump *p, double most_ms);
// Fills next_snapshot, between two items. Called with the lock held, which it releases meanwhile.
void take_snapshot(pump *p);

#endif
