// FILE.resume, beside each output that is a file. It is the output's lock, and says which run
// FILE.part belongs to. One of a run's journals also records which items are safely in all the
// parts, for --resume to continue from.
#ifndef HEDDLE_STREAM_JOURNAL_H
#define HEDDLE_STREAM_JOURNAL_H

#include <stdbool.h>

#include "tools/cli/stream/ranges.h"

typedef struct {
  char *path;
  int fd;           // -1 while there is no such file.
  uint64_t run_id;  // 0 where the file does not say.
  // Lines of "what<tab>value", for all that must be the same to resume. Where more fields follow,
  // one of those must be the same too. NULL for a journal that takes no records.
  char *identity;
  uint64_t snapshot_bytes;  // See job.h.
  uint64_t range_capacity, sequence;
} journal;

// Opens and locks the journal, if there is one. Refuses one that another run is using, and a file
// that is no journal.
void find_journal(journal *j);
// Gives the latest record, if any. The caller frees *snapshot.
bool read_journal(journal *j, range_set *done, char **snapshot);
// Makes and locks a journal that was not found. Returns 0 or an errno.
int create_journal(journal *j);
// Makes it the run's, with no record, and takes all the room that records will need. Returns 0 or
// an errno.
int reset_journal(journal *j, uint64_t run_id, const char *identity, size_t snapshot_bytes,
                  int rank_count);
// Returns 0 or an errno. Whatever happens meanwhile, this record or the one before can be read.
int write_journal(journal *j, const range_set *done, const void *snapshot);
void close_journal(journal *j, bool should_remove);

#endif
