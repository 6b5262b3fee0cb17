// pretend_run GRAPH DEVICES [-O0]
//
// Prints a trace whose times are known: three replays of a graph with no loop, in which every
// launch starts and ends 3, 1 and 2 times as late as estimated.
#include <math.h>
#include <stdio.h>

#include "engine/api/handles.h"
#include "engine/render/render.h"

static hd_interval estimate(const hd_summary *summary, const hd_slice *slice) {
  hd_interval time = {INFINITY, 0};
  for (uint32_t i = 0; i < slice->steps.count; i++) {
    hd_interval part = summary->steps[slice->steps.items[i]].time;
    time = (hd_interval){fmin(time.start_ns, part.start_ns), fmax(time.end_ns, part.end_ns)};
  }
  return time;
}

static hd_status print_trace(void *context, hd_arena *arena, hd_error *err) {
  (void)err;
  static const uint64_t SLOWNESS[] = {3, 1, 2};
  const hd_compilation *c = &((const heddle_plan *)context)->compilation;
  const hd_summary *summary = hd_summarize(c->plan, c->executable, arena);
  hd_slices slices = {0};
  for (uint32_t id = 0; id < c->executable->commands.count; id++) {
    const hd_command *command = &c->executable->commands.items[id];
    if (command->kind == HD_COMMAND_JOIN) continue;
    hd_slice slice = {.device = command->device};
    for (uint32_t i = 0; i < command->members.count; i++)
      HD_PUSH(arena, slice.steps, command->members.items[i].step);
    hd_describe_slice(c->plan, arena, &slice);
    hd_interval time = estimate(summary, &slice);
    for (slice.replay = 1; slice.replay <= HD_COUNT(SLOWNESS); slice.replay++) {
      uint64_t origin_ns = slice.replay * 1000000000;
      slice.start_ns = origin_ns + SLOWNESS[slice.replay - 1] * (uint64_t)llround(time.start_ns);
      slice.end_ns = origin_ns + SLOWNESS[slice.replay - 1] * (uint64_t)llround(time.end_ns);
      HD_PUSH(arena, slices, slice);
    }
  }
  fputs(hd_render_trace(c->plan, &slices, arena), stdout);
  return HEDDLE_OK;
}

int main(int argc, char **argv) {
  heddle_graph *graph = NULL;
  heddle_machine *machine = NULL;
  heddle_plan *plan = NULL;
  heddle_error *err = NULL;
  heddle_options options = {.size = sizeof options, .as_written = argc > 3};
  bool is_done = argc > 2 && heddle_graph_load(argv[1], &graph, &err) == HEDDLE_OK &&
                 heddle_machine_open(argv[2], NULL, &machine, &err) == HEDDLE_OK &&
                 heddle_compile(graph, machine, &options, &plan, &err) == HEDDLE_OK &&
                 hd_arena_run(print_trace, plan, NULL, NULL) == HEDDLE_OK;
  fputs(heddle_error_text(err), stderr);
  heddle_error_destroy(err);
  heddle_plan_destroy(plan);
  heddle_machine_destroy(machine);
  heddle_graph_destroy(graph);
  return is_done ? 0 : 1;
}
