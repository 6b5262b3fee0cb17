// Where a run starts: afresh, or from what the journals of an earlier one say.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "tools/cli/paths.h"
#include "tools/cli/signals.h"
#include "tools/cli/stream/job.h"

typedef enum { MEASURE_STATE, READ_STATE, WRITE_STATE } state_action;

// Copies the state to or from `snapshot`, and sets *bytes to the size of a snapshot.
static heddle_status move_state(const job *j, state_action action, char *snapshot, size_t *bytes,
                                heddle_error **err) {
  const heddle_plan *plan = heddle_stream_plan(j->stream);
  heddle_status status = HEDDLE_OK;
  *bytes = sizeof(snapshot_head);
  for (uint32_t id = 0; status == HEDDLE_OK && id < heddle_plan_buffer_count(plan); id++) {
    heddle_buffer_info info = describe_buffer(plan, id);
    if (info.role != HEDDLE_STATE) continue;
    if (action == READ_STATE)
      status = heddle_stream_read(j->stream, id, snapshot + *bytes, info.bytes, err);
    if (action == WRITE_STATE)
      status = heddle_stream_write(j->stream, id, snapshot + *bytes, info.bytes, err);
    *bytes += info.bytes;
  }
  return status;
}

heddle_status fill_snapshot(const job *j, char *snapshot, heddle_error **err) {
  size_t bytes;
  memcpy(snapshot, &(snapshot_head){.pipe_hash = j->pipe_hash}, sizeof(snapshot_head));
  return move_state(j, READ_STATE, snapshot, &bytes, err);
}

// ---- What an earlier run has left

// The records lie beside the output whose name sorts first, in whatever order they were given.
static void find_journals(job *j) {
  const sink *first = NULL;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    struct stat found;
    if (!s->part) continue;
    s->journal.path = join(heddle_output_target(s->output), ".resume");
    find_journal(&s->journal);
    if (!s->journal.run_id && lstat(s->part, &found) == 0)
      refuse("'%s' is in the way: no stream has a record of it", s->part);
    if (first && strcmp(s->info.name, first->info.name) >= 0) continue;
    first = s;
    j->journal = &s->journal;
  }
}

// Only the journal with the records tells whether a run has kept anything.
static void require_one_run(const job *j) {
  uint64_t run_id = j->journal->identity ? j->journal->run_id : 0;
  for (const sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->journal.run_id && s->journal.run_id != run_id)
      refuse(
          "'%s' was left by a stopped run with other outputs, or of another release; resume that "
          "run, or discard its items with --restart",
          s->journal.path);
}

static const char *find_reason(const job *j) {
  return j->has_pipe_out        ? "an output is a pipe"
         : !j->journal          ? "no output is a file"
         : j->info.hidden_state ? "a kernel keeps state in a variable that no 'symbols' declares"
                                : NULL;
}

// Returns the snapshot of the items that are kept, or NULL if the run is to start afresh.
static char *find_progress(job *j) {
  char *snapshot = NULL;
  if (!j->journal || j->args->restart) return NULL;
  require_one_run(j);
  if (!read_journal(j->journal, &j->done, &snapshot) || !j->done.count) {
    if (j->args->resume) note("there is nothing to resume, so the run starts at the beginning");
    free(snapshot);
    return NULL;
  }
  if (!j->args->resume)
    refuse("a stopped run has kept items, as '%s' says; %sdiscard them with --restart",
           j->journal->path, j->reason ? "" : "continue it with --resume, or ");
  return snapshot;
}

static void resume(job *j, const char *snapshot) {
  heddle_error *err;
  snapshot_head head = {0};
  size_t bytes;
  if (j->journal->snapshot_bytes >= sizeof head) memcpy(&head, snapshot, sizeof head);
  j->is_sealed = head.is_sealed;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    struct stat found;
    s->is_committed = j->is_sealed && s->part && lstat(s->part, &found) != 0;
  }
  require_identity(j, j->journal->identity);
  if (j->journal->snapshot_bytes != j->snapshot_bytes)
    refuse("cannot resume: '%s' is damaged", j->journal->path);
  memcpy(j->snapshot, snapshot, j->snapshot_bytes);
  if (j->has_pipe_in) skip_piped_items(j, j->done.items[0].end);
  if (j->pipe_hash != head.pipe_hash)
    refuse("cannot resume: the pipe does not start with the items that it had before");
  if (j->is_sealed) j->items.end = j->done.items[0].end;
  recover_parts(j, head.checksum);
  require(move_state(j, WRITE_STATE, j->snapshot, &bytes, &err), &err);
  note("resuming, with %" PRIu64 " items done", count_items(&j->done));
}

// ---- A new run

static _Noreturn void give_up(job *j, const journal *culprit, int cause) {
  if (cause == EEXIST)
    complain("another run is writing these outputs: it holds '%s'", culprit->path);
  else
    complain("cannot write '%s': %s", culprit->path, strerror(cause));
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    struct stat found;
    close_journal(&s->journal, s->part && lstat(s->part, &found) != 0);
  }
  quit(cause == EEXIST ? EXIT_BAD_INPUT : EXIT_FAILURE);
}

// All are locked before any is changed. The records go first, so that none outlasts its items. A
// run that has kept nothing hands its id on, so that a kill in here leaves the journals one run's.
static void take_journals(job *j) {
  uint64_t run_id = j->args->restart ? 0 : j->journal->run_id;
  if (!run_id && getrandom(&run_id, sizeof run_id, 0) != sizeof run_id)
    fail("cannot get a random number: %s", strerror(errno));
  int cause;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part && s->journal.fd < 0 && (cause = create_journal(&s->journal)))
      give_up(j, &s->journal, cause);
  cause = reset_journal(j->journal, run_id, j->identity, j->snapshot_bytes, j->communicator.size);
  if (cause) give_up(j, j->journal, cause);
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part && &s->journal != j->journal &&
        (cause = reset_journal(&s->journal, run_id, NULL, 0, 0)))
      give_up(j, &s->journal, cause);
}

static void start_or_resume(job *j) {
  find_journals(j);
  j->reason = find_reason(j);
  if (j->reason && j->args->resume) refuse("cannot resume: %s", j->reason);
  char *snapshot = find_progress(j);
  // The run that held the locks may have updated one.
  if (!are_sources_unchanged(j)) quit(EXIT_BAD_INPUT);
  if (snapshot) {
    resume(j, snapshot);
    free(snapshot);
    open_pipes(j);
    return;
  }
  if (j->has_pipe_in) skip_piped_items(j, j->items.first);
  open_pipes(j);
  catch_signals();
  if (j->journal) take_journals(j);
  create_parts(j);
}

void prepare_outputs(job *j) {
  heddle_error *err;
  require(move_state(j, MEASURE_STATE, NULL, &j->snapshot_bytes, &err), &err);
  j->snapshot = allocate(j->snapshot_bytes, 1);
  j->identity = identify(j);
  require_agreement(j);
  if (!j->communicator.rank) start_or_resume(j);
  j->needs_snapshots = !j->communicator.rank && !j->reason &&
                       (j->has_pipe_in || j->snapshot_bytes > sizeof(snapshot_head));
  broadcast_from_leader(&j->is_sealed, sizeof j->is_sealed);
  open_parts(j);
}

// ---- The end

void seal(job *j, uint64_t checksum) {
  if (!j->journal || j->is_sealed) return;
  snapshot_head *head = (snapshot_head *)j->snapshot;
  head->is_sealed = true;
  head->checksum = checksum;
  int cause = write_journal(j->journal, &j->done, j->snapshot);
  if (cause) fail("cannot write '%s': %s", j->journal->path, strerror(cause));
}

// The records go last, since they vouch for the other journals.
void release_outputs(job *j, bool is_complete) {
  bool is_over = is_complete || !j->done.count;
  if (!j->journal) return;
  if (is_over) remove_parts(j);
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (&s->journal != j->journal) close_journal(&s->journal, is_over);
  close_journal(j->journal, is_over);
  j->journal = NULL;
}
