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

#include "tools/cli/paths.h"
#include "tools/cli/stream/disk.h"

static const char MAGIC[16] = "heddle resume 3\n";
// Slots start on a sector of their own.
enum { VERSION_AT = 14, SECTOR_BYTES = 512, MOST_RANGES = 1 << 24, MOST_IDENTITY_BYTES = 1 << 24 };

typedef struct {
  char magic[sizeof MAGIC];
  uint64_t run_id, identity_bytes, snapshot_bytes, range_capacity;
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
// False if the run that held the lock has removed the file meanwhile.
static bool lock(const journal *j) {
  for (int tries = 0; flock(j->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
    if (tries == 300) refuse("another run is writing these outputs: it holds '%s'", j->path);
    usleep(10000);
  }
  struct stat opened, named;
  return fstat(j->fd, &opened) == 0 && lstat(j->path, &named) == 0 && opened.st_ino == named.st_ino;
}

// Another release's journal is nobody's that this one knows.
static void read_head(journal *j) {
  head h = {0};
  struct stat found;
  if (fstat(j->fd, &found) != 0 || !S_ISREG(found.st_mode) || pread(j->fd, &h, sizeof h, 0) < 0 ||
      (found.st_size && memcmp(h.magic, MAGIC, VERSION_AT) != 0))
    refuse("'%s' is in the way: it is no record of a stream", j->path);
  if (!found.st_size) return;
  bool is_known = !memcmp(h.magic, MAGIC, sizeof MAGIC);
  j->run_id = is_known ? h.run_id : UINT64_MAX;
  if (!is_known || !h.range_capacity || h.range_capacity > MOST_RANGES ||
      h.identity_bytes > MOST_IDENTITY_BYTES || h.snapshot_bytes > INT64_MAX / 4)
    return;
  j->identity = allocate(h.identity_bytes + 1, 1);
  j->snapshot_bytes = h.snapshot_bytes;
  j->range_capacity = h.range_capacity;
  (void)read_fully(j->fd, j->identity, h.identity_bytes, sizeof h);
}

void find_journal(journal *j) {
  while ((j->fd = open(j->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW)) >= 0 && !lock(j)) close(j->fd);
  if (j->fd < 0 && errno != ENOENT) refuse("cannot open '%s': %s", j->path, strerror(errno));
  if (j->fd >= 0) read_head(j);
}

bool read_journal(journal *j, range_set *done, char **snapshot) {
  struct stat found;
  *snapshot = NULL;
  if (!j->identity || fstat(j->fd, &found) != 0 || (uint64_t)found.st_size < slot_offset(j, 1))
    return false;
  record *r = allocate(slot_bytes(j), 1);
  *snapshot = allocate(j->snapshot_bytes, 1);
  for (uint64_t slot = 0; slot < 2; slot++) {
    if (read_fully(j->fd, r, slot_bytes(j), slot_offset(j, slot)) || r->sequence <= j->sequence ||
        r->checksum != checksum_of(j, r) || r->range_count > j->range_capacity)
      continue;
    j->sequence = r->sequence;
    clear_ranges(done);
    add_ranges(done, &(range_set){r->ranges, r->range_count, 0});
    memcpy(*snapshot, r->ranges + j->range_capacity, j->snapshot_bytes);
  }
  free(r);
  return j->sequence;
}

// It may hold the state, and hashes of the inputs, so it is for its owner alone.
int create_journal(journal *j) {
  j->fd = open(j->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (j->fd < 0) return errno;
  if (flock(j->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return 0;
  close(j->fd);
  j->fd = -1;
  return EEXIST;
}

static int lay_out(const journal *j) {
  head h = {.run_id = j->run_id,
            .identity_bytes = j->identity ? strlen(j->identity) : 0,
            .snapshot_bytes = j->snapshot_bytes,
            .range_capacity = j->range_capacity};
  memcpy(h.magic, MAGIC, sizeof MAGIC);
  (void)fchmod(j->fd, 0600);
  // The old records must be gone before the new identity can vouch for them. The old head stays,
  // since it says that the part is a stream's.
  off_t end = lseek(j->fd, 0, SEEK_END);
  int cause =
      ftruncate(j->fd, end < (off_t)sizeof h ? end : (off_t)sizeof h) ? errno : sync_data(j->fd);
  if (!cause) cause = write_fully(j->fd, &h, sizeof h, 0);
  if (!cause) cause = write_fully(j->fd, j->identity, h.identity_bytes, sizeof h);
  if (!cause && j->identity) cause = posix_fallocate(j->fd, 0, (off_t)slot_offset(j, 2));
  if (!cause) cause = sync_data(j->fd);
  return cause ? cause : sync_folder(j->path);
}

// Ranks finish their claims out of order, so a record needs room for a few ranges of each.
int reset_journal(journal *j, uint64_t run_id, const char *identity, size_t snapshot_bytes,
                  int rank_count) {
  free(j->identity);
  *j = (journal){j->path, j->fd, .run_id = run_id};
  j->identity = identity ? join(identity, "") : NULL;
  if (identity) {
    j->snapshot_bytes = snapshot_bytes;
    j->range_capacity = 64 + 32 * (uint64_t)rank_count;
  }
  return lay_out(j);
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
  if (j->fd >= 0 && should_remove) unlink(j->path);
  if (j->fd >= 0) close(j->fd);
  free(j->path);
  free(j->identity);
  *j = (journal){.fd = -1};
}
