// Where a run starts: afresh, or from what the journal of an earlier one says.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "tools/cli/paths.h"
#include "tools/cli/stream/job.h"

static uint64_t hash_text(const char *text) { return XXH3_64bits(text, strlen(text)); }

// Of several for one name, only the last counts.
static void identify_settings(const pair_list *settings, FILE *to) {
  for (size_t i = 0; i < settings->count; i++) {
    size_t last = settings->count - 1;
    while (!equal(settings->items[last].name, settings->items[i].name)) last--;
    if (last == i)
      fprintf(to, "--set %s\t%016" PRIx64 "\n", settings->items[i].name,
              hash_text(settings->items[i].value));
  }
}

// A file of items may be far too large to read twice.
static void identify_file(const char *path, FILE *to) {
  struct stat found;
  if (stat(path, &found) == 0)
    fprintf(to, "%jd %jd.%09ld", (intmax_t)found.st_size, (intmax_t)found.st_mtim.tv_sec,
            found.st_mtim.tv_nsec);
}

static void identify_source(const source *s, FILE *to) {
  fprintf(to, "the input '%s'\t", s->name);
  if (s->value)
    fprintf(to, "%016" PRIx64, (uint64_t)XXH3_64bits(s->value, s->info.bytes));
  else if (s->reader)
    identify_file(s->path, to);
  fputc('\n', to);
}

// Folders are left out, so that a run can be moved, or seen under another mount.
static void identify_sink(const sink *s, FILE *to) {
  fprintf(to, "--out %s\t%016" PRIx64 " %zu\n", s->info.name, hash_text(name_of(s->path)),
          s->item_bytes);
}

// The identity of a run, as journal.h describes it.
static char *identify(const job *j) {
  char *text;
  size_t length;
  FILE *to = open_memstream(&text, &length);
  if (!to) fail("out of host memory");
  fprintf(to, "the graph, or a file that it names,\t%016" PRIx64 "\n", j->info.fingerprint);
  identify_settings(&j->args->settings, to);
  for (size_t i = 0; i < j->args->plugin_count; i++) {
    fputs("a --plugin\t", to);
    identify_file(j->args->plugins[i], to);
    fputc('\n', to);
  }
  for (size_t i = 0; i < j->source_count; i++) identify_source(&j->sources[i], to);
  for (size_t i = 0; i < j->sink_count; i++) identify_sink(&j->sinks[i], to);
  fprintf(to, "--items\t%" PRIu64 ":%" PRIu64 "\n", j->items.first, j->items.end);
  fprintf(to, "the size of the state\t%zu\n", j->journal.snapshot_bytes);
  if (fclose(to) != 0) fail("out of host memory");
  return text;
}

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

// The journal lies beside the output whose name sorts first, in whatever order they were given.
static char *journal_path(const job *j) {
  const sink *first = NULL;
  for (const sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->target && (!first || strcmp(s->info.name, first->info.name) < 0)) first = s;
  const char *obstacle = j->has_pipe_out        ? "an output is a pipe"
                         : !first               ? "no output is a file"
                         : j->info.hidden_state ? "a kernel keeps state in a variable that no "
                                                  "'symbols' declares"
                                                : NULL;
  if (obstacle && j->args->resume) refuse("cannot resume: %s", obstacle);
  return obstacle ? NULL : join(first->target, ".resume");
}

static bool find_progress(job *j) {
  find_journal(&j->journal);
  if (!j->args->resume && j->journal.fd >= 0)
    note("starting afresh; --resume would have continued the run that left '%s'", j->journal.path);
  if (!j->args->resume) return false;
  if (read_journal(&j->journal, &j->done, j->snapshot) && j->done.count) return true;
  note("there is nothing to resume, so the run starts at the beginning");
  return false;
}

static void resume(job *j) {
  heddle_error *err;
  snapshot_head head;
  size_t bytes;
  memcpy(&head, j->snapshot, sizeof head);
  j->is_sealed = head.is_sealed;
  if (j->has_pipe_in) skip_piped_items(j, j->done.items[0].end);
  if (j->pipe_hash != head.pipe_hash)
    refuse("cannot resume: the pipe does not start with the items that it had before");
  if (j->is_sealed) j->items.end = j->done.items[0].end;
  recover_sinks(j);
  require(move_state(j, WRITE_STATE, j->snapshot, &bytes, &err), &err);
  note("resuming, with %" PRIu64 " items done", count_items(&j->done));
}

static void start_or_resume(job *j) {
  j->journal.path = journal_path(j);
  if (j->journal.path && find_progress(j)) {
    resume(j);
    return;
  }
  if (j->has_pipe_in) skip_piped_items(j, j->items.first);
  if (j->journal.path) reset_journal(&j->journal, j->team.size);
  create_sinks(j);
}

static void require_agreement(const job *j) {
  uint64_t own = hash_text(j->journal.identity), *all = allocate((size_t)j->team.size, sizeof own);
  gather_at_leader(&own, all, sizeof own);
  for (int rank = 1; !j->team.rank && rank < j->team.size; rank++)
    if (all[rank] != own)
      refuse("rank %d has another graph, other options or other files than rank 0", rank);
  free(all);
}

void prepare_outputs(job *j) {
  heddle_error *err;
  require(move_state(j, MEASURE_STATE, NULL, &j->journal.snapshot_bytes, &err), &err);
  j->snapshot = allocate(j->journal.snapshot_bytes, 1);
  j->journal.identity = identify(j);
  require_agreement(j);
  if (!j->team.rank) start_or_resume(j);
  j->needs_snapshots =
      j->journal.path && (j->has_pipe_in || j->journal.snapshot_bytes > sizeof(snapshot_head));
  broadcast_from_leader(&j->is_sealed, sizeof j->is_sealed);
  open_sinks(j);
}

void seal(job *j) {
  if (!j->journal.path) return;
  ((snapshot_head *)j->snapshot)->is_sealed = true;
  int cause = write_journal(&j->journal, &j->done, j->snapshot);
  if (cause) fail("cannot write '%s': %s", j->journal.path, strerror(cause));
}
