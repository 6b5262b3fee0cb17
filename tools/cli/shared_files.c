#include "tools/cli/shared_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/cli/outputs.h"
#include "tools/cli/ranks.h"
#include "tools/cli/signals.h"
#include "tools/cli/stream/disk.h"

void *reserve_buffer(const heddle_buffer_info *info) {
  void *data = mmap(NULL, info->bytes + 1, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) fail("out of host memory");
  return data;
}

void release_buffer(const heddle_buffer_info *info, void *data) { munmap(data, info->bytes + 1); }

typedef struct {
  const char *path;
  uint32_t id;
  heddle_buffer_info info;
  char header[HEDDLE_MAX_HEADER_BYTES], part[PATH_MAX];
  size_t header_bytes;
  heddle_output *output;  // The leader's.
} shared_file;

// NumPy has no bf16, so its file gets f32.
static bool is_widened(const shared_file *f) {
  return f->header_bytes && f->info.type == HEDDLE_BF16;
}

// These return 0 or an errno.
static int write_run(const shared_file *f, int fd, const char *data, uint64_t first,
                     uint64_t count) {
  size_t size = heddle_type_size(f->info.type);
  if (!is_widened(f))
    return write_fully(fd, data + first * size, count * size, f->header_bytes + first * size);
  uint32_t wide[4096];
  int cause = 0;
  for (uint64_t end = first + count, length; !cause && first < end; first += length) {
    length = end - first < sizeof wide / sizeof *wide ? end - first : sizeof wide / sizeof *wide;
    for (uint64_t e = 0; e < length; e++)
      wide[e] = (uint32_t)((const uint16_t *)data)[first + e] << 16;
    cause = write_fully(fd, wide, length * sizeof *wide, f->header_bytes + first * sizeof *wide);
  }
  return cause;
}

// `first` is the element at which the axes from `axis` on start.
static int write_region(const shared_file *f, int fd, const char *data, const heddle_region *r,
                        uint32_t axis, uint64_t first) {
  const heddle_shape *shape = &f->info.shape;
  if (!shape->rank) return write_run(f, fd, data, 0, 1);
  uint64_t stride = 1, taken = 1;
  for (uint32_t later = axis + 1; later < shape->rank; later++) {
    stride *= (uint64_t)shape->extents[later];
    taken *= (uint64_t)(r->end[later] - r->first[later]);
  }
  if (taken == stride)
    return write_run(f, fd, data, first + (uint64_t)r->first[axis] * stride,
                     (uint64_t)(r->end[axis] - r->first[axis]) * stride);
  int cause = 0;
  for (int64_t i = r->first[axis]; !cause && i < r->end[axis]; i++)
    cause = write_region(f, fd, data, r, axis + 1, first + (uint64_t)i * stride);
  return cause;
}

static bool reports(const shared_file *f, int cause) {
  if (cause) complain("cannot write '%s', for '%s': %s", f->part, f->path, strerror(cause));
  return !cause;
}

static bool create_part(shared_file *f) {
  static unsigned serial;
  heddle_error *err;
  int fd;
  if (!succeeds(heddle_output_create(f->path, &f->output, &err), &err)) return false;
  char part[PATH_MAX];
  const char *target = heddle_output_target(f->output), *slash = strrchr(target, '/');
  if (snprintf(part, sizeof part, "%.*s.heddle-%ld-shared-%u.part",
               slash ? (int)(slash + 1 - target) : 0, target, (long)getpid(),
               serial++) >= (int)sizeof part)
    return reports(f, ENAMETOOLONG);
  if (!succeeds(heddle_output_open(f->output, part, &fd, &err), &err)) return false;
  memcpy(f->part, part, sizeof part);
  int cause = write_fully(fd, f->header, f->header_bytes, 0);
  if (!cause && ftruncate(fd, (off_t)(f->header_bytes + (f->info.bytes << is_widened(f)))))
    cause = errno;
  if (close(fd) && !cause) cause = errno;
  return reports(f, cause);
}

static bool write_own_regions(const shared_file *f, const heddle_plan *plan, heddle_exec *exec) {
  heddle_error *err;
  size_t count = heddle_plan_regions(plan, f->id, HEDDLE_OUTPUT, NULL, 0);
  heddle_region *regions = allocate(count, sizeof *regions);
  heddle_plan_regions(plan, f->id, HEDDLE_OUTPUT, regions, count);
  char *data = reserve_buffer(&f->info);
  bool is_read = succeeds(heddle_read(exec, 0, f->id, data, f->info.bytes, &err), &err);
  int fd = open(f->part, O_WRONLY | O_CLOEXEC | O_NOFOLLOW), cause = fd < 0 ? errno : 0;
  for (size_t i = 0; is_read && !cause && i < count; i++)
    cause = write_region(f, fd, data, &regions[i], 0, 0);
  if (!cause) cause = sync_data(fd);
  if (fd >= 0 && close(fd) && !cause) cause = errno;
  release_buffer(&f->info, data);
  free(regions);
  return reports(f, cause) && is_read;
}

// It tries a part, so that no run is wasted.
void check_shared_outputs(const arguments *args, communicator members) {
  for (size_t i = 0; i < args->outputs.count; i++) {
    shared_file f = {.path = args->outputs.items[i].value};
    heddle_output *output = create_output(f.path);
    if (!output || !heddle_output_target(output) || heddle_array_name(f.path))
      refuse("several ranks can write only a .npy or a raw file, which '%s' is not", f.path);
    heddle_output_destroy(output);
    bool is_made = all_agree(members, members.rank || create_part(&f));
    broadcast_from_leader(f.part, sizeof f.part);
    bool is_shared = all_agree(members, access(f.part, W_OK) == 0);
    if (!members.rank && *f.part) unlink(f.part);
    heddle_output_destroy(f.output);
    (void)all_agree(members, true);  // No rank ends the job before the part is gone.
    if (!is_made) quit(EXIT_FAILURE);
    if (!is_shared) refuse("'%s' must be in a folder that all ranks share", f.path);
  }
}

// The leader's, while they are written. A launcher kills soon after its signal.
static struct { const shared_file *first, *end; } unfinished;

static void remove_parts(void) {
  for (const shared_file *f = unfinished.first; f < unfinished.end; f++) unlink(f->part);
}

static void describe_file(const heddle_plan *plan, const heddle_setting *out, shared_file *f) {
  heddle_error *err;
  f->path = out->value;
  require(heddle_plan_find_buffer(plan, out->name, &f->id, &err), &err);
  f->info = describe_buffer(plan, f->id);
  require(heddle_array_header(f->path, &f->info, NULL, f->header, &f->header_bytes, &err), &err);
}

void write_shared_outputs(const arguments *args, communicator members, const heddle_plan *plan,
                          heddle_exec *exec) {
  heddle_error *err;
  shared_file *files = allocate(args->outputs.count, sizeof *files),
              *end = files + args->outputs.count;
  for (shared_file *f = files; f < end; f++)
    describe_file(plan, &args->outputs.items[f - files], f);
  bool is_good = all_agree(members, true);  // A rank that is still running may yet fail.
  unfinished.first = files;
  unfinished.end = end;
  call_on_held_signal(members.rank ? NULL : remove_parts);
  hold_signals();
  for (shared_file *f = files; is_good && f < end; f++) {
    is_good = all_agree(members, members.rank || create_part(f));
    broadcast_from_leader(f->part, sizeof f->part);
    if (is_good) is_good = all_agree(members, write_own_regions(f, plan, exec) && !caught_signal());
  }
  call_on_held_signal(NULL);
  for (shared_file *f = files; !members.rank && f < end; f++) {
    is_good = is_good && succeeds(heddle_output_commit(f->output, f->part, &err), &err);
    if (!is_good && *f->part) unlink(f->part);
    heddle_output_destroy(f->output);
  }
  free(files);
  is_good = all_agree(members, is_good);
  release_signals();
  if (!is_good) quit(EXIT_FAILURE);
}
