// The inputs of a stream.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "tools/cli/paths.h"
#include "tools/cli/stream/disk.h"
#include "tools/cli/stream/job.h"

enum { IDLE_MS = 50 };

// A named pipe is opened without waiting for its writer, which may be busy with another.
static void open_pipe(job *j, source *s) {
  heddle_error *err;
  if (j->communicator.is_mpi)
    refuse("each rank reads its own items, so '%s' must be a file", s->path);
  require(heddle_array_check_raw(s->path, s->info.type, NULL, 0, &err), &err);
  if (s->info.role == HEDDLE_STATE) refuse("state '%s' cannot come from a pipe", s->name);
  bool is_stdin = equal(s->path, "-");
  s->fd = is_stdin ? dup(STDIN_FILENO) : open(s->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (s->fd < 0) refuse("cannot read '%s': %s", s->path, strerror(errno));
  widen_pipe(s->fd);
  j->has_pipe_in = s->is_carried = true;
}

// Gives the shape of one item, as far as the file tells it.
static heddle_shape open_source(job *j, source *s, const heddle_graph *graph) {
  heddle_error *err;
  require(heddle_graph_buffer(graph, NULL, NULL, s->name, &s->info, &err), &err);
  require_role(&s->info, HEDDLE_INPUT);
  for (const source *earlier = j->sources; earlier < s; earlier++)
    if (!earlier->reader && (equal(earlier->path, s->path) ||
                             heddle_path_overlap(input_path(earlier->path), input_path(s->path))))
      refuse("only one input can come from the pipe '%s'", s->path);
  bool exists = stat(input_path(s->path), &s->found) == 0;
  if (equal(s->path, "-") || (exists && !S_ISREG(s->found.st_mode) && !S_ISDIR(s->found.st_mode))) {
    open_pipe(j, s);
    return (heddle_shape){0};
  }
  require(heddle_reader_open(s->path, &s->reader, &err), &err);
  const heddle_shape *whole = heddle_reader_shape(s->reader);
  heddle_shape shape = whole ? *whole : (heddle_shape){0};
  s->is_carried = s->info.role == HEDDLE_INPUT && (!whole || whole->rank > s->info.shape.rank);
  if (shape.rank == s->info.shape.rank + 1)
    memmove(shape.extents, shape.extents + 1, --shape.rank * sizeof *shape.extents);
  return shape;
}

// A raw file of one item, or one number, may as well be a value for all items.
static bool is_ambiguous(const source *s) {
  return s->is_carried && s->reader && s->count == 1 &&
         (!heddle_reader_shape(s->reader) || !s->info.shape.rank);
}

static void load_value(source *s) {
  heddle_error *err;
  heddle_array *array;
  s->value = allocate(s->info.bytes, 1);
  require(heddle_array_load(s->path, &array, &err), &err);
  require(heddle_array_convert(array, &s->info, s->value, &s->rounded, &err), &err);
  heddle_array_destroy(array);
}

// Decides what each ambiguous file is, and gives the number of items; OPEN_END where no file tells.
static uint64_t count_in_files(job *j) {
  bool has_items = false;
  const source *first = NULL;
  for (source *s = j->sources; s < j->sources + j->source_count; s++)
    has_items |= s->is_carried && !is_ambiguous(s);
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    if (has_items && is_ambiguous(s)) s->is_carried = false;
    if (!s->is_carried || !s->reader) continue;
    if (first && first->count != s->count)
      refuse("'%s' has %" PRIu64 " items, but '%s' has %" PRIu64, first->path, first->count,
             s->path, s->count);
    first = s;
  }
  return first ? first->count : OPEN_END;
}

static void choose_items(job *j, uint64_t count) {
  const arguments *args = j->args;
  j->items = (range){args->first_item, .end = args->end_item == OPEN_END ? count : args->end_item};
  if (j->items.end == OPEN_END && !j->has_pipe_in)
    refuse(
        "no input holds items: give one a file with one more axis in front, or say how many "
        "there are with --items 0:N");
  if (j->items.first > count || j->items.end > count)
    refuse("--items goes past the end: the input has %" PRIu64 " items", count);
}

void open_sources(job *j, const heddle_graph *graph, heddle_options *options) {
  heddle_error *err;
  const pair_list *given = &j->args->inputs;
  heddle_input_shape *shapes = allocate(given->count, sizeof *shapes);
  j->sources = allocate(j->source_count = given->count, sizeof(source));
  for (size_t i = 0; i < given->count; i++) {
    source *s = &j->sources[i];
    *s = (source){given->items[i].name, given->items[i].value, .info.size = sizeof s->info};
    shapes[i] = (heddle_input_shape){s->name, open_source(j, s, graph)};
  }
  options->input_shapes = shapes;
  options->input_shape_count = given->count;
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    require(heddle_graph_buffer(graph, j->machine, options, s->name, &s->info, &err), &err);
    if (s->is_carried && s->reader)
      require(heddle_reader_count(s->reader, &s->info, &s->count, &err), &err);
    if (!s->reader && !s->info.bytes) refuse("'%s' is empty, so no pipe can hold it", s->name);
  }
  choose_items(j, count_in_files(j));
  for (source *s = j->sources; s < j->sources + j->source_count; s++)
    if (!s->is_carried) load_value(s);
}

void write_sources(job *j) {
  heddle_error *err;
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    require(heddle_plan_find_buffer(heddle_stream_plan(j->stream), s->name, &s->id, &err), &err);
    if (s->value)
      require(heddle_stream_write(j->stream, s->id, s->value, s->info.bytes, &err), &err);
  }
}

static bool is_same_time(struct timespec a, struct timespec b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// The time of the last change of status is one that no writer can set back, but chmod and ln move
// it too. A file that is in memory may be removed.
static bool is_unchanged(const source *s) {
  struct stat now, then = s->found;
  if (stat(input_path(s->path), &now) != 0) return s->value != NULL;
  bool has_new_status = now.st_mode != then.st_mode || now.st_nlink != then.st_nlink ||
                        now.st_uid != then.st_uid || now.st_gid != then.st_gid;
  return now.st_ino == then.st_ino && now.st_size == then.st_size &&
         (has_new_status ? is_same_time(now.st_mtim, then.st_mtim)
                         : is_same_time(now.st_ctim, then.st_ctim));
}

bool are_sources_unchanged(const job *j) {
  for (const source *s = j->sources; s < j->sources + j->source_count; s++) {
    if (!S_ISREG(s->found.st_mode) || is_unchanged(s)) continue;
    complain("'%s' has changed during the run", s->path);
    return false;
  }
  return true;
}

void close_sources(job *j) {
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    if (s->rounded)
      note("%s%zu of the values in '%s' were rounded to %s",
           j->communicator.size > 1 ? "at least " : "", s->rounded, s->path,
           heddle_type_name(s->info.type));
    if (!s->reader) close(s->fd);
    heddle_reader_destroy(s->reader);
    free(s->value);
  }
  free(j->sources);
}

// ---- Items

// *got counts the bytes that came.
static read_outcome read_pipe(const source *s, char *into, size_t bytes, size_t *got,
                              idle_function idle, void *context) {
  for (*got = 0; *got < bytes;) {
    if (poll(&(struct pollfd){.fd = s->fd, .events = POLLIN}, 1, IDLE_MS) <= 0) {
      if (idle && !idle(context)) return READ_STOPPED;
      continue;
    }
    ssize_t count = read(s->fd, into + *got, bytes - *got);
    if (!count) return READ_ENDED;
    if (count > 0) *got += (size_t)count;
    if (count > 0 || errno == EINTR || errno == EAGAIN) continue;
    complain("cannot read '%s': %s", s->path, strerror(errno));
    return READ_FAILED;
  }
  return READ_DONE;
}

// A file of another format would pass for items. Its first bytes may be spread over several.
static bool is_raw_so_far(source *s, const char *item, size_t got) {
  heddle_error *err;
  size_t room = sizeof s->start - s->start_bytes, bytes = got < room ? got : room;
  if (!bytes) return true;
  memcpy(s->start + s->start_bytes, item, bytes);
  s->start_bytes += bytes;
  s->is_not_raw = !succeeds(
      heddle_array_check_raw(s->path, s->info.type, s->start, s->start_bytes, &err), &err);
  return !s->is_not_raw;
}

// The items may end only between two of them, where no end was set, and in all pipes at once.
// A signal ends the pipe's writer too, so after one an end says nothing. `idle` is NULL where items
// are skipped, and those must all be there.
static read_outcome read_pipes(const job *j, uint64_t index, void *const *data, uint64_t *hash,
                               idle_function idle, void *context) {
  const source *ended = NULL;
  size_t got, got_of_ended = 0, total = 0;
  uint64_t longer_hash = *hash;
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    if (s->reader) continue;
    read_outcome outcome = read_pipe(s, data[s->id], s->info.bytes, &got, idle, context);
    if (outcome == READ_STOPPED || outcome == READ_FAILED) return outcome;
    if (!is_raw_so_far(s, data[s->id], got)) return READ_FAILED;
    if (outcome == READ_ENDED) {
      ended = s;
      got_of_ended = got;
    }
    longer_hash = XXH3_64bits_withSeed(data[s->id], got, longer_hash);
    total += got;
  }
  if (!ended) {
    *hash = longer_hash;
    return READ_DONE;
  }
  if (idle && !idle(context)) return READ_STOPPED;
  if (idle && !total && j->items.end == OPEN_END) return READ_ENDED;
  complain("'%s' ends too soon: item %" PRIu64 " has %zu of its %zu bytes", ended->path, index,
           got_of_ended, ended->info.bytes);
  return READ_FAILED;
}

read_outcome read_item(job *j, uint64_t index, void *const *data, uint64_t *hash,
                       idle_function idle, void *context) {
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    heddle_error *err;
    size_t rounded;
    if (!s->is_carried || !s->reader) continue;
    if (!succeeds(heddle_reader_read(s->reader, &s->info, index, data[s->id], &rounded, &err),
                  &err))
      return READ_FAILED;
    s->rounded += rounded;
  }
  return j->has_pipe_in ? read_pipes(j, index, data, hash, idle, context) : READ_DONE;
}

read_outcome read_end(const job *j, idle_function idle, void *context) {
  for (source *s = j->sources; s < j->sources + j->source_count; s++) {
    char byte;
    size_t got;
    if (s->reader || j->args->end_item != OPEN_END) continue;
    read_outcome outcome = read_pipe(s, &byte, 1, &got, idle, context);
    if (outcome == READ_DONE)
      complain("'%s' has more than the %" PRIu64 " items of the files", s->path, j->items.end);
    if (outcome != READ_ENDED) return outcome == READ_DONE ? READ_FAILED : outcome;
  }
  return READ_ENDED;
}

void skip_piped_items(job *j, uint64_t end) {
  void **data = allocate(heddle_plan_buffer_count(heddle_stream_plan(j->stream)), sizeof *data);
  for (source *s = j->sources; s < j->sources + j->source_count; s++)
    if (!s->reader) data[s->id] = allocate(s->info.bytes, 1);
  for (uint64_t index = 0; index < end; index++)
    if (read_pipes(j, index, data, &j->pipe_hash, NULL, NULL) != READ_DONE) quit(EXIT_BAD_INPUT);
  for (source *s = j->sources; s < j->sources + j->source_count; s++) free(data[s->id]);
  free(data);
}
