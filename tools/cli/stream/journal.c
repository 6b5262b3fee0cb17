// The file is a head, the identity, and two slots that records take in turn. A record is written in
// place and has a checksum, so it needs no free space, and a torn one is passed over.
#include "tools/cli/stream/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "tools/cli/cli.h"
#include "tools/cli/stream/disk.h"

static const char MAGIC[16] = "heddle resume 1\n";
// Slots start on a sector of their own.
enum { SECTOR_BYTES = 512, MOST_RANGES = 1 << 24, MOST_IDENTITY_BYTES = 1 << 24 };

typedef struct {
  char magic[sizeof MAGIC];
  uint64_t identity_bytes, range_capacity;
} head;

// The snapshot follows the last range that there is room for.
typedef struct {
  uint64_t checksum, sequence, range_count;
  range ranges[];
} record;

static size_t in_sectors(size_t bytes) {
  return (bytes + SECTOR_BYTES - 1) / SECTOR_BYTES * SECTOR_BYTES;
}

static size_t slot_bytes(const journal *j) {
  return in_sectors(sizeof(record) + j->range_capacity * sizeof(range) + j->snapshot_bytes);
}

static uint64_t slot_offset(const journal *j, uint64_t slot) {
  return in_sectors(sizeof(head) + strlen(j->identity)) + slot * slot_bytes(j);
}

static uint64_t checksum_of(const journal *j, const record *r) {
  return XXH3_64bits(&r->sequence, slot_bytes(j) - sizeof r->checksum);
}

// A run that has just been killed may take a moment to end. Storage with no locks goes without.
static void lock(const journal *j) {
  for (int tries = 0; flock(j->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
    if (tries == 300) refuse("another run is writing these outputs: it holds '%s'", j->path);
    usleep(10000);
  }
}

void find_journal(journal *j) {
  j->fd = open(j->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  if (j->fd < 0 && errno != ENOENT) refuse("cannot open '%s': %s", j->path, strerror(errno));
  if (j->fd < 0) return;
  lock(j);
  char magic[sizeof MAGIC] = "";
  if (pread(j->fd, magic, sizeof magic, 0) > 0 && *magic && memcmp(magic, MAGIC, sizeof magic) != 0)
    refuse("'%s' is in the way: it is no record of a stream", j->path);
}

static bool has_line(const char *text, const char *line, size_t length) {
  for (; *text; text += strcspn(text, "\n"), text += *text == '\n')
    if (!strncmp(text, line, length)) return true;
  return false;
}

static void refuse_if_lacking(const journal *j, const char *lines, const char *other) {
  while (*lines) {
    size_t length = strcspn(lines, "\n");
    length += lines[length] == '\n';
    if (!has_line(other, lines, length))
      refuse(
          "cannot resume: %.*s is not as it was in the run that left '%s'; without --resume, "
          "the run starts afresh",
          (int)strcspn(lines, "\t\n"), lines, j->path);
    lines += length;
  }
}

static bool read_head(journal *j) {
  head h;
  if (j->fd < 0 || read_fully(j->fd, &h, sizeof h, 0) ||
      memcmp(h.magic, MAGIC, sizeof MAGIC) != 0 || h.identity_bytes > MOST_IDENTITY_BYTES ||
      h.range_capacity > MOST_RANGES)
    return false;
  char *identity = allocate(h.identity_bytes + 1, 1);
  bool is_whole = !read_fully(j->fd, identity, h.identity_bytes, sizeof h);
  if (is_whole) {
    refuse_if_lacking(j, j->identity, identity);
    refuse_if_lacking(j, identity, j->identity);
  }
  free(identity);
  j->range_capacity = h.range_capacity;
  return is_whole;
}

bool read_journal(journal *j, range_set *done, void *snapshot) {
  if (!read_head(j)) return false;
  record *r = allocate(slot_bytes(j), 1);
  for (uint64_t slot = 0; slot < 2; slot++) {
    if (read_fully(j->fd, r, slot_bytes(j), slot_offset(j, slot)) || r->sequence <= j->sequence ||
        r->checksum != checksum_of(j, r) || r->range_count > j->range_capacity)
      continue;
    j->sequence = r->sequence;
    clear_ranges(done);
    add_ranges(done, &(range_set){r->ranges, r->range_count, 0});
    memcpy(snapshot, r->ranges + j->range_capacity, j->snapshot_bytes);
  }
  free(r);
  return j->sequence;
}

static int lay_out(const journal *j) {
  head h = {.identity_bytes = strlen(j->identity), .range_capacity = j->range_capacity};
  char *start = allocate(slot_offset(j, 0), 1);
  memcpy(h.magic, MAGIC, sizeof MAGIC);
  memcpy(start, &h, sizeof h);
  memcpy(start + sizeof h, j->identity, h.identity_bytes);
  // The old records must be gone before the new identity can vouch for them.
  int cause = ftruncate(j->fd, 0) ? errno : sync_data(j->fd);
  if (!cause) cause = write_fully(j->fd, start, slot_offset(j, 0), 0);
  if (!cause) cause = posix_fallocate(j->fd, 0, (off_t)slot_offset(j, 2));
  free(start);
  return cause ? cause : sync_folder(j->path);
}

// Ranks finish their claims out of order, so a record needs room for a few ranges of each.
void reset_journal(journal *j, int rank_count) {
  if (j->fd < 0) {
    j->fd = open(j->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (j->fd < 0) refuse("cannot write '%s': %s", j->path, strerror(errno));
    lock(j);
  }
  j->sequence = 0;
  j->range_capacity = 64 + 32 * (uint64_t)rank_count;
  int cause = lay_out(j);
  if (cause) unlink(j->path);
  if (cause) fail("cannot write '%s': %s", j->path, strerror(cause));
}

// Ranges that there is no room for are left out, and so would be run again.
int write_journal(journal *j, const range_set *done, const void *snapshot) {
  record *r = allocate(slot_bytes(j), 1);
  r->sequence = j->sequence + 1;
  for (; r->range_count < done->count && r->range_count < j->range_capacity; r->range_count++)
    r->ranges[r->range_count] = done->items[r->range_count];
  memcpy(r->ranges + j->range_capacity, snapshot, j->snapshot_bytes);
  r->checksum = checksum_of(j, r);
  int cause = write_fully(j->fd, r, slot_bytes(j), slot_offset(j, r->sequence % 2));
  if (!cause) cause = sync_data(j->fd);
  j->sequence += !cause;
  free(r);
  return cause;
}

void close_journal(journal *j, bool should_remove) {
  if (!j->path) return;
  if (should_remove) unlink(j->path);
  close(j->fd);
  free(j->path);
}
