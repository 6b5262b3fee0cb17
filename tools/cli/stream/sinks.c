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

#include "tools/cli/paths.h"
#include "tools/cli/stream/disk.h"
#include "tools/cli/stream/job.h"

enum { MOST_HEADER_BYTES = 320, HEADER_ALIGNMENT = 64, COUNT_DIGITS = 20 };

// Its size does not depend on the count, which may be known only at the end.
static size_t format_header(const sink *s, uint64_t count, char header[MOST_HEADER_BYTES]) {
  heddle_type type = s->info.type == HEDDLE_BF16 ? HEDDLE_F32 : s->info.type;
  memcpy(header, "\x93NUMPY\1\0\0", 10);
  char *at = header + 10;
  at += sprintf(at, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                heddle_type_size(type) == 1 ? '|' : '<', *heddle_type_name(type),
                heddle_type_size(type));
  at += sprintf(at, "%*" PRIu64 ",", COUNT_DIGITS, count);
  for (uint32_t axis = 0; axis < s->info.shape.rank; axis++)
    at += sprintf(at, "%" PRId64 ",", s->info.shape.extents[axis]);
  at += sprintf(at, "), }");
  while ((at - header + 1) % HEADER_ALIGNMENT) *at++ = ' ';
  *at++ = '\n';
  size_t bytes = (size_t)(at - header);
  header[8] = (char)((bytes - 10) & 0xff);
  header[9] = (char)((bytes - 10) >> 8);
  return bytes;
}

static uint64_t offset_of(const job *j, const sink *s, uint64_t index) {
  return s->header_bytes + (index - j->items.first) * s->item_bytes;
}

static void spare_files(const sink *s, const pair_list *files) {
  for (size_t i = 0; i < files->count; i++)
    if (is_same_target(files->items[i].value, s->part))
      refuse("cannot write '%s': its partial file would replace '%s'", s->path,
             files->items[i].value);
}

static void plan_file(const job *j, sink *s) {
  s->target = follow_links(s->path);
  if (s->info.role == HEDDLE_STATE) return;
  s->part = join(s->target, ".part");
  if (is_npy(s->path)) s->header_bytes = format_header(s, 0, (char[MOST_HEADER_BYTES]){0});
  if (is_npy(s->path) && s->info.type == HEDDLE_BF16) {
    s->item_bytes *= 2;
    s->wide = allocate(s->item_bytes, 1);
  }
  if (j->items.end != OPEN_END && s->item_bytes &&
      j->items.end - j->items.first > INT64_MAX / 2 / s->item_bytes)
    refuse("cannot write '%s': no file holds so many items", s->path);
  spare_files(s, &j->args->inputs);
  spare_files(s, &j->args->outputs);
}

// Nothing is lost in /dev/null by writing it again, or out of order.
static void plan_pipe(job *j, const sink *s) {
  if (equal(s->path, "/dev/null")) return;
  if (j->team.is_mpi) refuse("each rank writes its own items, so '%s' must be a file", s->path);
  if (is_npy(s->path)) refuse("'%s' is a pipe, which can hold only raw elements", s->path);
  j->has_pipe_out |= s->info.role != HEDDLE_STATE;
}

void plan_sinks(job *j, const heddle_graph *graph, const heddle_options *options) {
  heddle_error *err;
  const pair_list *given = &j->args->outputs;
  j->sinks = allocate(j->sink_count = given->count, sizeof(sink));
  for (size_t i = 0; i < given->count; i++) {
    sink *s = &j->sinks[i];
    *s = (sink){given->items[i].value, .info.size = sizeof s->info, .fd = -1};
    require(heddle_graph_buffer(graph, j->machine, options, given->items[i].name, &s->info, &err),
            &err);
    require_role(&s->info, HEDDLE_OUTPUT);
    s->item_bytes = s->info.bytes;
    if (is_pipe(s->path))
      plan_pipe(j, s);
    else
      plan_file(j, s);
  }
}

static _Noreturn void cannot_write(const char *path, int cause) {
  fail("cannot write '%s': %s", path, strerror(cause));
}

// See the top of the file. One process needs no such care.
static void size_for_ranks(const job *j, const sink *s) {
  if (j->team.size > 1 && truncate(s->part, (off_t)offset_of(j, s, j->items.end)) != 0)
    cannot_write(s->part, errno);
}

// A new file, since a process of a run that was killed may still be writing the old one.
void create_sinks(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    struct stat old;
    if (!s->part) continue;
    unlink(s->part);
    int fd = open(s->part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) cannot_write(s->part, errno);
    if (stat(s->target, &old) == 0) (void)fchmod(fd, (old.st_mode & 0777) | S_IWUSR);
    int cause = close(fd) ? errno : sync_folder(s->part);
    if (cause) cannot_write(s->part, cause);
    size_for_ranks(j, s);
  }
}

// A run may have stopped between the renaming of one output and of the next.
void recover_sinks(job *j) {
  uint64_t end = j->done.items[j->done.count - 1].end;
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    struct stat found;
    if (!s->part) continue;
    if (stat(s->part, &found) == 0) {
      if ((uint64_t)found.st_size >= (s->item_bytes ? offset_of(j, s, end) : 0)) continue;
    } else if (j->is_sealed && stat(s->target, &found) == 0) {
      free(s->part);
      s->part = NULL;
      continue;
    }
    refuse("cannot resume: '%s' is missing or cut short; without --resume, the run starts afresh",
           s->part);
  }
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part) size_for_ranks(j, s);
}

static int open_pipe(const char *path) {
  int fd = !equal(path, "-") ? open(path, O_WRONLY | O_CLOEXEC) : dup(STDOUT_FILENO);
  if (fd < 0) cannot_write(path, errno);
  widen_pipe(fd);
  return fd;
}

void open_sinks(job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (!s->target && s->info.role == HEDDLE_OUTPUT) s->fd = open_pipe(s->path);
    if (!s->part || j->is_sealed) continue;
    s->fd = open(s->part, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (s->fd < 0 && errno == ENOENT && j->team.rank)
      fail("cannot find '%s', which rank 0 has made: the outputs must be on shared storage",
           s->part);
    if (s->fd < 0) cannot_write(s->part, errno);
  }
}

static bool succeeds_in_writing(const sink *s, int cause) {
  if (cause) complain("cannot write '%s': %s", s->path, strerror(cause));
  return !cause;
}

bool write_item(const job *j, uint64_t index, void *const *data) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (s->fd < 0) continue;
    const uint16_t *item = data[s->id];
    // A bf16 is the upper half of an f32, and the lower halves stay zero.
    for (size_t e = 0; s->wide && e < s->info.bytes / sizeof *item; e++)
      s->wide[2 * e + 1] = item[e];
    if (!succeeds_in_writing(s, write_fully(s->fd, s->wide ? s->wide : item, s->item_bytes,
                                            s->part ? offset_of(j, s, index) : NO_OFFSET)))
      return false;
  }
  return true;
}

bool sync_sinks(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part && s->fd >= 0 && !succeeds_in_writing(s, sync_data(s->fd))) return false;
  return true;
}

static void finish_file(const job *j, const sink *s) {
  char header[MOST_HEADER_BYTES];
  format_header(s, j->items.end - j->items.first, header);
  int fd = open(s->part, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
  if (fd < 0) cannot_write(s->part, errno);
  int cause = ftruncate(fd, (off_t)offset_of(j, s, j->items.end)) ? errno : 0;
  if (!cause) cause = write_fully(fd, header, s->header_bytes, 0);
  if (!cause) cause = sync_data(fd);
  if (close(fd) != 0 && !cause) cause = errno;
  if (!cause) cause = rename(s->part, s->target) ? errno : sync_folder(s->target);
  if (cause) cannot_write(s->path, cause);
}

static int sync_file(const char *path) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return errno;
  int cause = sync_data(fd);
  close(fd);
  return cause ? cause : sync_folder(path);
}

static int write_to_pipe(const char *path, const void *data, size_t bytes) {
  int fd = open_pipe(path), cause = write_fully(fd, data, bytes, NO_OFFSET);
  close(fd);
  return cause;
}

static void save_state(const job *j, const sink *s) {
  heddle_error *err;
  void *value = allocate(s->info.bytes, 1);
  require(heddle_stream_read(j->stream, s->id, value, s->info.bytes, &err), &err);
  if (s->target) require(heddle_array_save(s->path, &s->info, value, &err), &err);
  int cause = s->target ? sync_file(s->target) : write_to_pipe(s->path, value, s->info.bytes);
  if (cause) cannot_write(s->path, cause);
  free(value);
}

// State comes first, since it alone needs more room on the disk.
void finish_sinks(const job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->info.role == HEDDLE_STATE) save_state(j, s);
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++)
    if (s->part) finish_file(j, s);
}

void close_sinks(job *j) {
  for (sink *s = j->sinks; s < j->sinks + j->sink_count; s++) {
    if (s->fd >= 0) close(s->fd);
    free(s->target);
    free(s->part);
    free(s->wide);
  }
  free(j->sinks);
}
