// Groups the nodes by what the rewrites did to them, or by why they left them alone. O(steps).
#include "engine/base/table.h"
#include "engine/ir/merged.h"
#include "engine/render/summary_parts.h"
#include "engine/render/words.h"

// In the order in which they are shown.
typedef enum {
  SPLIT,
  FUSED,
  BATCHED,
  CHAINED,
  MERGED,
  TRIMMED,
  PACKED,
  COARSENED,
  BANDED,
  EARLY,
  UNROLLED,
  NOT_SPLIT,
  NOT_FUSED,
  NOT_BATCHED,
  NOT_CHAINED,
  LEFT_ALONE,
  KIND_COUNT
} kind;

static const char *const WORDS[KIND_COUNT] = {
    "split",     "fused",       "batched",     "chained",   "merged",   "trimmed",
    "packed",    "coarsened",   "in bands",    "early",     "unrolled", "not split",
    "not fused", "not batched", "not chained", "left alone"};

typedef struct {
  const hd_summary *summary;
  HD_VEC(hd_rewrite_summary) groups[KIND_COUNT];
  hd_table ids;      // Of groups.
  hd_table listed;   // Each name in each group.
  hd_strings names;  // Of the step or the loop at hand.
  hd_arena *arena;
} sorter;

// Adds s->names to the group for `what` and `why`.
static void note(sorter *s, kind what, const char *why) {
  if (!s->names.count) return;
  uint32_t *id = hd_table_name_slot(&s->ids, hd_format(s->arena, "%d %s", what, why), s->arena);
  if (*id == HD_NONE) {
    *id = s->groups[what].count;
    HD_PUSH(s->arena, s->groups[what], (hd_rewrite_summary){.what = WORDS[what], .why = why});
  }
  for (uint32_t i = 0; i < s->names.count; i++) {
    const char *name = s->names.items[i];
    uint32_t *listed =
        hd_table_name_slot(&s->listed, hd_format(s->arena, "%d %u %s", what, *id, name), s->arena);
    if (*listed == HD_NONE) HD_PUSH(s->arena, s->groups[what].items[*id].names, name);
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

static bool drops_blocks(const hd_executable *exe, const hd_command *command) {
  return hd_block_box_volume(&command->merged->blocks) <
         hd_launch_block_count(hd_member_step(exe, command->members.items[0])->launch);
}

static void note_merged(sorter *s, const hd_command *command) {
  const hd_merged_launch *launch = command->merged;
  const hd_merged_kernel *kernel = launch->kernel;
  if (kernel->body_count > 1) note(s, MERGED, "no block depends on another's work");
  if (launch->run->command_count > 1)
    note(s, BANDED, "a band of blocks goes through them all while it is in the cache");
  else if (drops_blocks(s->summary->exe, command))
    note(s, TRIMMED, "blocks that write nothing are dropped");
  if (kernel->packing > 1) note(s, PACKED, "tiny blocks run side by side in one");
  if (kernel->coarsening > 1)
    note(s, COARSENED, "a thread runs several blocks, with their loads first");
}

// Whether it runs one step just as that would run.
static bool is_as_written(const hd_executable *exe, const hd_command *command) {
  if (command->members.count > 1 || command->is_early) return false;
  if (command->kind != HD_COMMAND_MERGED) return true;
  const hd_merged_kernel *kernel = command->merged->kernel;
  return kernel->coarsening * kernel->packing == 1 && !drops_blocks(exe, command);
}

static void note_rewritten(sorter *s, uint32_t id) {
  const hd_step_summary *step = &s->summary->steps[id];
  const hd_command *launch = step->launch;
  if (take_names(s, &s->summary->plan->steps.items[id]))
    note(s, FUSED, "values pass from one to the next in registers");
  if (!launch) return;
  if (launch->kind == HD_COMMAND_MERGED)
    note_merged(s, launch);
  else if (launch->kind == HD_COMMAND_COPY && launch->members.count > 1)
    note(s, MERGED, "neighbours in memory are copied as one");
  else if (step->lane_count < launch->members.count)
    note(s, CHAINED, "one-block launches hand over at a barrier");
  else if (step->lane_count > 1)
    note(s, BATCHED, "short independent launches share one");
  if (launch->is_early) note(s, EARLY, "each starts while the launch before it ends");
}

static void note_loop(sorter *s, uint32_t block) {
  const hd_plan *plan = s->summary->plan;
  if (s->summary->exe->blocks[block].rounds == plan->program->blocks.items[block].rounds) return;
  s->names.count = 0;
  HD_PUSH(s->arena, s->names,
          plan->program->tasks.items[plan->program->blocks.items[block].task].name);
  note(s, UNROLLED, "a short round is not worth a graph launch of its own");
}

static const char *why_left(const hd_step *step, const hd_command *launch) {
  if (launch->reason) return launch->reason;
  if (step->call) return "it is a library call";
  if (step->kind == HD_STEP_CONDITION) return "it decides what runs next";
  return "nothing beside it is worth sharing a launch with";
}

static void note_left(sorter *s, uint32_t id) {
  const hd_plan *plan = s->summary->plan;
  const hd_step *step = &plan->steps.items[id];
  const hd_command *launch = s->summary->steps[id].launch;
  if (!step->tasks.count) return;
  bool is_fused = take_names(s, step);
  const char *unfused = plan->program->tasks.items[step->tasks.items[0]].unfused;
  if (launch && hd_step_is_launch(step) && is_as_written(s->summary->exe, launch) && !is_fused)
    note(s, LEFT_ALONE, why_left(step, launch));
  else if (launch && launch->reason)
    note(s, launch->members.count > 1 ? NOT_CHAINED : NOT_BATCHED, launch->reason);
  if (!unfused || !s->names.count) return;
  // Of nodes that are fused with each other, only the last has readers that it is not fused with.
  s->names.items[0] = HD_LAST(s->names);
  s->names.count = 1;
  note(s, NOT_FUSED, unfused);
}

void hd_summarize_rewrites(hd_summary *summary, hd_arena *arena) {
  const hd_plan *plan = summary->plan;
  sorter s = {.summary = summary, .arena = arena};
  for (uint32_t i = 0; i < plan->program->split_notes.count; i++) {
    const hd_split_note *own = &plan->program->split_notes.items[i];
    s.names.count = 0;
    HD_PUSH(arena, s.names, own->name);
    note(&s, own->is_split ? SPLIT : NOT_SPLIT, own->why);
  }
  for (uint32_t id = 0; id < plan->steps.count; id++) note_rewritten(&s, id);
  for (uint32_t block = 1; block < plan->block_count; block++) note_loop(&s, block);
  for (uint32_t id = 0; id < plan->steps.count; id++) note_left(&s, id);
  for (int what = 0; what < KIND_COUNT; what++)
    for (uint32_t i = 0; i < s.groups[what].count; i++)
      HD_PUSH(arena, summary->rewrites, s.groups[what].items[i]);
}
