// Finds the launch that runs each step, and counts the launches and the CUDA graphs. O(steps).
#include "engine/render/summary_parts.h"

// The further rounds of an unrolled loop are not counted.
static void add_launch(hd_summary *summary, const hd_step *launch) {
  const hd_members *members = &launch->members;
  bool is_new = !members->count;
  uint32_t lane_count = 0;
  for (uint32_t i = 0; i < members->count; i++) lane_count += !members->items[i].continues_lane;
  for (uint32_t i = 0; i < members->count; i++) {
    hd_step_summary *step = &summary->steps[members->items[i].step];
    if (step->launch) continue;
    step->launch = launch;
    step->launch_number = summary->kernel_launch_count + 1;
    step->lane_count = lane_count;
    is_new = true;
  }
  summary->kernel_launch_count += is_new && hd_step_is_launch(launch);
}

// A choice that a GPU takes by itself is one graph.
static void count_graphs(hd_summary *summary, uint32_t block) {
  const hd_plan *launched = summary->launched;
  if (hd_choice_is_steerable(launched, block)) {
    summary->devices[hd_block_only_device(launched, block)].graph_count++;
    return;
  }
  for (uint32_t i = 0; i < launched->blocks[block].items.count; i++) {
    hd_item item = launched->blocks[block].items.items[i];
    if (item.is_block) {
      count_graphs(summary, item.id);
      continue;
    }
    const hd_segment *segment = &launched->segments.items[item.id];
    summary->devices[segment->device].graph_count += segment->first < segment->end;
  }
}

void hd_summarize_launches(hd_summary *summary) {
  const hd_steps *launches = &summary->launched->steps;
  count_graphs(summary, 0);
  for (uint32_t id = 0; id < launches->count; id++) add_launch(summary, &launches->items[id]);
}
