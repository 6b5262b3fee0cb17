// What the rewrites did to each step, and why they left the others alone.
#include "engine/base/table.h"
#include "engine/render/words.h"

static bool is_kernel(const hd_step *step) {
  return step->launch || step->map || step->call || step->kind == HD_STEP_BATCH;
}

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
  summary->kernel_launch_count += is_new && is_kernel(launch);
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

// ---- Treatments

// In the order in which they are shown.
typedef enum {
  FUSED,
  BATCHED,
  CHAINED,
  MERGED,
  EARLY,
  UNROLLED,
  NOT_FUSED,
  NOT_BATCHED,
  NOT_CHAINED,
  LEFT_ALONE,
  KIND_COUNT
} kind;

static const char *const WORDS[KIND_COUNT] = {
    "fused",    "batched",   "chained",     "merged",      "early",
    "unrolled", "not fused", "not batched", "not chained", "left alone"};

typedef struct {
  const hd_summary *summary;
  HD_VEC(hd_treatment) treatments[KIND_COUNT];
  hd_table ids;      // Of treatments.
  hd_table listed;   // Each name in each treatment.
  hd_strings names;  // That are being sorted.
  hd_arena *arena;
} sorter;

static void treat(sorter *s, kind what, const char *why) {
  if (!s->names.count) return;
  uint32_t *id = hd_table_name_slot(&s->ids, hd_format(s->arena, "%d %s", what, why), s->arena);
  if (*id == HD_NONE) {
    *id = s->treatments[what].count;
    HD_PUSH(s->arena, s->treatments[what], (hd_treatment){.what = WORDS[what], .why = why});
  }
  for (uint32_t i = 0; i < s->names.count; i++) {
    const char *name = s->names.items[i];
    uint32_t *listed =
        hd_table_name_slot(&s->listed, hd_format(s->arena, "%d %u %s", what, *id, name), s->arena);
    if (*listed == HD_NONE) HD_PUSH(s->arena, s->treatments[what].items[*id].names, name);
    *listed = 0;
  }
}

// Takes the names of the step's nodes, and returns whether it is fused.
static bool take_names(sorter *s, const hd_step *step) {
  const hd_program *program = s->summary->plan->program;
  hd_task_list tasks = hd_step_written_tasks(program, step, s->arena);
  s->names.count = 0;
  if (!tasks.count) HD_PUSH(s->arena, s->names, hd_step_label(program, step, s->arena));
  for (uint32_t i = 0; i < tasks.count; i++)
    if (tasks.items[i]->stage == HD_STAGE_FIRST || tasks.items[i]->call)
      HD_PUSH(s->arena, s->names, tasks.items[i]->name);
  return tasks.count > 1;
}

static void treat_rewritten(sorter *s, uint32_t id) {
  const hd_step_summary *step = &s->summary->steps[id];
  const hd_step *launch = step->launch;
  if (take_names(s, &s->summary->plan->steps.items[id]))
    treat(s, FUSED, "values pass from one to the next in registers");
  if (!launch) return;
  if (launch->kind == HD_STEP_MERGED_COPY)
    treat(s, MERGED, "neighbours in memory are copied as one");
  else if (step->lane_count < launch->members.count)
    treat(s, CHAINED, "one-block launches hand over at a barrier");
  else if (step->lane_count > 1)
    treat(s, BATCHED, "short independent launches share one");
  if (launch->is_early) treat(s, EARLY, "each starts while the launch before it ends");
}

static void treat_loop(sorter *s, uint32_t block) {
  const hd_plan *plan = s->summary->plan;
  if (s->summary->launched->blocks[block].rounds == plan->blocks[block].rounds) return;
  s->names.count = 0;
  HD_PUSH(s->arena, s->names, plan->program->tasks.items[plan->blocks[block].task].name);
  treat(s, UNROLLED, "a short round is not worth a graph launch of its own");
}

static const char *why_left(const hd_step *step, const hd_step *launch) {
  if (launch->obstacle) return launch->obstacle;
  if (step->call) return "it is a library call";
  if (step->kind == HD_STEP_TEST) return "it decides what runs next";
  return "nothing beside it is worth sharing a launch with";
}

static void treat_left(sorter *s, uint32_t id) {
  const hd_plan *plan = s->summary->plan;
  const hd_step *step = &plan->steps.items[id], *launch = s->summary->steps[id].launch;
  if (!step->tasks.count) return;
  bool is_fused = take_names(s, step);
  const char *unfused = plan->program->tasks.items[step->tasks.items[0]].unfused;
  if (launch && is_kernel(step) && launch->members.count == 1 && !launch->is_early && !is_fused)
    treat(s, LEFT_ALONE, why_left(step, launch));
  else if (launch && launch->obstacle)
    treat(s, launch->members.count > 1 ? NOT_CHAINED : NOT_BATCHED, launch->obstacle);
  if (!unfused || !s->names.count) return;
  s->names.items[0] = HD_LAST(s->names);
  s->names.count = 1;
  treat(s, NOT_FUSED, unfused);
}

void hd_summarize_launches(hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan, *launched = summary->launched;
  count_graphs(summary, 0);
  for (uint32_t id = 0; id < launched->steps.count; id++)
    add_launch(summary, &launched->steps.items[id]);
  sorter s = {.summary = summary, .arena = arena};
  for (uint32_t id = 0; id < plan->steps.count; id++) treat_rewritten(&s, id);
  for (uint32_t block = 1; block < plan->block_count; block++) treat_loop(&s, block);
  for (uint32_t id = 0; id < plan->steps.count; id++) treat_left(&s, id);
  for (int what = 0; what < KIND_COUNT; what++)
    for (uint32_t i = 0; i < s.treatments[what].count; i++)
      HD_PUSH(arena, summary->treatments, s.treatments[what].items[i]);
}
