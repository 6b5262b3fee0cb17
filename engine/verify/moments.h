// What happens before what, as segments are launched one after another under the rules in
// ir/order.h. A moment is one launch of a step, or the start or end of one launch of a segment.
// Questions are about the latest step, and cost about what lies between the two.
#ifndef HD_VERIFY_MOMENTS_H
#define HD_VERIFY_MOMENTS_H

#include "engine/ir/plan.h"

typedef struct hd_moments hd_moments;

hd_moments *hd_moments_create(const hd_plan *plan, hd_arena *arena);
// Forgets all moments, and makes room for launches of the block's segments, up to `laps` times
// each.
void hd_moments_restart(hd_moments *moments, const hd_plan_block *block, uint32_t laps);

void hd_moments_start_segment(hd_moments *moments, uint32_t segment);
// Returns the new moment.
uint32_t hd_moments_add_step(hd_moments *moments, uint32_t step_id);
void hd_moments_end_segment(hd_moments *moments);

uint32_t hd_moments_step_of(const hd_moments *moments, uint32_t moment_id);
// The step's latest moment.
uint32_t hd_moments_latest_of(const hd_moments *moments, uint32_t step);

// HD_NONE unless `moment_id` is over before the latest step starts. Otherwise a witness: a moment
// of the current segment, possibly the latest step itself, that also comes after `moment_id`.
// Without `search` it looks only close by, in O(1), and may miss.
uint32_t hd_moments_precedes(hd_moments *moments, uint32_t moment_id, bool search);

// One witness for all that two witnesses stand for. HD_NONE stands for nothing.
uint32_t hd_moments_both(const hd_moments *moments, uint32_t a, uint32_t b);

#endif
