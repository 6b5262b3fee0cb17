// A search has no one reason for a choice, so this gives the likeliest that the result bears out.
#include "engine/base/units.h"
#include "engine/passes/place/improve.h"

// The task that it exchanges the most data with, if that is more than an order's one byte.
static uint32_t closest_partner(const hd_problem *problem, uint32_t task, uint64_t *bytes) {
  const hd_dag *dags[] = {&problem->dependences->dag, &problem->dependences->carried};
  uint32_t partner = HD_NONE;
  *bytes = 1;
  for (size_t i = 0; i < HD_COUNT(dags); i++) {
    HD_FOR_IN(edge, dags[i], task) {
      if (edge->bytes > *bytes && edge->from < problem->program->tasks.count)
        partner = edge->from, *bytes = edge->bytes;
    }
    HD_FOR_OUT(edge, dags[i], task) {
      if (edge->bytes > *bytes && edge->to < problem->program->tasks.count)
        partner = edge->to, *bytes = edge->bytes;
    }
  }
  return partner;
}

static bool is_fastest_there(const hd_problem *problem, uint32_t task, uint32_t device) {
  for (uint32_t d = 0; d < problem->program->device_count; d++)
    if (d != device && hd_problem_cost(problem, task, d).duration_ns <=
                           hd_problem_cost(problem, task, device).duration_ns)
      return false;
  return true;
}

static const char *reason(const hd_problem *problem, hd_origin origin,
                          const hd_assignment *assignments, uint32_t id, hd_arena *arena) {
  const hd_task *task = &problem->program->tasks.items[id];
  uint32_t device = assignments[id].device;
  if (problem->program->device_count == 1) return "the only device";
  if (task->shared_global)
    return hd_format(arena, "with the other users of the global '%s'", task->shared_global);
  if (task->device != HD_NONE) return "pinned";
  if (task->barred) return "only some of the devices can run its kernel";
  if (origin == HD_FROM_ONE_DEVICE) return "spreading the graph would gain nothing";
  if (origin == HD_FROM_MEMORY) return "the fastest placement does not fit in memory";
  if (origin == HD_FROM_BANDS && task->band_position >= 0) return "its band of the split or loop";
  uint64_t bytes;
  uint32_t partner = closest_partner(problem, id, &bytes);
  if (partner != HD_NONE && assignments[partner].device == device)
    return hd_format(arena, "beside %s, with which it shares %s",
                     problem->program->tasks.items[partner].name, hd_format_bytes(bytes, arena));
  if (is_fastest_there(problem, id, device)) return "it runs fastest here";
  if (partner == HD_NONE) return "the device has time for it";
  return hd_format(
      arena, "the device has time for it, and is %s from %s",
      hd_format_duration(hd_crossing_ns(problem->paths, assignments[partner].device, device, bytes),
                         arena),
      problem->program->tasks.items[partner].name);
}

void hd_give_reasons(const hd_problem *problem, hd_origin origin, hd_arena *arena,
                     hd_assignment *assignments) {
  for (uint32_t t = 0; t < problem->program->tasks.count; t++)
    if (hd_task_has_work(&problem->program->tasks.items[t]))
      assignments[t].reason = reason(problem, origin, assignments, t, arena);
}
