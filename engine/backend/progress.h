// How far the earliest unfinished replay has got.
#ifndef HD_BACKEND_PROGRESS_H
#define HD_BACKEND_PROGRESS_H

#include "engine/ir/executable.h"

typedef struct {
  const hd_executable *exe;
  bool *is_finished;                 // By command.
  uint32_t running[HD_MAX_DEVICES];  // A command that has started and not ended, or HD_NONE.
  bool is_exact;                     // Otherwise more may have finished than is known.
  uint64_t doubt;  // The unfinished replay may be up to this many later than the one asked for.
} hd_progress;

// One in which nothing has finished.
hd_progress hd_progress_start(const hd_executable *exe, hd_arena *arena);

// Notes that a device has got to `command`, or to its end for HD_NONE. The commands of a loop that
// it is in are not finished.
void hd_progress_reach(hd_progress *progress, uint32_t device, uint32_t command);

// A device that runs its commands one by one keeps a *progress word*, which says what it last did:
// the low half of the replay's number, the command, and whether that has started or ended.
static inline uint64_t hd_progress_word(uint64_t replay, uint32_t command, bool has_ended) {
  return replay << 32 | (2 * command + has_ended);
}
static inline uint32_t hd_progress_word_command(uint64_t word) { return (uint32_t)word / 2; }
static inline bool hd_progress_word_is_running(uint64_t word) { return word && word % 2 == 0; }

// Notes what such a word says about `replay`. A device that `shuffles` runs a command buffer's
// commands in any order.
void hd_progress_read(hd_progress *progress, uint32_t device, uint64_t replay, uint64_t word,
                      bool shuffles);

// A few lines for people.
const char *hd_progress_describe(const hd_progress *progress, hd_arena *arena);

#endif
