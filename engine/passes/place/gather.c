// A conditional that spans devices pays for a trip to the host at each condition. A list scheduler
// places one task at a time, and so cannot see that.
#include <math.h>

#include "engine/passes/place/improve.h"

// What a conditional does on one device.
typedef struct {
  bool has_work, has_pin;  // Its conditions are no work, but they may be pinned.
  double busy_ns;
} share;

typedef struct {
  share shares[HD_MAX_DEVICES];
  double start_ns, end_ns;
  double conditions;  // In one replay.
} survey;

static survey survey_conditional(const hd_problem *problem, const hd_schedule *schedule,
                                 const hd_control_block *conditional) {
  survey s = {.start_ns = INFINITY};
  for (uint32_t t = conditional->first; t < conditional->end; t++) {
    const hd_task *task = &problem->program->tasks.items[t];
    const hd_assignment *assignment = &schedule->assignments[t];
    if (!hd_task_has_work(task)) continue;
    share *there = &s.shares[assignment->device];
    there->has_work |= task->kind != HD_TASK_CONDITION;
    there->has_pin |= task->device != HD_NONE;
    there->busy_ns += problem->rounds[t] * hd_problem_cost(problem, t, assignment->device).busy_ns;
    s.start_ns = fmin(s.start_ns, assignment->start_ns);
    s.end_ns = fmax(s.end_ns, assignment->end_ns);
    if (task->kind == HD_TASK_CONDITION) s.conditions += problem->rounds[t];
  }
  return s;
}

static bool is_better_host(const share *a, const share *b) {
  if (a->has_pin != b->has_pin) return a->has_pin;
  return a->has_work != b->has_work ? a->has_work : a->busy_ns > b->busy_ns;
}

// The device for all of the conditional, or HD_NONE to leave it as it is.
static uint32_t choose_device(const survey *s, uint32_t device_count, bool moves_work) {
  uint32_t best = 0;
  for (uint32_t d = 1; d < device_count; d++)
    if (is_better_host(&s->shares[d], &s->shares[best])) best = d;
  double busy_ns = 0;
  for (uint32_t d = 0; d < device_count; d++) {
    const share *there = &s->shares[d];
    if (d != best && (there->has_pin || (there->has_work && !moves_work))) return HD_NONE;
    busy_ns += there->busy_ns;
  }
  bool may_pay = busy_ns < s->end_ns - s->start_ns + s->conditions * HD_HOST_TRIP_NS;
  return may_pay || !moves_work ? best : HD_NONE;
}

uint32_t *hd_gather_conditionals(const hd_problem *problem, const hd_schedule *schedule,
                                 bool moves_work, hd_arena *arena) {
  const hd_program *program = problem->program;
  const hd_outline *outline = &problem->dependences->outline;
  uint32_t *devices = HD_NEW_ARRAY(arena, uint32_t, problem->vertex_count), gathered_end = 0;
  for (uint32_t v = 0; v < problem->vertex_count; v++) devices[v] = schedule->assignments[v].device;
  bool has_moved = false;
  for (uint32_t b = 0; b < program->blocks.count; b++) {
    const hd_control_block *block = &program->blocks.items[b];
    if (block->kind != HD_BLOCK_CONDITIONAL || block->first < gathered_end) continue;
    survey s = survey_conditional(problem, schedule, block);
    uint32_t device = choose_device(&s, program->device_count, moves_work);
    if (device == HD_NONE) continue;
    gathered_end = block->end;
    for (uint32_t basic = outline->first_basic_block[b]; basic <= outline->last_basic_block[b];
         basic++) {
      const hd_ids *vertices = &outline->basic_blocks.items[basic].vertices;
      for (const uint32_t *v = vertices->items; v < vertices->items + vertices->count; v++) {
        if (devices[*v] == device || hd_problem_pin(problem, *v) != HD_NONE) continue;
        devices[*v] = device;
        has_moved = true;
      }
    }
  }
  return has_moved ? devices : NULL;
}
