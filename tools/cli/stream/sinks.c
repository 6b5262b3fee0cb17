// The outputs of a stream. A partial file has another name, and zeros for its NumPy header.
//
// Ranks on different hosts may write to one page of a file. An NFS client sends just the bytes that
// were written, unless it believes that it knows the rest of the page: from having read it, or from
// its being past the end. So the file has its full size first, and is opened only for writing.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "tools/cli/outputs.h"
#include "tools/cli/paths.h"
#include "tools/cli/signals.h"
#include "tools/cli/stream/disk.h"
#include "tools/cli/stream/job.h"

static bool has_items(const sink *s) { return s->info.role != HEDDLE_STATE; }

// State has one value, and so no axis for the items.
static size_t format_header(const sink *s, uint64_t count, char header[HEDDLE_MAX_HEADER_BYTES]) {
  heddle_error *err;
  size_t bytes;
  require(
      heddle_array_header(s->path, &s->info, has_items(s) ? &count : NULL, header, &bytes, &err),
      &err);
  return bytes;
}

static uint64_t offset_of(const job *j, const sink *s, uint64_t index) {
  return s->header_bytes + (index - j->items.first) * s->item_bytes;
}

// It differs for each output and each place in it, so no sum of these hides a swap.
static uint64_t hash_bytes(const sink *s, const void *data, size_t bytes, uint64_t offset) {
  uint64_t seed = XXH3_64bits_withSeed(s->info.name, strlen(s->info.name), offset);
  return XXH3_64bits_withSeed(data, bytes, seed);
}

// ---- Checking

static void plan_file(const job *j, sink *s) {
  s->part = join(heddle_output_target(s->output), ".part");
  if (s->header_bytes && s->info.type == HEDDLE_BF16) {
    s->item_bytes *= 2;
    s->wide = allocate(s->item_bytes, 1);
  }
  if (has_items(s) && j->items.end != OPEN_END && s->item_bytes &&
      j->items.end - j->items.first > INT64_MAX / 2 / s->item_bytes)
    refuse("cannot write '%s': no file holds so many items", s->path);
}

// Nothing is lost in /dev/null by writing it again, or out of order.
static void plan_pipe(job *j, const sink *s) {
  if (equal(s->path, "/dev/null")) return;
  if (j->communicator.is_mpi)
    refuse("each rank writes its own items, so '%s' must be a file", s->path);
  if (s->header_bytes) refuse("'%s' is a pipe, which can hold only raw elements", s->path);
  j->has_pipe_out |= has_items(s);
}

void plan_sinks(job *j, const heddle_graph *graph, const heddle_options *options) {
  heddle_error *err;
  const pair_list *given = &j->args->outputs;
  j->sinks = allocate(j->sink_count = given->count, sizeof(sink));
  for (size_t i = 0; i < given->count; i++) {
    sink *s = &j->sinks[i];
    *s = (sink){given->items[i].value, .info.size = sizeof s->info, .fd = -1, .journal.fd = -1};
    require(heddle_graph_buffer(graph, j->machine, options, given->items[i].name, &s->info, &err),
            &err);
    require_role(&s->info, HEDDLE_OUTPUT);
    s->output = create_output(s->path);
    s->item_bytes = s->info.bytes;
    s->header_bytes = format_header(s, 0, (char[HEDDLE_MAX_HEADER_BYTES]){0});
    if (heddle_output_target(s->output))
      plan_file(j, s);
    else
      plan_pipe(j, s);
  }
}

static void require_whole_update(const job *j, const sink *out) {
  for (const source *in = j->sources; in < j->sources + j->source_count; in++) {
    bool is_whole = !j->items.first && j->items.end == (in->reader ? in->count : OPEN_END);
    if (!in->is_carried || !heddle_path_overlap(out->path, input_path(in->path))) continue;
    if (out->info.role == HEDDLE_STATE)
      refuse("cannot write '%s': one value of the state would replace all its items", out->path);
    if (!is_whole)
      refuse("cannot write '%s': with --items, it would lose the other items of the input",
             out->path);
  }
}

void check_sinks(job *j) {
  const heddle_plan *plan = heddle_stream_plan(j->stream);
  check_outputs(j->args, plan);
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (!s->part) continue;
    char *record = join(heddle_output_target(s->output), ".resume");
    check_side_file(j->args, plan, s->part, s->path);
    check_side_file(j->args, plan, record, s->path);
    free(record);
    s->is_update = is_update(j->args, plan, &j->args->outputs.items[s - j->sinks]);
    if (s->is_update) require_whole_update(j, s);
  }
}

// ---- Opening

static _Noreturn void cannot_write(const char *path, int cause) {
  fail("cannot write '%s': %s", path, strerror(cause));
}

static void open_pipe(sink *s) {
  heddle_error *err;
  if (s->output)
    require(heddle_output_open(s->output, NULL, &s->fd, &err), &err);
  else if ((s->fd = dup(STDOUT_FILENO)) < 0)
    cannot_write(s->path, errno);
  widen_pipe(s->fd);
}

void open_pipes(job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (!s->part && has_items(s)) open_pipe(s);
}

// A new file, since a process of a run that was killed may still be writing the old one.
static int create_part(const sink *s) {
  heddle_error *err;
  int fd;
  unlink(s->part);
  require(heddle_output_open(s->output, s->part, &fd, &err), &err);
  return fd;
}

// See the top of the file. One process needs no such care.
static void size_for_ranks(const job *j, const sink *s) {
  if (j->communicator.size > 1 && truncate(s->part, (off_t)offset_of(j, s, j->items.end)) != 0)
    cannot_write(s->part, errno);
}

void create_parts(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (!s->part) continue;
    close(create_part(s));
    size_for_ranks(j, s);
  }
}

static uint64_t hash_stored(const sink *s, FILE *file, void *room, size_t bytes, uint64_t offset) {
  if ((ftello(file) != (off_t)offset && fseeko(file, (off_t)offset, SEEK_SET) != 0) ||
      fread(room, 1, bytes, file) != bytes)
    refuse("cannot resume: '%s' is cut short; with --restart, the run starts afresh",
           s->is_committed ? s->path : s->part);
  return hash_bytes(s, room, bytes, offset);
}

// A run may have stopped between the renaming of one output and of the next.
static uint64_t hash_kept(const job *j, const sink *s) {
  const char *path = s->is_committed ? s->path : s->part;
  bool is_own = s->is_committed || s->journal.run_id == j->journal->run_id;
  FILE *file = is_own ? fopen(path, "rbe") : NULL;
  if (!file)
    refuse("cannot resume: '%s' %s; with --restart, the run starts afresh", path,
           !is_own || errno == ENOENT ? "is missing" : "cannot be read");
  char *room = allocate(s->header_bytes + s->item_bytes, 1);
  uint64_t sum = 0;
  for (const range *r = j->done.items; has_items(s) && r < j->done.items + j->done.count; r++)
    for (uint64_t index = r->first; index < r->end; index++)
      sum += hash_stored(s, file, room, s->item_bytes, offset_of(j, s, index));
  if (j->is_sealed) {
    sum += hash_stored(s, file, room, s->header_bytes, 0);
    if (!has_items(s)) sum += hash_stored(s, file, room, s->item_bytes, s->header_bytes);
    if (fseeko(file, 0, SEEK_END) == 0) sum += (uint64_t)ftello(file);
  }
  free(room);
  fclose(file);
  return sum;
}

void recover_parts(job *j, uint64_t sealed_checksum) {
  uint64_t difference = sealed_checksum;
  const sink *named = NULL;
  size_t count = 0;
  for (size_t r = 0; r < j->done.count; r++) difference += j->done.items[r].checksum;
  for (const sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (!s->part) continue;
    difference -= hash_kept(j, s);
    if (!count++) named = s;
  }
  if (named && difference)
    refuse(
        "cannot resume: '%s'%s has changed since the run stopped; with --restart, the run starts "
        "afresh",
        named->is_committed ? named->path : named->part, count > 1 ? ", or another output," : "");
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part && !j->is_sealed) size_for_ranks(j, s);
}

void open_parts(job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (!s->part || j->is_sealed) continue;
    s->fd = open(s->part, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (s->fd < 0 && errno == ENOENT && j->communicator.rank)
      fail("cannot find '%s', which rank 0 has made: the outputs must be on shared storage",
           s->part);
    if (s->fd < 0) cannot_write(s->part, errno);
  }
}

// ---- Writing

static bool succeeds_in_writing(const sink *s, int cause) {
  if (cause) complain("cannot write '%s': %s", s->path, strerror(cause));
  return !cause;
}

static int write_value(const sink *s, const void *value, uint64_t offset, uint64_t *checksum) {
  // A bf16 is the upper half of an f32, and the lower halves stay zero.
  for (size_t e = 0; s->wide && e < s->info.bytes / sizeof *s->wide; e++)
    s->wide[2 * e + 1] = ((const uint16_t *)value)[e];
  if (!s->part) return write_to_pipe(s->fd, value, s->item_bytes);
  if (s->wide) value = s->wide;
  *checksum += hash_bytes(s, value, s->item_bytes, offset);
  return write_fully(s->fd, value, s->item_bytes, offset);
}

bool write_item(const job *j, uint64_t index, void *const *data, uint64_t *checksum) {
  *checksum = 0;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (has_items(s) && s->fd >= 0 &&
        !succeeds_in_writing(s, write_value(s, data[s->id], offset_of(j, s, index), checksum)))
      return false;
  return true;
}

bool sync_sinks(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part && s->fd >= 0 && has_items(s) && !succeeds_in_writing(s, sync_data(s->fd)))
      return false;
  return true;
}

// ---- Finishing

static void write_state(const job *j, sink *s, uint64_t *checksum) {
  heddle_error *err;
  void *value = allocate(s->info.bytes, 1);
  require(heddle_stream_read(j->stream, s->id, value, s->info.bytes, &err), &err);
  note_blocking_write(!s->part);
  if (!s->part) open_pipe(s);
  int cause = write_value(s, value, s->header_bytes, checksum);
  note_blocking_write(false);
  if (cause) cannot_write(s->path, cause);
  free(value);
}

static void complete_part(const job *j, const sink *s, uint64_t *checksum) {
  char header[HEDDLE_MAX_HEADER_BYTES];
  uint64_t end = has_items(s) ? j->items.end : j->items.first + 1;
  format_header(s, end - j->items.first, header);
  *checksum += hash_bytes(s, header, s->header_bytes, 0) + offset_of(j, s, end);
  int cause = ftruncate(s->fd, (off_t)offset_of(j, s, end)) ? errno : 0;
  if (!cause) cause = write_fully(s->fd, header, s->header_bytes, 0);
  if (!cause) cause = sync_data(s->fd);
  if (cause) cannot_write(s->path, cause);
}

uint64_t complete_parts(const job *j) {
  uint64_t checksum = 0;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (s->part && j->is_sealed) continue;
    if (!has_items(s)) write_state(j, s, &checksum);
    if (s->part) complete_part(j, s, &checksum);
  }
  return checksum;
}

// Updates in place come last, so that the inputs are as they were for as long as can be.
void commit_parts(const job *j) {
  heddle_error *err;
  for (int updates = 0; updates < 2; updates++)
    for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
      if (s->part && !s->is_committed && s->is_update == updates)
        require(heddle_output_commit(s->output, s->part, &err), &err);
}

void remove_parts(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part) unlink(s->part);
}

void close_sinks(job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (s->fd >= 0) close(s->fd);
    heddle_output_destroy(s->output);
    free(s->part);
    free(s->wide);
  }
  free(j->sinks);
}
