// The order of work, in a plan and in an executable.
//
// A replay launches the items of block 0 in order. These rules, which are CUDA's, order the work.
// For an executable, read command buffer for segment, and command for step.
//   - A device runs its segments one after another, in the order of their launches.
//   - Inside a segment, a step waits for its `preds` and nothing else.
//   - A wait binds to the latest record of its event that was launched before it. If there is
//     none, as for a carried wait in the first round, it does not wait.
// A branch that is not taken launches nothing. No event is used on both sides of the border of a
// conditional or a branch, so one that is all on one device has no events at all.
#ifndef HD_IR_ORDER_H
#define HD_IR_ORDER_H

#include <stdbool.h>

#include "engine/base/arena.h"

typedef struct {
  uint32_t event;
  bool is_carried;  // It waits for the round before: its record is launched after it.
} hd_wait;

typedef HD_VEC(hd_wait) hd_waits;

// What a block launches: a segment, or a block inside it.
typedef struct {
  bool is_block;
  uint32_t id;  // Of a block or a segment.
} hd_item;

typedef HD_VEC(hd_item) hd_items;

#endif
