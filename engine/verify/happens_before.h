// What happens before what, as segments are launched one after another under the rules in
// ir/order.h. An instance is one launch of a step, or the start or end of one launch of a segment.
// Questions are about the latest step, and cost about what lies between the two.
#ifndef HD_VERIFY_HAPPENS_BEFORE_H
#define HD_VERIFY_HAPPENS_BEFORE_H

#include "engine/ir/plan.h"

typedef struct hd_happens_before hd_happens_before;

hd_happens_before *hd_hb_create(const hd_plan *plan, hd_arena *arena);
// Forgets all instances, and makes room for launches of the block's segments, up to `laps` times
// each.
void hd_hb_restart(hd_happens_before *hb, const hd_plan_block *block, uint32_t laps);

void hd_hb_start_segment(hd_happens_before *hb, uint32_t segment);
// Returns the new instance.
uint32_t hd_hb_add_step(hd_happens_before *hb, uint32_t step_id);
void hd_hb_end_segment(hd_happens_before *hb);

uint32_t hd_hb_step_of(const hd_happens_before *hb, uint32_t instance_id);
// The step's latest instance.
uint32_t hd_hb_latest_of(const hd_happens_before *hb, uint32_t step);

// HD_NONE unless `instance_id` is over before the latest step starts. Otherwise a witness: an
// instance of the current segment, possibly the latest step itself, that also comes after
// `instance_id`. Without `search` it looks only close by, in O(1), and may miss.
uint32_t hd_hb_precedes(hd_happens_before *hb, uint32_t instance_id, bool search);

// One witness for all that two witnesses stand for. HD_NONE stands for nothing.
uint32_t hd_hb_both(const hd_happens_before *hb, uint32_t a, uint32_t b);

#endif
