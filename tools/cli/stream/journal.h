// The record of which items are safely in the outputs, which --resume continues from.
#ifndef HEDDLE_STREAM_JOURNAL_H
#define HEDDLE_STREAM_JOURNAL_H

#include <stdbool.h>

#include "tools/cli/stream/ranges.h"

typedef struct {
  char *path;  // NULL for a run that keeps none.
  int fd;
  // Lines of "what<tab>value", for all that must be the same to resume.
  const char *identity;
  size_t snapshot_bytes;  // See job.h.
  uint64_t range_capacity, sequence;
} journal;

// Opens the journal, if there is one, and refuses one that another run is using.
void find_journal(journal *j);
// False if it holds no record. Refuses one with another identity, and says what differs.
bool read_journal(journal *j, range_set *done, void *snapshot);
// Makes it hold no record, and takes all the room that records will need.
void reset_journal(journal *j, int rank_count);
// Returns 0 or an errno. Whatever happens meanwhile, this record or the one before can be read.
int write_journal(journal *j, const range_set *done, const void *snapshot);
void close_journal(journal *j, bool should_remove);

#endif
