// Lists the nodes and finds each step's block and segment. The other parts build on that.
#include "engine/render/summary.h"

#include "engine/render/summary_parts.h"

static hd_node_summary summarize_node(const hd_plan *plan, uint32_t first) {
  const hd_program *program = hd_as_written(plan->program);
  const hd_task *tasks = program->tasks.items;
  uint32_t chief = first, last = first;
  // The maps around a call may be on other devices than the call itself.
  while (last + 1 < program->tasks.count && tasks[last + 1].stage == HD_STAGE_LATER)
    if (tasks[++last].call && !tasks[chief].call) chief = last;
  hd_assignment assignment = hd_written_assignment(plan, chief);
  hd_interval time = {hd_written_assignment(plan, first).start_ns,
                      hd_written_assignment(plan, last).end_ns};
  return (hd_node_summary){first, assignment.device, assignment.reason, time};
}

static void add_nodes(hd_summary *summary, hd_arena *arena) {
  const hd_program *program = hd_as_written(summary->plan->program);
  for (uint32_t t = 0; t < program->tasks.count; t++) {
    const hd_task *task = &program->tasks.items[t];
    if (!hd_task_has_work(task) || task->kind == HD_TASK_CONDITION || task->stage != HD_STAGE_FIRST)
      continue;
    hd_node_summary node = summarize_node(summary->plan, t);
    HD_PUSH(arena, summary->nodes, node);
    HD_PUSH(arena, summary->devices[node.device].nodes, task->name);
  }
}

static void add_block(hd_summary *summary, uint32_t block) {
  const hd_plan *plan = summary->plan;
  double rounds = hd_block_total_rounds(plan->program, block);
  for (uint32_t i = 0; i < plan->blocks[block].items.count; i++) {
    hd_item item = plan->blocks[block].items.items[i];
    if (item.is_block) {
      add_block(summary, item.id);
      continue;
    }
    const hd_segment *segment = &plan->segments.items[item.id];
    summary->wait_count += segment->waits.count;
    for (uint32_t s = segment->first; s < segment->end; s++) {
      summary->wait_count += plan->steps.items[s].waits.count;
      summary->steps[s] =
          (hd_step_summary){.block = block, .segment = item.id, .rounds = rounds, .link = HD_NONE};
    }
  }
}

const hd_summary *hd_summarize(const hd_plan *plan, const hd_executable *exe, hd_arena *arena) {
  hd_summary *summary = HD_NEW(arena, hd_summary);
  summary->plan = plan;
  summary->exe = exe;
  summary->steps = HD_NEW_ARRAY(arena, hd_step_summary, plan->steps.count);
  summary->devices = HD_NEW_ARRAY(arena, hd_device_summary, plan->machine.device_count);
  add_nodes(summary, arena);
  add_block(summary, 0);
  hd_summarize_traffic(summary, arena);
  hd_summarize_times(summary, arena);
  hd_summarize_path(summary, arena);
  hd_summarize_lifetimes(summary, arena);
  hd_summarize_launches(summary);
  hd_summarize_rewrites(summary, arena);
  hd_summarize_advice(summary, arena);
  return summary;
}
