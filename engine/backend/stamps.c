#include "engine/backend/stamps.h"

#include <math.h>

#include "engine/base/clock.h"

// ---- The layout

// How often each command runs in a replay, at most.
static void count_runs(const hd_executable *exe, uint32_t id, double outer, double *runs) {
  const hd_control_node *block = &exe->blocks[id];
  double rounds = id ? outer * (double)block->rounds : 1;
  for (const hd_item *item = block->items.items; item < block->items.items + block->items.count;
       item++) {
    if (item->is_block) {
      count_runs(exe, item->id, rounds, runs);
      continue;
    }
    const hd_command_buffer *buffer = &exe->buffers.items[item->id];
    for (uint32_t s = buffer->first; s < buffer->end; s++)
      runs[s] = hd_command_is_stamped(&exe->commands.items[s]) ? rounds : 0;
  }
}

static double count_slices(const hd_executable *exe, const double *runs, uint32_t quota) {
  double count = 0;
  for (uint32_t s = 0; s < exe->commands.count; s++)
    count += fmin(runs[s], quota) * HD_MAX(exe->commands.items[s].members.count, 1);
  return count;
}

// At least 1.
static uint32_t largest_quota(const hd_executable *exe, const double *runs, uint32_t budget) {
  uint32_t low = 1;
  for (uint32_t high = budget; low < high;) {
    uint32_t middle = high - (high - low) / 2;
    if (count_slices(exe, runs, middle) <= budget)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

hd_stamps *hd_stamps_make(const hd_executable *exe, uint32_t page_count, uint32_t slice_limit,
                          hd_arena *arena) {
  uint32_t command_count = exe->commands.count;
  hd_stamps *stamps = HD_NEW(arena, hd_stamps);
  *stamps = (hd_stamps){.exe = exe,
                        .page_count = page_count,
                        .quotas = HD_NEW_ARRAY(arena, uint32_t, command_count),
                        .offsets = HD_NEW_ARRAY(arena, uint64_t, command_count)};
  double *runs = HD_NEW_ARRAY(arena, double, command_count);
  count_runs(exe, 0, 1, runs);
  uint32_t quota = largest_quota(exe, runs, slice_limit / page_count);
  for (uint32_t s = 0; s < command_count; s++) {
    hd_device_stamps *device = &stamps->devices[exe->commands.items[s].device];
    stamps->quotas[s] = (uint32_t)fmin(runs[s], quota);
    stamps->offsets[s] = device->page_words;
    device->page_words += 2 * (1 + (uint64_t)stamps->quotas[s]);
  }
  for (uint32_t d = 0; d < exe->machine.device_count; d++) {
    hd_device_stamps *device = &stamps->devices[d];
    device->word_count = 1 + page_count * device->page_words;
    device->words = HD_NEW_ARRAY(arena, uint64_t, device->word_count);
  }
  return stamps;
}

// ---- Cells. Only the low half of a replay's number counts.

static uint64_t *cell_of(const hd_stamps *stamps, uint64_t replay, uint32_t command, bool is_end) {
  const hd_device_stamps *device = &stamps->devices[stamps->exe->commands.items[command].device];
  return device->words + (uint32_t)replay % stamps->page_count * device->page_words +
         hd_stamp_cell(stamps, command, is_end);
}

static uint32_t count_in(const uint64_t *cell, uint64_t replay) {
  return *cell >> 32 == (uint32_t)replay ? (uint32_t)*cell : 0;
}

void hd_stamp(const hd_stamps *stamps, uint64_t replay, uint32_t command, bool is_end) {
  uint64_t *cell = cell_of(stamps, replay, command, is_end);
  uint32_t count = count_in(cell, replay);
  *cell = replay << 32 | (count + 1);
  if (count < stamps->quotas[command]) cell[1 + count] = hd_now_ns();
}

// ---- Reading

typedef struct {
  const hd_stamps *stamps;
  hd_slices slices;
  hd_arena *arena;
} reader;

static uint64_t on_common_clock(const hd_clock *clock, uint64_t ns) {
  int64_t since_ns = (int64_t)(ns - clock->own_ns);
  return clock->host_ns + (uint64_t)(since_ns + llround((double)since_ns * clock->drift));
}

// Only the whole launch is timed. The members of a lane share out that time, in their order.
static void add_lane(reader *r, const hd_member *members, uint32_t count, const hd_slice *launch) {
  uint64_t took_ns = launch->end_ns - launch->start_ns;
  hd_slice part = *launch;
  part.is_estimated = count > 1;
  for (uint32_t i = 0; i < count; i++) {
    part.start_ns = launch->start_ns + took_ns * i / count;
    part.end_ns = launch->start_ns + took_ns * (i + 1) / count;
    part.steps = (hd_ids){HD_COPY_ARRAY(r->arena, uint32_t, &members[i].step, 1), 1, 1};
    HD_PUSH(r->arena, r->slices, part);
  }
}

static void add_launch(reader *r, uint32_t id, const hd_slice *launch) {
  const hd_members *members = &r->stamps->exe->commands.items[id].members;
  for (uint32_t first = 0, end = 1; first < members->count; first = end++) {
    while (end < members->count &&
           (members->items[end].continues_lane || r->stamps->has_serial_lanes))
      end++;
    add_lane(r, members->items + first, end - first, launch);
  }
}

static void read_command(reader *r, uint64_t replay, uint32_t id) {
  const hd_stamps *stamps = r->stamps;
  const hd_command *command = &stamps->exe->commands.items[id];
  const hd_clock *clock = &stamps->devices[command->device].clock;
  const uint64_t *starts = cell_of(stamps, replay, id, false);
  const uint64_t *ends = cell_of(stamps, replay, id, true);
  uint32_t count = count_in(ends, replay), kept = HD_MIN(count, stamps->quotas[id]);
  if (count && !count_in(starts, replay) && command->preds.count)
    starts = cell_of(stamps, replay, command->preds.items[0], true);
  for (uint32_t run = 1; run <= kept; run++) {
    hd_slice launch = {.device = command->device,
                       .replay = replay,
                       .start_ns = on_common_clock(clock, starts[run]),
                       .end_ns = on_common_clock(clock, HD_MAX(starts[run], ends[run])),
                       .sharer_count = HD_MAX(command->members.count, 1) - 1,
                       .left_out = run == kept ? count - kept : 0};
    add_launch(r, id, &launch);
  }
}

hd_slices hd_stamps_read(const hd_stamps *stamps, uint64_t latest, hd_arena *arena) {
  reader r = {stamps, {0}, arena};
  for (uint64_t replay = latest - HD_MIN(latest, stamps->page_count) + 1; replay <= latest;
       replay++)
    for (uint32_t s = 0; s < stamps->exe->commands.count; s++) read_command(&r, replay, s);
  return r.slices;
}
