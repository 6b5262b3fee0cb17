// Finds the launch that runs each step, and counts the launches and the CUDA graphs. O(steps).
#include "engine/render/summary_parts.h"

// The further rounds of an unrolled loop are not counted.
static void add_launch(hd_summary *summary, const hd_command *launch) {
  const hd_members *members = &launch->members;
  bool is_new = !summary->exe->rewrites;
  uint32_t lane_count = 0;
  for (uint32_t i = 0; i < members->count; i++) lane_count += !members->items[i].continues_lane;
  for (uint32_t i = 0; summary->exe->rewrites && i < members->count; i++) {
    hd_step_summary *step = &summary->steps[members->items[i].step];
    if (step->launch) continue;
    step->launch = launch;
    step->launch_number = summary->kernel_launch_count + 1;
    step->lane_count = lane_count;
    is_new = true;
  }
  // A small copy that is a kernel of its own still counts as a copy.
  summary->kernel_launch_count +=
      is_new && (hd_command_is_wrapped(launch) ||
                 hd_step_is_launch(&summary->plan->steps.items[members->items[0].step]));
}

void hd_summarize_launches(hd_summary *summary) {
  const hd_executable *exe = summary->exe;
  for (uint32_t g = 0; g < exe->graphs.count; g++)
    summary->devices[exe->graphs.items[g].device].graph_count++;
  for (uint32_t id = 0; id < exe->commands.count; id++)
    add_launch(summary, &exe->commands.items[id]);
}
