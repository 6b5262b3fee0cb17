// Everything that a backend needs to replay a program, decided.
//
// A replay launches the items of block 0 in order. These rules, which are CUDA's, order the work:
//   - A device runs its segments one after another, in the order of their launches.
//   - Inside a segment, a step waits for its `preds` and nothing else.
//   - A wait binds to the latest record of its event that was launched before it. If there is
//     none, as for a carried wait in the first round, it does not wait.
// A branch that is not taken launches nothing. No event is used on both sides of the border of a
// choice or a branch, so one that is all on one device has no events at all.
#ifndef HD_IR_PLAN_H
#define HD_IR_PLAN_H

#include "engine/ir/machine.h"
#include "engine/ir/program.h"

// The rows of a buffer that one place holds: the memory of a replica. Byte `first_byte` of the
// buffer, a multiple of HD_ALIGNMENT, is at the start of its berth.
typedef struct {
  uint32_t buffer, device;
  int64_t first_row, end_row;
  uint64_t first_byte, bytes;
  uint32_t berth;
} hd_allocation;

// A stretch of the pool, which is all the memory that the plan takes in one place. Temps that are
// never in use at the same time take turns in one berth.
typedef struct {
  uint32_t device;
  uint64_t pool_offset, bytes;
} hd_berth;

enum { HD_ALIGNMENT = 256 };

typedef struct {
  uint32_t allocation;  // HD_NONE for an empty view.
  uint64_t offset;
} hd_address;

// What a step reads or writes: a view of a replica, which is one place's copy of a buffer. Here, in
// allocations and in berths, `device` is a place, so it may also be HD_HOST or HD_MANAGED.
typedef struct {
  hd_view view;
  hd_mode mode;
  uint32_t device;
  hd_address address;  // Of its first element.
} hd_use;

typedef HD_VEC(hd_use) hd_uses;

typedef enum {
  HD_STEP_JOIN,      // No work: many steps wait for many others through it.
  HD_STEP_KERNEL,    // The uses are the task's accesses.
  HD_STEP_MAP,       // Likewise.
  HD_STEP_COPY,      // All or part of a `copy` task, from use 1 to use 0.
  HD_STEP_TRANSFER,  // Brings use 0 up to date from use 1, another replica of the same box.
  HD_STEP_FILL,      // A map that gives use 0 its buffer's initial value.
  HD_STEP_TEST,      // A map whose value decides for the block that it is directly in.
  HD_STEP_CALL,      // The uses are the task's accesses.

  // Only in a rewritten plan.
  HD_STEP_BATCH,        // One launch, of a wrapper around the kernels of its members.
  HD_STEP_MERGED_COPY,  // One copy for its members, which are adjacent in memory.
} hd_step_kind;

typedef struct {
  uint32_t event;
  bool is_carried;  // It waits for the round before: its record is launched after it.
} hd_wait;

typedef HD_VEC(hd_wait) hd_waits;

// A step of the original plan, as part of a step of the rewritten one. A lane is a run of members
// that follow each other in one thread block. The lanes of a step run side by side.
typedef struct {
  uint32_t step;
  uint32_t piece;  // An index into the segment's `pieces`.
  bool continues_lane;
} hd_member;

typedef HD_VEC(hd_member) hd_members;

typedef struct {
  hd_step_kind kind;
  uint32_t device;
  // The tasks whose work it does. A transfer or a fill does none, and delivers data as it is just
  // before task `serves`, or at the end of the round where that is HD_NONE.
  hd_ids tasks;
  uint32_t serves;
  hd_use *uses;
  uint32_t use_count;
  const hd_launch *launch;
  const hd_map *map;
  const hd_library_call *call;
  hd_ids preds;  // Earlier steps of its segment.
  hd_waits waits;
  uint32_t record;  // An event, or HD_NONE.

  // Only in a rewritten plan, where the fields above, but for the kind and the edges, are those of
  // the first member.
  hd_members members;
  const char *obstacle;  // What kept its kernel from a rewrite, or NULL.
  bool overlaps;         // It is launched early, or the step after it is.
  bool is_early;         // It starts before its one pred has ended, and waits for that by itself.
} hd_step;

typedef HD_VEC(hd_step) hd_steps;

// The steps from `first` to `end`: one CUDA graph. With no steps, it only waits.
typedef struct {
  uint32_t device;
  uint32_t first, end;
  hd_waits waits;   // Before all its steps.
  uint32_t record;  // After all its steps, or HD_NONE.
  hd_ids pieces;    // In a rewritten plan: the original's segments that it runs, one after another.
} hd_segment;

typedef HD_VEC(hd_segment) hd_segments;

// What a block launches: a segment, or a block inside it.
typedef struct {
  bool is_block;
  uint32_t id;  // Of a block or a segment.
} hd_item;

typedef HD_VEC(hd_item) hd_items;

// The plan for the program's block of the same id. The segments from `first` to `end` are in it
// or in blocks inside it.
typedef struct {
  hd_items items;
  uint32_t first, end;
  hd_uses assumed;  // What is up to date when each round starts, and so when each ends.
  // For a choice: what is up to date when it ends, whichever way it went. Nothing else that it
  // writes is.
  hd_uses promised;

  // As in hd_block. Backends take them from here.
  hd_block_kind kind;
  uint64_t rounds;
  bool continues_at_max;
  uint32_t task;
} hd_plan_block;

// Where a task runs and when it is expected to, in the first round of its loops. The task that
// stands for a block has no device, and lasts for all of that block's rounds.
typedef struct {
  uint32_t device;
  double start_ns, end_ns;
  const char *reason;  // Why there.
} hd_booking;

typedef struct hd_plan {
  const hd_program *program;
  const struct hd_plan *original;  // The plan that it was rewritten from, or NULL.
  hd_machine machine;
  const hd_booking *bookings;  // By task.
  double makespan_ns;

  hd_steps steps;  // Segment by segment.
  // By step: the earlier steps that it must follow within a replay, wherever they are. Its preds,
  // its waits and the order of launches see to that. NULL in a rewritten plan.
  hd_ids *sources;
  hd_segments segments;  // In the order of their launches.
  hd_plan_block *blocks;
  uint32_t block_count;
  hd_ids event_segments;  // By event: the segment that records it.

  // Fills, run once before the first replay, for what block 0 assumes. New values for inputs and
  // state go to the same replicas.
  hd_steps setup;
  hd_uses results;  // Where each element of the outputs and the state is after a replay.

  HD_VEC(hd_allocation) allocations;
  HD_VEC(hd_berth) berths;
  uint64_t pool_bytes[HD_PLACE_COUNT];
} hd_plan;

static inline bool hd_step_is_copy(const hd_step *step) {
  return step->kind == HD_STEP_COPY || step->kind == HD_STEP_TRANSFER;
}

// Whether it copies from one place to another.
static inline bool hd_step_is_crossing(const hd_step *step) {
  return hd_step_is_copy(step) && step->uses[0].device != step->uses[1].device;
}

// The size of the workspace of an HD_STEP_CALL.
static inline uint64_t hd_step_workspace_bytes(const hd_step *step) {
  return hd_box_volume(&step->uses[step->use_count - 1].view.box);
}

static inline uint32_t hd_replica_count(const hd_program *program) {
  return program->buffers.count * (program->device_count + HD_PLACE_COUNT - HD_HOST);
}

// An id below hd_replica_count.
static inline uint32_t hd_replica(const hd_program *program, uint32_t buffer, uint32_t place) {
  uint32_t index = place < HD_HOST ? place : program->device_count + place - HD_HOST;
  return index * program->buffers.count + buffer;
}

static inline uint32_t hd_use_replica(const hd_program *program, const hd_use *use) {
  return hd_replica(program, use->view.buffer, use->device);
}

// HD_NONE for a replica that is on no device.
static inline uint32_t hd_replica_device(const hd_program *program, uint32_t replica) {
  uint32_t index = replica / program->buffers.count;
  return index < program->device_count ? index : HD_NONE;
}

// A bit for each device that has a segment in the block, or in one inside it.
uint32_t hd_block_devices(const hd_plan *plan, uint32_t block);
// The device, where there is just one; else HD_NONE.
uint32_t hd_block_only_device(const hd_plan *plan, uint32_t block);
// Whether the block is a choice that CUDA's conditional nodes can hold, so that a GPU takes it with
// no trip to the host: it is all on one device, copies no managed memory, and has no host function
// or uncaptured callback.
bool hd_choice_is_steerable(const hd_plan *plan, uint32_t block);
// The test step of a choice or of an HD_BLOCK_WHILE; HD_NONE for other blocks.
uint32_t hd_block_test(const hd_plan *plan, uint32_t block);

// "0 -> 1" or "2 -> host", for a copy.
const char *hd_step_path(const hd_step *step, hd_arena *arena);
// The user's names for its tasks, or what it does for them: "sweep[2]", "copy u[3:4] 0 -> 1".
const char *hd_step_name(const hd_program *program, const hd_step *step, hd_arena *arena);
// The position of the node that it works for, if any.
hd_pos hd_step_pos(const hd_program *program, const hd_step *step);

#endif
