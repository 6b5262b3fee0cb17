// Where a traced exec keeps its *stamps*: the times that it notes before and after each command.
//
// Each device has an array of words. The first holds the number of the replay that it is running.
// Pages follow, which the replays take in turn. A page has two cells for each command of the
// device, for its starts and for its ends. A cell is a head and then `quota` times. The head holds
// the replay's number above a count of its stamps, so nothing is ever cleared, and a branch that is
// not taken leaves a head of another replay. A command never overlaps itself, so no stamp needs an
// atomic.
#ifndef HD_BACKEND_STAMPS_H
#define HD_BACKEND_STAMPS_H

#include "engine/ir/executable.h"
#include "engine/ir/slices.h"

// A device's time t is `host_ns + (t - own_ns) * (1 + drift)` on the common clock.
typedef struct {
  uint64_t own_ns, host_ns;
  double drift;
} hd_clock;

typedef struct {
  uint64_t *words;  // In host memory.
  uint64_t word_count, page_words;
  hd_clock clock;
} hd_device_stamps;

typedef struct {
  const hd_executable *exe;
  uint32_t page_count;
  bool has_serial_lanes;  // The backend runs the lanes of a batch one after another.
  // By command.
  uint32_t *quotas;
  uint64_t *offsets;  // Of its cells, in a page.
  hd_device_stamps devices[HD_MAX_DEVICES];
} hd_stamps;

// A command's quota is how many of its runs in one replay are timed. All commands in loops get the
// same one: the largest that keeps the slices of all pages within `slice_limit`.
hd_stamps *hd_stamps_make(const hd_executable *exe, uint32_t page_count, uint32_t slice_limit,
                          hd_arena *arena);

static inline bool hd_command_is_stamped(const hd_command *command) {
  return command->kind != HD_COMMAND_JOIN;
}

// The word at which the cell starts in the first page.
static inline uint64_t hd_stamp_cell(const hd_stamps *stamps, uint32_t command, bool is_end) {
  return 1 + stamps->offsets[command] + (is_end ? 1 + (uint64_t)stamps->quotas[command] : 0);
}

// Notes the time on the calling thread, as a GPU's kernel does there.
void hd_stamp(const hd_stamps *stamps, uint64_t replay, uint32_t command, bool is_end);

// The slices of the replays up to `latest` that the pages still hold, with their steps and times
// alone. A command that has no start of its own starts where its one pred ends.
hd_slices hd_stamps_read(const hd_stamps *stamps, uint64_t latest, hd_arena *arena);

#endif
